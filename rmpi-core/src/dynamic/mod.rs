//! Processes that were not started together: spawning a job, and connecting to one.
//!
//! All of it works on one node and for one user. A group's root finds the other group's over a Unix socket, and
//! `comm` does the rest. Whatever blocks in the kernel runs on a thread of its own, so progress goes on meanwhile.

mod errand;
mod join;
mod line;
mod names;
mod port;
mod spawn;

pub use join::join;
pub use port::{Port, PortName};
pub(crate) use spawn::{await_children, meet_parent};
pub use spawn::{disconnect, forget_parent, parent};

use crate::error::{Error, ErrorClass, Result};
use crate::message::Engine;

/// Fails with `class` unless this process can deal with other jobs.
fn check_one_node(class: ErrorClass) -> Result<()> {
    let engine = Engine::get().ok_or_else(|| crate::error!(Other, "MPI has not been initialized"))?;
    engine.check_open()?;
    engine.member().seclusion().map_or(Ok(()), |reason| Err(Error::new(class, reason)))
}
