//! What the ranks wait for, and whether any of them can ever go on.
//!
//! The `detector` runs in the launcher. It learns from the kernel that the job stands still, so a rank does no
//! bookkeeping for it. Then, or when somebody wants to know, it puts a question in the `ledger` and wakes the ranks,
//! whose waiting threads answer with [`Entry`]s. Those make the `table`.

mod detector;
mod entry;
mod ledger;
mod table;

pub(super) use detector::{Detector, watch_from_within};
pub(crate) use entry::{Entry, Lock};
pub(crate) use ledger::{Question, Witness};
