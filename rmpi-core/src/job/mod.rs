//! Starting, watching and ending ranks.
//!
//! A job is one sparse memory file. It holds the roster at offset 0, the transport's region at
//! `TRANSPORT_OFFSET` and a heap from `HEAP_OFFSET` up.

mod member;
mod roster;

pub(crate) use member::Member;

/// The largest number of ranks in a job.
pub const MAX_RANKS: usize = 4096;

/// Where the transport's region starts in the job's file.
pub(crate) const TRANSPORT_OFFSET: u64 = 1 << 30;

/// Where the heap starts in the job's file.
const HEAP_OFFSET: u64 = 1 << 40;
