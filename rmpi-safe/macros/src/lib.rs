//! The macros that `rmpi-safe` and `rmpi-async` re-export. Use them through those crates.

mod crate_path;
mod derive;
mod entry;

/// Runs `main` on every rank of a job, and hands it the world communicator.
///
/// Under a launcher the program joins that launcher's job. Otherwise it starts `ranks` copies of itself, or
/// one per core if the argument is left out. `ranks` may be any expression of type `usize`. The function
/// returns `()`, an `ExitCode` or a `Result` of those; see `rmpi_safe::launch` for what each means.
#[proc_macro_attribute]
pub fn main(arguments: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    entry::main(entry::Flavor::Blocking, arguments.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Runs a test on real processes, and hands each the world communicator.
///
/// `ranks = 3` makes one test. `ranks = [1, 2]` on `fn ring` makes `ring_on_1_rank` and `ring_on_2_ranks`.
/// A test passes if every rank returns success. `#[ignore]` works as usual, and `#[should_panic]` expects a
/// panic on some rank to be the first failure. The ranks' output is captured like any test's.
///
/// `nodes = [0, 0, 1]` adds a test whose name ends in `_across_nodes`. It has a rank for each number, and ranks whose
/// numbers differ behave as if they were on different nodes of a cluster.
///
/// If `RMPI_TEST_LAUNCHER` names a program such as `mpiexec`, that starts the ranks. A test that says
/// `one_node = "the reason"` stays on one node all the same, and so does one with pretend nodes.
#[proc_macro_attribute]
pub fn test(arguments: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    entry::test(entry::Flavor::Blocking, arguments.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Runs `async fn main` on every rank of a job, in a tokio runtime, and hands it the world communicator.
///
/// `ranks` is as for `rmpi_safe::main`. Each rank's runtime has one thread, unless `worker_threads = N` asks
/// for a multi-thread runtime.
#[proc_macro_attribute]
pub fn async_main(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    entry::main(entry::Flavor::Async, arguments.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Runs an `async fn` as a test on real processes, each with a tokio runtime.
///
/// `ranks`, `nodes` and `one_node` are as for `rmpi_safe::test`. Each rank's runtime has one thread, unless
/// `worker_threads = N` asks for a multi-thread runtime.
#[proc_macro_attribute]
pub fn async_test(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    entry::test(entry::Flavor::Async, arguments.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Gives a struct the datatype of its fields, in the order of their declaration. A field is any `Equivalence`
/// type, or an array of such.
///
/// If the package reaches `rmpi-safe` only through a re-export, give its path: `#[mpi(crate = "::solver::mpi")]`.
#[proc_macro_derive(Equivalence, attributes(mpi))]
pub fn derive_equivalence(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::equivalence(&syn::parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets a struct of `Plain` fields be a window's element. It must also derive `Copy` and zerocopy's `FromBytes`,
/// `IntoBytes` and `Immutable`.
#[proc_macro_derive(Plain, attributes(mpi))]
pub fn derive_plain(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::plain(&syn::parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}
