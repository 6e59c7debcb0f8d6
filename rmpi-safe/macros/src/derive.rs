//! `derive(Equivalence)` and `derive(Plain)`: a struct's datatype from its fields' datatypes and offsets.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Result, Type, parse_quote};

use crate::crate_path;

struct Struct<'a> {
    input: &'a DeriveInput,
    fields: &'a Fields,
    /// The path of `rmpi_safe::datatype`.
    datatype: TokenStream,
}

impl<'a> Struct<'a> {
    fn parse(input: &'a DeriveInput, derive: &str) -> Result<Self> {
        let Data::Struct(data) = &input.data else {
            let message = format!("only a struct can derive `{derive}`: a peer may send any bytes");
            return Err(Error::new(input.ident.span(), message));
        };
        let root = crate_path::given(&input.attrs)?.unwrap_or_else(|| crate_path::of("rmpi-safe"));
        Ok(Self { input, fields: &data.fields, datatype: quote!(#root::datatype) })
    }

    /// The struct's generics, with `bound` on the type of each field.
    fn generics(&self, bound: &TokenStream) -> Generics {
        let mut generics = self.input.generics.clone();
        if !generics.params.is_empty() {
            let types = self.fields.iter().map(|field| &field.ty);
            let predicates = types.map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #bound) });
            generics.make_where_clause().predicates.extend(predicates);
        }
        generics
    }

    /// An expression for the lasting layout. `describe` gives a field's count and layout, and `table` is where
    /// a generic struct keeps the layouts of its instances.
    fn layout(&self, table: TokenStream, describe: impl Fn(&Type) -> TokenStream) -> TokenStream {
        let datatype = &self.datatype;
        let fields = self.fields.members().zip(self.fields).map(|(member, field)| {
            let description = describe(&field.ty);
            quote!((::core::mem::offset_of!(Self, #member), #description))
        });
        let build = quote!(#datatype::internal::structure::<Self>(&[#(#fields),*]));
        if !self.input.generics.params.is_empty() {
            return quote! {
                let build = || #build;
                unsafe { #datatype::internal::#table::<Self>(build) }
            };
        }
        quote! {
            static __RMPI_LAYOUT: ::std::sync::OnceLock<#datatype::OwnedDatatype> = ::std::sync::OnceLock::new();
            __RMPI_LAYOUT.get_or_init(|| #build)
        }
    }
}

pub(crate) fn equivalence(input: &DeriveInput) -> Result<TokenStream> {
    let item = Struct::parse(input, "Equivalence")?;
    let (name, datatype) = (&input.ident, &item.datatype);
    let member = quote!(#datatype::internal::Member);
    let layout = item.layout(
        quote!(equivalence_of),
        |ty| quote_spanned!(ty.span()=> <#ty as #member>::COUNT, <#ty as #member>::member_layout()),
    );
    let generics = item.generics(&member);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters #datatype::Equivalence for #name #arguments #bounds {
            type Out = #datatype::SystemDatatype;

            #[inline]
            fn equivalent_datatype() -> #datatype::SystemDatatype {
                ::core::convert::From::from(<Self as #datatype::Equivalence>::equivalent_layout())
            }

            #[inline]
            fn equivalent_layout() -> &'static #datatype::Layout {
                #layout
            }
        }
    })
}

pub(crate) fn plain(input: &DeriveInput) -> Result<TokenStream> {
    let item = Struct::parse(input, "Plain")?;
    let (name, datatype) = (&input.ident, &item.datatype);
    let (plain, internal) = (quote!(#datatype::Plain), quote!(#datatype::internal));
    let layout =
        item.layout(quote!(plain_of), |ty| quote_spanned!(ty.span()=> 1, <#ty as #plain>::plain_layout()));
    let types = item.fields.iter().map(|field| &field.ty);
    let mut generics = item.generics(&plain);
    generics.make_where_clause().predicates.push(parse_quote! {
        Self: #internal::FromBytes + #internal::IntoBytes + #internal::Immutable
            + ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
    });
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters #plain for #name #arguments #bounds {
            const PRIMITIVE: ::core::option::Option<#datatype::Primitive> =
                #internal::common_primitive(&[#(<#types as #plain>::PRIMITIVE),*]);

            #[inline]
            fn plain_layout() -> &'static #datatype::Layout {
                #layout
            }
        }
    })
}
