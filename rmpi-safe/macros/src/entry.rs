//! The `main` and `test` attributes, which turn a function of the world communicator into a job.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprArray, ItemFn, LitInt, LitStr, Result, parse_quote};

use crate::crate_path;

/// Which crate's attribute is being expanded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    Blocking,
    Async,
}

/// An attribute's arguments and the function under it.
struct Entry {
    flavor: Flavor,
    ranks: Option<Expr>,
    nodes: Option<Expr>,
    /// Why the test cannot be spread over nodes.
    one_node: Option<Expr>,
    worker_threads: Option<Expr>,
    function: ItemFn,
}

impl Entry {
    fn parse(flavor: Flavor, arguments: TokenStream, item: TokenStream) -> Result<Self> {
        let (mut ranks, mut nodes, mut one_node, mut worker_threads) = (None, None, None, None);
        let parser = syn::meta::parser(|argument| {
            let slot = match flavor {
                _ if argument.path.is_ident("ranks") => &mut ranks,
                _ if argument.path.is_ident("nodes") => &mut nodes,
                _ if argument.path.is_ident("one_node") => &mut one_node,
                Flavor::Async if argument.path.is_ident("worker_threads") => &mut worker_threads,
                Flavor::Async => {
                    return Err(argument.error("expected `ranks`, `nodes`, `one_node` or `worker_threads`"));
                }
                Flavor::Blocking => return Err(argument.error("expected `ranks`, `nodes` or `one_node`")),
            };
            match slot.replace(argument.value()?.parse()?) {
                None => Ok(()),
                Some(_) => Err(argument.error("this argument is given twice")),
            }
        });
        parser.parse2(arguments)?;

        let function: ItemFn = syn::parse2(item)?;
        let signature = &function.sig;
        let (world, wrong_flavor) = match flavor {
            Flavor::Blocking => ("SimpleCommunicator", "an `async fn` needs the attribute of `rmpi_async`"),
            Flavor::Async => ("AsyncComm", "this attribute needs an `async fn`"),
        };
        if signature.asyncness.is_some() != (flavor == Flavor::Async) {
            return Err(Error::new_spanned(signature.fn_token, wrong_flavor));
        }
        if signature.inputs.len() != 1 {
            let message = format!("expected one parameter, such as `world: {world}`");
            return Err(Error::new(signature.paren_token.span.join(), message));
        }
        Ok(Self { flavor, ranks, nodes, one_node, worker_threads, function })
    }

    fn root(&self) -> TokenStream {
        crate_path::of(if self.flavor == Flavor::Async { "rmpi-async" } else { "rmpi-safe" })
    }

    /// The function as a blocking one of a `SimpleCommunicator`.
    fn body(&self) -> TokenStream {
        let (root, name) = (self.root(), &self.function.sig.ident);
        if self.flavor == Flavor::Blocking {
            return name.to_token_stream();
        }
        let threads = match &self.worker_threads {
            Some(count) => quote!(::core::option::Option::Some(#count)),
            None => quote!(::core::option::Option::None),
        };
        let world = format_ident!("world", span = Span::mixed_site());
        quote!(|#world| #root::internal::block_on(#world, #threads, #name))
    }

    /// Removes and returns the function's attributes that have one of these names.
    fn take_attributes(&mut self, names: &[&str]) -> Vec<Attribute> {
        let is_named = |attribute: &mut Attribute| names.iter().any(|name| attribute.path().is_ident(name));
        self.function.attrs.extract_if(.., is_named).collect()
    }
}

pub(crate) fn main(flavor: Flavor, arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut entry = Entry::parse(flavor, arguments, item)?;
    if let Some(argument) = entry.nodes.as_ref().or(entry.one_node.as_ref()) {
        return Err(Error::new_spanned(argument, "only a test takes `nodes` or `one_node`"));
    }
    let (root, body, docs) = (entry.root(), entry.body(), entry.take_attributes(&["doc"]));
    let ranks = entry.ranks.unwrap_or_else(|| parse_quote!(#root::internal::available_cores()));
    let function = &entry.function;
    let (visibility, name, output) = (&function.vis, &function.sig.ident, &function.sig.output);
    Ok(quote! {
        #(#docs)*
        #visibility fn #name() #output {
            #function
            #root::internal::launch(#ranks, #body)
        }
    })
}

pub(crate) fn test(flavor: Flavor, arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut entry = Entry::parse(flavor, arguments, item)?;
    let for_harness = entry.take_attributes(&["ignore", "should_panic"]);
    let should_panic = for_harness.iter().any(|attribute| attribute.path().is_ident("should_panic"));
    let (root, body, function) = (entry.root(), entry.body(), &entry.function);
    let name = &function.sig.ident;
    let layout = match &entry.one_node {
        Some(reason) => syn::parse2::<LitStr>(reason.to_token_stream()).map(|_| quote!(&[0]))?,
        None => quote!(&[]),
    };
    let mut tests = Vec::new();
    match &entry.ranks {
        None => {}
        Some(Expr::Array(list)) => {
            for count in numbers(list)? {
                let plural = if count == 1 { "" } else { "s" };
                tests.push((format_ident!("{name}_on_{count}_rank{plural}"), quote!(#count, #layout)));
            }
        }
        Some(ranks) => tests.push((name.clone(), quote!(#ranks, #layout))),
    }
    if let Some(nodes) = &entry.nodes {
        let nodes = numbers(&syn::parse2(nodes.to_token_stream())?)?;
        let count = nodes.len();
        tests.push((format_ident!("{name}_across_nodes"), quote!(#count, &[#(#nodes),*])));
    }
    if tests.is_empty() {
        return Err(Error::new(Span::call_site(), "say how many ranks: `ranks = 2` or `ranks = [1, 2, 5]`"));
    }
    // A test that has the function's name hides it, so then each test gets the function as an item of its own.
    let is_hidden = tests.iter().any(|(test, _)| test == name);
    let (inner, outer) =
        (is_hidden.then_some(function), (!is_hidden).then(|| quote!(#[cfg(test)] #function)));
    let tests = tests.into_iter().map(|(name, job)| {
        let run = quote_spanned!(function.sig.output.span()=> test(#job, #should_panic, #body));
        quote! {
            #[::core::prelude::v1::test]
            #(#for_harness)*
            fn #name() {
                #inner
                #root::internal::#run;
            }
        }
    });
    Ok(quote!(#outer #(#tests)*))
}

/// The numbers in a list of literals, which are not none.
fn numbers(list: &ExprArray) -> Result<Vec<usize>> {
    if list.elems.is_empty() {
        return Err(Error::new_spanned(list, "the list is empty"));
    }
    list.elems
        .iter()
        .map(|element| syn::parse2::<LitInt>(element.to_token_stream())?.base10_parse())
        .collect()
}
