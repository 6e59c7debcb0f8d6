//! Finds an rmpi crate under whatever name the user's manifest gives it.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, LitStr, Path, Result};

/// The absolute path of `package`, such as `::mpi` for a renamed `rmpi-safe`.
pub(crate) fn of(package: &str) -> TokenStream {
    let name = match crate_name(package) {
        Ok(FoundCrate::Name(name)) => name,
        // A package's own tests and examples reach it under its plain name.
        Ok(FoundCrate::Itself) | Err(_) => package.replace('-', "_"),
    };
    let name = format_ident!("{name}");
    quote!(::#name)
}

/// The path in rsmpi's `#[mpi(crate = "path")]`, if that is among the attributes.
pub(crate) fn given(attributes: &[Attribute]) -> Result<Option<TokenStream>> {
    let mut given = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("mpi")) {
        attribute.parse_nested_meta(|argument| {
            if !argument.path.is_ident("crate") || given.is_some() {
                return Err(argument.error("expected one `crate = \"path\"`"));
            }
            given = Some(argument.value()?.parse::<LitStr>()?.parse::<Path>()?.into_token_stream());
            Ok(())
        })?;
    }
    Ok(given)
}
