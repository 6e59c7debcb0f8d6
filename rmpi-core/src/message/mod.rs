//! Messages between ranks, and the progress loop that everything else waits in.
//!
//! A [`Context`] checks arguments and starts operations. The protocols (`outbound`, `inbound`) and
//! matching (`posted`, `unexpected`) run under the one lock of the `engine`. Layers above write whatever
//! takes several steps as an `async` function over transfers and `Context::until`, and drive it with
//! `block_on` or, for a [`Request`], with `spawn`.

mod announcement;
mod answer;
mod awaiting;
mod buffered;
mod chains;
mod claim;
mod completion;
mod context;
mod courier;
mod describe;
mod direct;
mod engine;
mod envelope;
mod exchange;
mod far;
mod frame;
mod generalized;
mod guests;
mod inbound;
mod joint;
mod leftovers;
mod lull;
mod object;
mod operation;
mod outbound;
mod patience;
mod perishable;
mod persistent;
mod posted;
mod probe;
mod procedure;
mod raw;
mod reading;
mod receiving;
mod reception;
mod request;
mod send_receive;
mod set;
mod single_copy;
mod status;
mod task;
#[cfg(test)]
mod tests;
mod unexpected;
mod watcher;

pub use awaiting::Readiness;
pub use buffered::SendBuffer;
pub use context::Context;
#[doc(hidden)]
pub use describe::on_behalf_of;
pub(crate) use describe::{during, note_wait};
pub(crate) use engine::Engine;
pub(crate) use envelope::ContextId;
pub use generalized::Trigger;
pub(crate) use leftovers::Stray;
pub(crate) use lull::{Notice, Vigil};
pub(crate) use object::{Object, title};
pub use operation::Keepalive;
pub use outbound::SendMode;
pub(crate) use patience::Patience;
pub use perishable::Perishable;
pub use persistent::Persistent;
pub use probe::Message;
pub use procedure::{Pending, Procedure};
pub use reception::{Landing, Reception};
pub use request::Request;
pub(crate) use request::Transfer;
pub use send_receive::Route;
pub use set::RequestSet;
pub use status::Status;
