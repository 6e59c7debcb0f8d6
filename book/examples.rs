//! Each chapter as the documentation of a module, so that `cargo test` runs its examples.

macro_rules! chapters {
    ($($chapter:ident)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("src/", stringify!($chapter), ".md"))]
        mod $chapter {}
    )*};
}

chapters! {
    architecture
    collectives
    communicators
    datatypes
    errors
    files
    hints
    keys
    messages
    partitioned
    processes
    rsmpi
    running
    sessions
    troubleshooting
    windows
}

#[cfg(all(doctest, feature = "system-mpi"))]
#[doc = include_str!("src/cluster.md")]
mod cluster {}

// Its name is a keyword.
#[cfg(doctest)]
#[doc = include_str!("src/async.md")]
mod futures {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
