//! Finds an rmpi crate under whatever name the user's manifest gives it.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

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
