//! One-sided communication: windows, epochs, locks and accumulates.
//!
//! Every part of a [`Window`] that lies in shared memory is mapped by every rank of its node, so there a transfer
//! is a check and a copy that is complete when it returns, and its target takes no part. For a rank on another node, a
//! task of the target's makes that check and copy: see `far`.
//!
//! # Why references are sound
//! Transfers go through a [`View`], which tolerates races. A reference to a part's bytes exists only in a
//! [`Loan`] or a [`Frozen`] window, and these rules keep every view away from those:
//!
//! - **Mode**: a process accesses a window only through an [`Epoch`], and its `state` admits an epoch, a loan or
//!   a freeze only when there is none of the other two. The state lives in the window, so a forgotten guard
//!   leaves it closed for good.
//! - **Consent**: an epoch reaches a part only while it holds the part's lock, which a loan holds exclusively, or
//!   while the part's owner is in the same fence epoch or has posted to it. The owner's state admits no loan from
//!   before it consents until all origins have said that they are done.
//! - **Meetings**: a fence, freeze or thaw ends on no rank before all have begun the same one. If they differ,
//!   or it fails, the state admits nothing more.

mod active;
mod asserts;
mod call_order;
mod checks;
mod contiguous;
mod create;
mod direct;
mod dynamic;
mod epoch;
mod far;
mod hints;
mod lend;
mod listen;
mod memory;
mod moved;
mod offer;
mod ordering;
mod part;
mod passive;
mod report;
mod scope;
mod shared_epoch;
mod site;
mod spare;
mod state;
mod stripes;
mod transfer;
mod view;
mod window;

use std::ops::Range;

pub use active::Exposure;
pub use asserts::Asserts;
pub use call_order::CallOrder;
pub use create::{Backing, Plan};
pub use dynamic::Region;
pub use epoch::{Epoch, Place};
pub use far::{Begun, Cursor, Step};
pub use hints::WindowHints;
pub use lend::{Frozen, Loan};
pub use memory::{ExposedMemory, InPlace, Share, SharedMemory};
pub use moved::{Moved, Remains};
pub use shared_epoch::{Role, SharedEpoch};
pub use state::Ending;
pub use transfer::{Action, Origin, Shape, Transfer};
pub use view::View;
pub use window::{Flavor, Handle, Model, Segment, Window};

pub use crate::sync::lock_word::LockKind;

/// The packed bytes that a transfer between two scattered buffers stages at a time.
const STAGE_BYTES: usize = 16 << 10;

/// The most bytes that an operation moves before it lets others run. That takes some tens of microseconds.
pub const PIECE_BYTES: usize = 256 << 10;

/// Cuts a range into pieces of `step`.
fn pieces(whole: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(step.max(1)).map(move |start| start..whole.end.min(start.saturating_add(step)))
}
