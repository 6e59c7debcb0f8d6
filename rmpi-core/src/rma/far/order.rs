//! What an origin tells a target, and what it hears back.
//!
//! A *batch* is a message of orders. An access is followed by its runs and its operand: in the batch if they are
//! short, and otherwise as a message each. Ranks run the same code on the same kind of processor.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::datatype::{Datatype, Field, Layout, Primitive};
use crate::error;
use crate::error::{Error, Result};
use crate::ids::{Rank, Tag};
use crate::op::Op;
use crate::rma::LockKind;
use crate::rma::dynamic::{in_no_region, past_the_region};
use crate::rma::transfer::Deed;

/// The longest batch.
pub(super) const BATCH_BYTES: usize = 32 << 10;
/// The most bytes that follow an access within its batch. Copying those costs less than another message does.
pub(super) const INLINE_BYTES: usize = 16 << 10;

pub(super) const BATCH_TAG: Tag = Tag(0);
/// Of runs and operands that follow their batch.
pub(super) const BODY_TAG: Tag = Tag(1);

#[derive(Clone, Copy)]
pub(super) enum Order {
    Access(Access),
    /// Take your part's lock for me, and then send a `Grant` of this number.
    Lock(LockKind, u32),
    /// Give up that lock, or the wait for it.
    Unlock,
    Grant(u32),
    /// The sender's count of its posts, or of its completes, to the receiver.
    Signal(usize, u32),
    /// Answer with the first fault of the accesses that got no answer.
    Ping,
    /// The token of this round of the barrier that ends the window.
    Farewell(u32),
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Head {
    kind: u8,
    number: u32,
}

impl Order {
    /// The most bytes that one takes.
    pub(super) const MAX_BYTES: usize = size_of::<Head>() + size_of::<Access>();

    pub(super) fn encode(self, batch: &mut Vec<u8>) {
        let (kind, number) = match self {
            Self::Access(_) => (0, 0),
            Self::Lock(LockKind::Shared, number) => (1, number),
            Self::Lock(LockKind::Exclusive, number) => (2, number),
            Self::Unlock => (3, 0),
            Self::Grant(number) => (4, number),
            Self::Signal(signal, count) => (5 + signal as u8, count),
            Self::Ping => (7, 0),
            Self::Farewell(round) => (8, round),
        };
        batch.extend_from_slice(Head { kind, number }.as_bytes());
        if let Self::Access(access) = self {
            batch.extend_from_slice(access.as_bytes());
        }
    }

    /// Takes the first order off a batch.
    pub(super) fn decode(batch: &mut &[u8]) -> Result<Self> {
        let Head { kind, number } = take(batch)?;
        Ok(match kind {
            0 => Self::Access(take(batch)?),
            1 => Self::Lock(LockKind::Shared, number),
            2 => Self::Lock(LockKind::Exclusive, number),
            3 => Self::Unlock,
            4 => Self::Grant(number),
            5 | 6 => Self::Signal(usize::from(kind - 5), number),
            7 => Self::Ping,
            8 if number < u64::BITS => Self::Farewell(number),
            _ => return Err(garbled()),
        })
    }
}

fn take<T: FromBytes>(batch: &mut &[u8]) -> Result<T> {
    let (value, rest) = T::read_from_prefix(batch).map_err(|_| garbled())?;
    *batch = rest;
    Ok(value)
}

#[cold]
pub(super) fn garbled() -> Error {
    error!(Other, "a rank has sent an order that makes no sense")
}

/// Some bytes of a part, or some addresses of a dynamic window.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Stretch {
    pub(super) start: usize,
    pub(super) len: usize,
}

impl Stretch {
    pub(super) fn contains(self, other: Self) -> bool {
        let offset = other.start.wrapping_sub(self.start);
        offset <= self.len && other.len <= self.len - offset
    }
}

/// One piece of a transfer.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Access {
    /// That of the whole transfer.
    pub(super) span: Stretch,
    /// Where in the span the piece lies, unless it has runs.
    pub(super) offset: usize,
    /// Its packed bytes.
    pub(super) len: usize,
    /// The bytes that an accumulate changes together.
    pub(super) granule: usize,
    /// The bytes that its runs take.
    pub(super) runs_len: usize,
    deed: u8,
    op: u8,
    /// The primitive that an operator combines, or the two of a pair.
    values: [u8; 2],
    /// Whether the answer is the target's previous bytes.
    pub(super) fetches: u8,
    /// Whether the answer is the region that the span lies in.
    pub(super) asks_for_region: u8,
    unused: [u8; 2],
}

impl Access {
    /// An access of no bytes to elements of `layout`.
    pub(super) fn new(deed: Deed, layout: &Layout, span: Stretch) -> Self {
        let (deed, op) = match deed {
            Deed::Put => (0, Op::Replace),
            Deed::Get => (1, Op::NoOp),
            Deed::Accumulate(op) => (2, op),
            Deed::CompareAndSwap => (3, Op::Replace),
        };
        let values = if is_on_pairs(op) { layout.pair() } else { layout.primitive().map(|one| (one, one)) };
        let (value, index) = values.unwrap_or((Primitive::Byte, Primitive::Byte));
        Self { span, deed, op: op as u8, values: [value as u8, index as u8], ..Self::default() }
    }

    pub(super) fn deed(&self) -> Result<Deed> {
        let op = *Op::ALL.get(usize::from(self.op)).ok_or_else(garbled)?;
        let deeds = [Deed::Put, Deed::Get, Deed::Accumulate(op), Deed::CompareAndSwap];
        deeds.get(usize::from(self.deed)).copied().ok_or_else(garbled)
    }

    /// A type of what `op` combines.
    pub(super) fn values(&self, op: Op) -> Result<Datatype> {
        let [value, index] = self.values.map(|code| Primitive::ALL.get(usize::from(code)).copied());
        let (value, index) = value.zip(index).ok_or_else(garbled)?;
        let field = |displacement: usize, primitive: Primitive| Field {
            displacement: displacement.cast_signed(),
            length: 1,
            datatype: primitive.into(),
        };
        if is_on_pairs(op) {
            Datatype::structure([field(0, value), field(value.size(), index)])
        } else {
            Ok(value.into())
        }
    }

    /// Whether its runs and an operand of this length are in the batch.
    pub(super) fn is_inline(&self, operand_len: usize) -> bool {
        self.runs_len.saturating_add(operand_len) <= INLINE_BYTES
    }
}

fn is_on_pairs(op: Op) -> bool {
    matches!(op, Op::MinLoc | Op::MaxLoc)
}

/// What became of an access. It is the tag of the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Done,
    InNoRegion,
    PastTheRegion,
    /// For any other reason.
    Refused,
}

impl Verdict {
    pub(super) fn tag(self) -> Tag {
        Tag(self as i32)
    }

    /// The outcome of `call` on `span` of `rank`, whose answer had this tag.
    pub(super) fn outcome(tag: Tag, call: &'static str, rank: Rank, span: Stretch) -> Result<()> {
        let Stretch { start, len } = span;
        match [Self::Done, Self::InNoRegion, Self::PastTheRegion].get(tag.0 as usize) {
            Some(Self::Done) => Ok(()),
            Some(Self::InNoRegion) => Err(in_no_region(rank, start)),
            Some(Self::PastTheRegion) => Err(past_the_region(call, rank, start, len)),
            _ => Err(error!(Other, "rank {rank} could not carry out {call} of {len} bytes at {start:#x}")),
        }
    }
}
