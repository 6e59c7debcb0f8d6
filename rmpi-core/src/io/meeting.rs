//! The votes of one collective call on a file, by which all ranks learn of a failure on any.

use std::panic::Location;

use smallvec::SmallVec;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::collective::{Collective, PartsMut, Reduction, Turn};
use crate::comm::Comm;
use crate::datatype::{Buffer, BufferMut};
use crate::ensure;
use crate::error::{Error, ErrorClass, ErrorCode, Result};
use crate::ids::Rank;
use crate::message::{during, on_behalf_of};
use crate::op::Op;

/// The calls that meet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    Open,
    Close,
    Sync,
    SetSize,
    Preallocate,
    SetInfo,
    SetView,
    SetAtomic,
    SeekShared,
    Read,
    Write,
    ReadOrdered,
    WriteOrdered,
}

impl Purpose {
    fn words(self) -> &'static str {
        match self {
            Self::Open => "the opening of a file",
            Self::Close => "a close",
            Self::Sync => "a sync",
            Self::SetSize => "a change of size",
            Self::Preallocate => "a preallocation",
            Self::SetInfo => "a change of hints",
            Self::SetView => "a change of view",
            Self::SetAtomic => "a change of atomicity",
            Self::SeekShared => "a seek of the shared pointer",
            Self::Read => "a collective read",
            Self::Write => "a collective write",
            Self::ReadOrdered => "an ordered read",
            Self::WriteOrdered => "an ordered write",
        }
    }
}

/// The least and the greatest of the ranks' values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub(super) least: u64,
    pub(super) most: u64,
}

impl Spread {
    pub(super) fn is_unanimous(self) -> bool {
        self.least == self.most
    }

    pub(super) fn check_alike(self, what: &'static str) -> Result<()> {
        ensure!(self.is_unanimous(), NotSame, "all ranks must give the same {what}, but they differ");
        Ok(())
    }
}

/// A place in the order of a communicator's collectives.
pub(super) struct Meeting {
    pub(super) comm: Comm,
    turn: Turn,
    purpose: Purpose,
    caller: &'static Location<'static>,
}

impl Meeting {
    /// Takes the next place. At least one vote must follow.
    #[track_caller]
    pub(super) fn new(comm: &Comm, purpose: Purpose) -> Self {
        Self { comm: comm.clone(), turn: comm.team().turn(), purpose, caller: Location::caller() }
    }

    /// The same place, for another call. No vote may have been held.
    pub(super) fn dedicated_to(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    pub(super) fn is_root(&self) -> bool {
        self.comm.rank() == Rank(0)
    }

    fn perform(&mut self, call: Collective<'_>) -> Result<()> {
        let call = during(self.comm.id(), || self.purpose.words().to_owned(), self.turn.perform(call));
        on_behalf_of(self.caller, || self.comm.engine().block_on(call))
    }

    /// Gives `own` if it is good on all ranks, and how each of `values` is spread. Otherwise a rank that has failed
    /// gets its own error, and the others that of the lowest such rank.
    pub(super) fn vote<T, const N: usize>(
        &mut self,
        own: Result<T>,
        values: [u64; N],
    ) -> Result<(T, [Spread; N])> {
        let failure = if own.is_ok() { u64::MAX } else { self.comm.rank().index() as u64 };
        let mut words: SmallVec<[u64; 16]> = [self.purpose as u64, failure]
            .into_iter()
            .chain(values)
            .flat_map(|value| [!value, value])
            .collect();
        self.perform(Collective::AllReduce(Reduction::new(
            None,
            BufferMut::of(&mut words),
            &Op::Max.into(),
        )?))?;
        let spread = |index: usize| Spread { least: !words[2 * index], most: words[2 * index + 1] };
        let call = self.purpose.words();
        ensure!(spread(0).is_unanimous(), NotSame, "some rank made another call than {call}");
        if spread(1).least != u64::MAX {
            let theirs = self.announce(Rank::at(spread(1).least as usize), own.as_ref().err())?;
            return Err(own.err().unwrap_or(theirs));
        }
        Ok((own?, std::array::from_fn(|index| spread(2 + index))))
    }

    /// A [`vote`](Self::vote) on the outcome alone.
    pub(super) fn agree<T>(&mut self, own: Result<T>) -> Result<T> {
        Ok(self.vote(own, [])?.0)
    }

    /// Has rank 0 do `action` for all.
    pub(super) fn delegate(&mut self, action: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let own = if self.is_root() { action() } else { Ok(0) };
        let value = *own.as_ref().unwrap_or(&0);
        Ok(self.vote(own, [value])?.1[0].most)
    }

    /// Every rank's value.
    pub(super) fn gather<T: FromBytes + IntoBytes + Immutable + Copy>(&mut self, own: T) -> Result<Vec<T>> {
        let mut all = vec![own; self.comm.size()];
        let receive = PartsMut::Even(BufferMut::bytes(all.as_mut_bytes()));
        self.perform(Collective::AllGather { send: Some(Buffer::bytes(own.as_bytes())), receive })?;
        Ok(all)
    }

    /// The error of `root`, which gives it as `own`.
    #[cold]
    fn announce(&mut self, root: Rank, own: Option<&Error>) -> Result<Error> {
        let mut text = own.map(|error| error.to_string().into_bytes()).unwrap_or_default();
        let mut head = [own.map_or(0, |error| error.class().code().0 as usize), text.len()];
        self.perform(Collective::Broadcast { root, buffer: BufferMut::of(&mut head) })?;
        text.resize(head[1], 0);
        self.perform(Collective::Broadcast { root, buffer: BufferMut::bytes(&mut text) })?;
        let class = ErrorCode(head[0] as i32).class().unwrap_or(ErrorClass::Other);
        Ok(Error::new(class, format_args!("on rank {root}: {}", String::from_utf8_lossy(&text))))
    }
}
