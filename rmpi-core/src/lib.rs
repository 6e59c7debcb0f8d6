//! MPI's semantics over bytes and run-time datatypes, and the engine that carries them out.
//!
//! Programs use `rmpi-safe` or `rmpi-async`, which add types and ownership to this crate.
//!
//! The modules are layers, declared here from the bottom up. An import only ever points down.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("rmpi runs only under Linux, on x86-64 or aarch64");

mod mutex;

pub mod error;
pub mod ids;
mod per_peer;

mod os;

mod stores;
mod sync;

pub mod attribute;

pub mod datatype;
pub mod op;

pub mod group;
pub mod info;

pub mod job;

pub mod heap;
mod transport;

pub mod message;

pub mod collective;

pub mod comm;

pub mod rma;

pub mod dynamic;
pub mod io;

pub mod runtime;
