//! What ranks must agree on in a collective, in the 31 bits of a tag. It travels with every piece of data.
//!
//! On a board it has a second half, with a hash of a mixed type.

use std::fmt;

use crate::datatype::{Buffer, Makeup, Primitive, Signature};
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
    NeighborAllGather "an all-gather among neighbours", NeighborAllToAll "an all-to-all among neighbours",
    SetUp "the set-up of shared memory", Failed "no collective any more"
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
/// The signature of a uniform type, or for a mixed one a number from `MIXED` up, by its hash.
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

/// The high bits of `ROOT`, which in a tag are mixed with the call's number. Small groups have no other use for them.
const NUMBER: Field = Field { shift: ROOT.shift + 8, bits: 7 };

const MIXED: u32 = Primitive::ALL.len() as u32 + 1;

const _: () = assert!(Op::ALL.len() <= OPERATOR.max() as usize && MIXED <= TYPE.max());

/// Whether ranks are found to differ in the call under way, or in an earlier one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tense {
    Present,
    Past,
}

impl Tense {
    /// That of the call so many before this one.
    pub(super) fn of(age: impl Into<u64>) -> Self {
        if age.into() == 0 { Self::Present } else { Self::Past }
    }

    fn verbs(self) -> (&'static str, &'static str) {
        if self == Self::Present { ("is", "has") } else { ("was", "had") }
    }
}

/// A collective's kind, operator, type and root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Heading(pub(super) u64);

impl Heading {
    /// That of the message with which a rank gives up.
    pub(super) const FAILED: Self = Self::new(Kind::Failed);

    #[inline]
    pub(super) const fn new(kind: Kind) -> Self {
        Self(kind as u64)
    }

    #[inline]
    fn get(self, field: Field) -> u32 {
        self.0 as u32 >> field.shift & field.max()
    }

    #[inline]
    fn set(self, field: Field, value: u32) -> Self {
        Self(
            self.0 & !u64::from(field.max() << field.shift) | u64::from((value & field.max()) << field.shift),
        )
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
        match data.layout().makeup() {
            _ if data.is_empty() => self,
            Makeup::Uniform(Signature::BYTES) => self,
            Makeup::Uniform(signature) => self.set(TYPE, signature.to_bits()),
            Makeup::Mixed(hash) => Self(u64::from(hash) << 32 | u64::from(self.0 as u32))
                .set(TYPE, MIXED + (hash >> 1) % (TYPE.max() + 1 - MIXED)),
        }
    }

    #[inline]
    pub(super) fn private(self) -> Self {
        self.set(PRIVATE, 1)
    }

    #[inline]
    pub(super) fn long(self, long: bool) -> Self {
        self.set(LONG, long.into())
    }

    /// That of a post which lists its parts and their types. No other has an even hash.
    #[inline]
    pub(super) fn listing(self) -> Self {
        Self(2 << 32 | u64::from(self.long(true).essence()))
    }

    #[inline]
    pub(super) fn more(self, more: bool) -> Self {
        self.set(MORE, more.into())
    }

    /// The bits that are the same on all ranks of a call, even where some give bytes for typed data.
    #[inline]
    pub(super) fn essence(self) -> u32 {
        self.set(TYPE, 0).0 as u32
    }

    /// Without what an algorithm has added.
    pub(super) fn plain(self) -> Self {
        self.long(false).more(false)
    }

    #[inline]
    pub(super) fn tag(self) -> Tag {
        Tag(self.0 as i32)
    }

    pub(super) fn of_tag(tag: Tag) -> Self {
        Self(tag.0.cast_unsigned().into())
    }

    /// The tag of a message of the call with this number.
    #[inline]
    pub(super) fn numbered(self, number: u32) -> Tag {
        self.set(NUMBER, self.get(NUMBER) ^ number).tag()
    }

    /// The heading in a [numbered](Self::numbered) tag, and by how many calls it is older than the one with `number`.
    /// Where that cannot be told apart from the root, the heading is right only if it is of that very call.
    pub(super) fn read(tag: Tag, number: u32, ranks: usize) -> (Self, Option<u32>) {
        let sent = Self::of_tag(tag);
        if sent == Self::FAILED {
            (sent, Some(0))
        } else if ranks > 1 << (ROOT.bits - NUMBER.bits) || sent.get(KIND) == Kind::ReduceScatter as u32 {
            (Self::of_tag(sent.numbered(number)), None)
        } else {
            (sent.set(NUMBER, 0), Some(number.wrapping_sub(sent.get(NUMBER)) & NUMBER.max()))
        }
    }

    /// Fails unless `theirs`, which came from `rank`, is of the same call.
    #[inline]
    pub(super) fn expect(self, theirs: Self, rank: usize) -> Result<()> {
        if self == theirs {
            Ok(())
        } else {
            self.disagreement(theirs, rank, Tense::Present).map_or(Ok(()), Err)
        }
    }

    /// Like [`expect`](Self::expect), for headings with the lengths of their calls' data.
    #[cold]
    pub(super) fn compare(
        (ours, len): (Self, usize),
        (theirs, their_len): (Self, usize),
        rank: usize,
        tense: Tense,
    ) -> Result<()> {
        let of_length = || (len != their_len).then(|| ours.other_length(len, rank, their_len, tense));
        let error = ours.long(false).disagreement(theirs.long(false), rank, tense).or_else(of_length);
        error.or_else(|| ours.disagreement(theirs, rank, tense)).map_or(Ok(()), Err)
    }

    #[cold]
    fn disagreement(self, theirs: Self, rank: usize, tense: Tense) -> Option<Error> {
        let differs = |field| self.get(field) != theirs.get(field);
        let is_typed = |heading: Self| heading.get(TYPE) != Signature::BYTES.to_bits();
        let hashes = [self, theirs].map(|heading| heading.0 >> 32);
        let types_differ = differs(TYPE) || !hashes.contains(&0) && hashes[0] != hashes[1];
        let (is, has) = tense.verbs();
        Some(if theirs.get(KIND) == Kind::Failed as u32 {
            self.deserted(rank)
        } else if differs(KIND) || differs(PRIVATE) {
            error!(Other, "this rank {is} in {self}, but rank {rank} {is} in {theirs}")
        } else if differs(ROOT) && self.get(KIND) == Kind::ReduceScatter as u32 {
            error!(Count, "this rank {is} in {self}, but rank {rank} {has} other counts")
        } else if differs(ROOT) && self.get(KIND) == Kind::Barrier as u32 {
            error!(RmaSync, "rank {rank} makes another call on the window, or gives other asserts")
        } else if differs(ROOT) {
            let (ours, theirs) = (self.get(ROOT), theirs.get(ROOT));
            error!(Root, "this rank {is} in {self} with root {ours}, but rank {rank} {has} root {theirs}")
        } else if differs(OPERATOR) {
            let (ours, theirs) = (self.operator(), theirs.operator());
            error!(Op, "this rank {is} in {self} with {ours}, but rank {rank} {has} {theirs}")
        } else if types_differ && is_typed(self) && is_typed(theirs) {
            let (ours, theirs) = (self.elements(), theirs.elements());
            let other = if ours == theirs { "other " } else { "" };
            error!(Type, "this rank {is} in {self} of {ours}, but rank {rank} {has} {other}{theirs}")
        } else if differs(LONG) || differs(MORE) {
            error!(Count, "this rank {is} in {self}, but rank {rank} {has} another amount of data")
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
    pub(super) fn other_length(self, ours: usize, rank: usize, theirs: usize, tense: Tense) -> Error {
        let (is, has) = tense.verbs();
        error!(Count, "this rank {is} in {self} of {ours} bytes, but rank {rank} {has} {theirs}")
    }

    /// Words the failure of a receive of `len` bytes from `rank`. What the message belongs to is not known.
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

    /// The error of finding that `rank` has gone another way, where it is no longer known which.
    pub(super) fn out_of_step(self, rank: usize) -> Error {
        let call = self.call();
        error!(
            Other,
            "this rank is in {call}, but rank {rank} has made another call in its place or before it, or given \
             one another root or length"
        )
    }

    /// Such as "a broadcast with root 2".
    pub(super) fn call(self) -> String {
        let rooted = [Kind::Broadcast, Kind::Gather, Kind::Scatter, Kind::Reduce].map(|kind| kind as u32);
        if rooted.contains(&self.get(KIND)) && self.get(PRIVATE) == 0 {
            format!("{self} with root {}", self.get(ROOT))
        } else {
            self.to_string()
        }
    }

    fn operator(self) -> String {
        let op = Op::ALL.into_iter().find(|&op| op as u32 == self.get(OPERATOR));
        op.map_or("a user-defined operator".into(), |op| format!("the operator {op}"))
    }

    fn elements(self) -> String {
        match self.get(TYPE) {
            MIXED.. => "mixed types".into(),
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
