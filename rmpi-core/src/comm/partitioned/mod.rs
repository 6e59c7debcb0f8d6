//! Partitioned messages: one buffer that is sent many times, each time piece by piece.
//!
//! Setting up a send makes a context for it alone, and tells the receiver its [`Terms`]. That message matches as MPI
//! demands: in the order of the setting up, and never with an ordinary one. From then on each of the sender's
//! partitions is one message in that context, with its index as the tag. Such messages keep their order, so a sender
//! may be several runs ahead.

mod receive;
mod send;

pub use receive::PartitionedReceive;
pub use send::PartitionedSend;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Comm;
use crate::ensure;
use crate::error::Result;
use crate::message::Context;

/// What a receiver must know of its sender.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Terms {
    context: u64,
    /// The packed bytes of the whole buffer.
    len: u64,
    partitions: u32,
    signature: u32,
}

impl Comm {
    /// Where [`Terms`] travel.
    fn matchmaking(&self) -> Context {
        self.with_id(self.id().partitioned())
    }
}

fn check_division(elements: usize, partitions: usize) -> Result<()> {
    const MOST: usize = i32::MAX as usize;
    ensure!((1..=MOST).contains(&partitions), Arg, "a message has 1 to {MOST} partitions, not {partitions}");
    ensure!(
        elements.is_multiple_of(partitions),
        Count,
        "{elements} elements cannot be divided into {partitions} equal partitions"
    );
    Ok(())
}

fn check_index(index: usize, partitions: usize) -> Result<()> {
    ensure!(index < partitions, Arg, "partition {index} is outside the message's {partitions} partitions");
    Ok(())
}

fn check_inactive(active: bool, action: &'static str) -> Result<()> {
    ensure!(!active, Request, "cannot {action} a partitioned request that is active: wait for it first");
    Ok(())
}

/// One value for each partition. Their number is the program's, and may be absurd if they are empty.
fn one_each<T>(partitions: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let fits = values.try_reserve_exact(partitions).is_ok();
    ensure!(fits, NoMem, "there is no memory to keep track of {partitions} partitions");
    Ok(values)
}
