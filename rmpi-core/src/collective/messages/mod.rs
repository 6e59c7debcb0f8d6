//! Collectives within one group, over messages.
//!
//! Short data takes a number of steps that grows as the logarithm of the ranks, and may be packed whole on the way.
//! Long data goes from buffer to buffer, or through a stage of one segment.

mod all_to_all;
mod broadcast;
mod gather;
mod reduce;

pub(super) use all_to_all::{all_to_all, with_neighbors};
pub(super) use broadcast::{barrier, broadcast};
pub(super) use gather::{all_gather, collect, distribute, gather, scatter};
pub(super) use reduce::{reduce, scan};

/// The most bytes that are staged at a time.
const SEGMENT: usize = 1 << 20;
/// Up to this many ranks, one step with all of them is quicker than several with one each.
const FEW_RANKS: usize = 8;
