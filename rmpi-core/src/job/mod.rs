//! Starting, watching and ending ranks.
//!
//! A job is one sparse memory file. It holds the roster at offset 0, the transport's region at
//! `TRANSPORT_OFFSET` and a heap from `HEAP_OFFSET` up. A [`Launch`] creates the file, starts the ranks and
//! watches them. Each rank finds the file by the ticket in its environment and becomes a `Member`.

mod carrier;
mod failure;
mod foreign;
mod guests;
mod launch;
mod member;
mod nodes;
mod output;
mod placement;
mod program;
mod roster;
#[cfg_attr(not(feature = "system-mpi"), path = "no_system.rs")]
mod system;
mod ticket;
mod waits;
mod watch;

pub use failure::Failure;
pub(crate) use guests::{Address, Guest, JobId, Ties, ended};
pub use launch::{Binding, Launch};
pub(crate) use member::Member;
pub use output::{Output, Stream};
pub use placement::available_cores;
pub use program::Program;
pub(crate) use system::System;
pub use ticket::is_rank;
pub(crate) use waits::{Entry, Lock, Question, Witness};

/// The largest number of ranks on one node.
pub const MAX_RANKS: usize = 4096;

/// Names the port of the group that has spawned a job.
pub(crate) const PARENT_VARIABLE: &str = "RMPI_PARENT";

/// Where the ledger of waits starts, and the text of the ranks' answers.
const LEDGER_OFFSET: u64 = 1 << 27;
const ANSWERS_OFFSET: u64 = 1 << 28;

/// Where the roster keeps the text of a rank's last words.
const LAST_WORDS_OFFSET: u64 = 1 << 29;

/// Where the slots of messages that are copied once start.
pub(crate) const SLOTS_OFFSET: u64 = 3 << 28;

/// Where the transport's region starts in the job's file.
pub(crate) const TRANSPORT_OFFSET: u64 = 1 << 30;

/// Where the heap starts in the job's file.
const HEAP_OFFSET: u64 = 1 << 40;
