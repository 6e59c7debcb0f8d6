//! What ranks must agree on in a collective, in the 31 bits of a tag. It travels with every piece of data.

use std::fmt;

use crate::datatype::{Buffer, Primitive, Signature};
use crate::error;
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};
use crate::op::Op;

macro_rules! kinds {
    ($($kind:ident $name:literal),*) => {
        /// Which collective a rank is in.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Kind { $($kind),* }

        const KIND_NAMES: &[&str] = &[$($name),*];
    };
}

kinds! {
    Barrier "a barrier", Broadcast "a broadcast", Gather "a gather", Scatter "a scatter",
    AllGather "an all-gather", AllToAll "an all-to-all", Reduce "a reduce", AllReduce "an all-reduce",
    ReduceScatter "a reduce-scatter", Scan "a scan", ExclusiveScan "an exclusive scan",
    Neighbor "a neighbourhood collective", SetUp "the set-up of shared memory", Failed "no collective any more"
}

/// Some bits of a heading.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    const fn after(self, bits: u32) -> Self {
        Self { shift: self.shift + self.bits, bits }
    }

    const fn max(self) -> u32 {
        (1 << self.bits) - 1
    }
}

const KIND: Field = Field { shift: 0, bits: 4 };
/// A predefined operator's index, or all ones for a user's.
const OPERATOR: Field = KIND.after(4);
/// The signature of a uniform type, or all ones for a mixed one.
const TYPE: Field = OPERATOR.after(5);
/// Whether the algorithm is the one for long data. With `MORE` it keeps the pieces of two different lengths from
/// passing for each other.
const LONG: Field = TYPE.after(1);
/// Whether further segments follow.
const MORE: Field = LONG.after(1);
/// Whether the library makes the call for itself. It trusts what it receives, so no user's call may pass for one.
const PRIVATE: Field = MORE.after(1);
/// The root, or in a reduce-scatter a hash of the counts, or in a barrier the label.
const ROOT: Field = PRIVATE.after(15);

const _: () = assert!(Op::ALL.len() <= OPERATOR.max() as usize && Primitive::ALL.len() < TYPE.max() as usize);

/// A collective's kind, operator, type and root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Heading(pub(super) u32);

impl Heading {
    #[inline]
    pub(super) const fn new(kind: Kind) -> Self {
        Self(kind as u32)
    }

    #[inline]
    fn get(self, field: Field) -> u32 {
        self.0 >> field.shift & field.max()
    }

    #[inline]
    fn set(self, field: Field, value: u32) -> Self {
        Self(self.0 & !(field.max() << field.shift) | (value & field.max()) << field.shift)
    }

    #[inline]
    pub(super) fn rooted(self, root: Rank) -> Self {
        self.set(ROOT, root.0 as u32)
    }

    #[inline]
    pub(super) fn meeting(label: u16) -> Self {
        Self::new(Kind::Barrier).private().set(ROOT, label.into())
    }

    pub(super) fn divided(self, counts: &[usize]) -> Self {
        // Equal counts give zero, as leaving them out does.
        let mix = |hash: u64, pair: &[usize]| {
            (hash.rotate_left(5) ^ pair[1].wrapping_sub(pair[0]) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        self.set(ROOT, (counts.windows(2).fold(0, mix) >> (u64::BITS - ROOT.bits)) as u32)
    }

    #[inline]
    pub(super) fn reducing(self, op: Option<Op>) -> Self {
        self.set(OPERATOR, op.map_or(OPERATOR.max(), |op| op as u32))
    }

    /// Bytes leave the type as it is, so that packed data travels under the type that it had.
    #[inline(always)]
    pub(super) fn typed(self, data: Buffer<'_>) -> Self {
        let signature = if data.is_empty() { Signature::BYTES } else { data.layout().signature(1) };
        if signature == Signature::BYTES { self } else { self.set(TYPE, signature.to_bits().min(TYPE.max())) }
    }

    #[inline]
    pub(super) fn private(self) -> Self {
        self.set(PRIVATE, 1)
    }

    pub(super) fn long(self, long: bool) -> Self {
        self.set(LONG, long.into())
    }

    pub(super) fn more(self, more: bool) -> Self {
        self.set(MORE, more.into())
    }

    /// The bits that are the same on all ranks of a call, even where some give bytes for typed data.
    #[inline]
    pub(super) fn essence(self) -> u32 {
        self.set(TYPE, 0).0
    }

    pub(super) fn tag(self) -> Tag {
        Tag(self.0.cast_signed())
    }

    /// Fails unless `theirs`, which came from `rank`, is of the same call.
    #[inline]
    pub(super) fn expect(self, theirs: Self, rank: usize) -> Result<()> {
        if self == theirs { Ok(()) } else { self.disagreement(theirs, rank).map_or(Ok(()), Err) }
    }

    #[cold]
    fn disagreement(self, theirs: Self, rank: usize) -> Option<Error> {
        let differs = |field| self.get(field) != theirs.get(field);
        let is_typed = |heading: Self| heading.get(TYPE) != Signature::BYTES.to_bits();
        Some(if theirs.get(KIND) == Kind::Failed as u32 {
            self.deserted(rank)
        } else if differs(KIND) || differs(PRIVATE) {
            error!(Other, "this rank is in {self}, but rank {rank} is in {theirs}")
        } else if differs(ROOT) && self.get(KIND) == Kind::ReduceScatter as u32 {
            error!(Count, "this rank is in {self}, but rank {rank} has other counts")
        } else if differs(ROOT) && self.get(KIND) == Kind::Barrier as u32 {
            error!(RmaSync, "rank {rank} makes another call on the window, or gives other asserts")
        } else if differs(ROOT) {
            let (ours, theirs) = (self.get(ROOT), theirs.get(ROOT));
            error!(Root, "this rank is in {self} with root {ours}, but rank {rank} has root {theirs}")
        } else if differs(OPERATOR) {
            let (ours, theirs) = (self.operator(), theirs.operator());
            error!(Op, "this rank is in {self} with {ours}, but rank {rank} has {theirs}")
        } else if differs(TYPE) && is_typed(self) && is_typed(theirs) {
            let (ours, theirs) = (self.elements(), theirs.elements());
            error!(Type, "this rank is in {self} of {ours}, but rank {rank} has {theirs}")
        } else if differs(LONG) || differs(MORE) {
            error!(Count, "this rank is in {self}, but rank {rank} has another amount of data")
        } else {
            return None;
        })
    }

    /// The error of waiting for a rank that will never take part.
    pub(super) fn deserted(self, rank: usize) -> Error {
        error!(
            ProcAborted,
            "this rank is in {self}, but rank {rank} has given up the communicator's collectives"
        )
    }

    /// The error of finding that `rank` has `theirs` bytes where this rank has `ours`.
    pub(super) fn other_length(self, ours: usize, rank: usize, theirs: usize) -> Error {
        error!(Count, "this rank is in {self} and expects {ours} bytes, but rank {rank} has {theirs}")
    }

    /// Words the failure of a receive of `len` bytes from `rank`. What a message that is refused belongs to is
    /// not known.
    #[cold]
    pub(super) fn explain(self, error: &Error, len: usize, rank: usize) -> Error {
        match error.class() {
            ErrorClass::Truncate => error!(
                Count,
                "this rank is in {self} and expects {len} bytes, but rank {rank} has more or is in another call"
            ),
            class => Error::new(class, format_args!("in {self}, {error}")),
        }
    }

    /// The error of finding that `rank` is in the same call, but has come to it by other ones.
    pub(super) fn other_past(self, rank: usize) -> Error {
        error!(
            Other,
            "this rank is in {self}, and finds that rank {rank} has made another call before it, or given one \
             another root or length"
        )
    }

    fn operator(self) -> String {
        let op = Op::ALL.into_iter().find(|&op| op as u32 == self.get(OPERATOR));
        op.map_or("a user-defined operator".into(), |op| format!("the operator {op}"))
    }

    fn elements(self) -> String {
        match self.get(TYPE) {
            mixed if mixed == TYPE.max() => "mixed types".into(),
            uniform => Signature::from_bits(uniform).to_string(),
        }
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KIND_NAMES.get(self.get(KIND) as usize).unwrap_or(&"an unknown collective"))?;
        f.write_str(if self.get(PRIVATE) == 0 { "" } else { " that is part of another call" })
    }
}
