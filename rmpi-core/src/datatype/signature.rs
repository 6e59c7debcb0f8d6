//! The 32 bits that travel with a message and tell its receiver which primitives it holds.

use std::fmt;

use super::{Layout, Primitive};

/// A message's sequence of primitives, condensed.
///
/// Bytes and `u8` match anything, on either side: programs pack, serialise and discard through them. A complex
/// number counts as its two parts. A sequence of several primitives is hashed, so a mismatch between two such
/// goes unnoticed about once in 2^32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature(u32);

impl Signature {
    /// Bytes or packed data.
    pub const BYTES: Self = Self(0);
    /// Stands for a hash that is yet to be computed. Primitives lie below it, and hashes above.
    const MIXED: Self = Self(255);

    /// The signature of any number of one primitive.
    #[inline]
    pub const fn of(primitive: Primitive) -> Self {
        match primitive.component() {
            Primitive::Byte | Primitive::U8 => Self::BYTES,
            other => Self(other as u32 + 1),
        }
    }

    /// The form that goes in a header.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The signature in a header. Any bits are valid.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// Whether two messages of one length may be taken for each other.
    #[inline]
    pub fn matches(self, other: Self) -> bool {
        self == other || self == Self::BYTES || other == Self::BYTES
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_sub(1).map(|index| Primitive::ALL.get(index as usize)) {
            None => f.write_str("bytes"),
            Some(Some(primitive)) => primitive.fmt(f),
            Some(None) => write!(f, "mixed types (signature {:08x})", self.0),
        }
    }
}

/// What rows of one element have in common, whatever their lengths.
pub(crate) enum Makeup {
    Uniform(Signature),
    /// A hash of the primitives that repeat, which is not zero.
    Mixed(u32),
}

/// A polynomial hash of a sequence of primitives, so that joining and repeating need not flatten.
#[derive(Clone, Copy)]
pub(super) struct Digest {
    hash: u64,
    /// `BASE` to the power of the sequence's length.
    shift: u64,
    /// What all its primitives share, or `MIXED`; `None` if there are none.
    kind: Option<Signature>,
}

impl Digest {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    pub(super) const EMPTY: Self = Self { hash: 0, shift: 1, kind: None };

    pub(super) const fn of(primitive: Primitive) -> Self {
        let kind = Signature::of(primitive);
        let part = Self { hash: kind.0 as u64 + 1, shift: Self::BASE, kind: Some(kind) };
        if primitive.component().size() < primitive.size() { part.then(part) } else { part }
    }

    pub(super) const fn then(self, next: Self) -> Self {
        let kind = match (self.kind, next.kind) {
            (Some(first), Some(second)) if first.0 != second.0 => Some(Signature::MIXED),
            (None, kind) | (kind, _) => kind,
        };
        let hash = self.hash.wrapping_mul(next.shift).wrapping_add(next.hash);
        Self { hash, shift: self.shift.wrapping_mul(next.shift), kind }
    }

    pub(super) fn times(self, mut count: usize) -> Self {
        let (mut sum, mut power) = (Self::EMPTY, self);
        while count > 0 {
            if count % 2 == 1 {
                sum = sum.then(power);
            }
            (power, count) = (power.then(power), count / 2);
        }
        sum
    }

    pub(super) fn uniform(self) -> Signature {
        self.kind.unwrap_or(Signature::BYTES)
    }

    /// A hash that is the same for any number of repetitions of the sequence, and is not zero.
    ///
    /// Repeating multiplies `hash` and `shift - 1` by the same factor, so this is their quotient among 2-adic numbers.
    #[inline(never)]
    fn period(self) -> u32 {
        let (above, below) = (self.hash, self.shift.wrapping_sub(1));
        let odd = |number: u64| number.checked_shr(number.trailing_zeros()).unwrap_or(0) as u32;
        // Each step of Newton's method doubles the bits that are right.
        let step =
            |inverse: u32, _| inverse.wrapping_mul(2u32.wrapping_sub(odd(below).wrapping_mul(inverse)));
        let quotient = odd(above).wrapping_mul((0..4).fold(odd(below), step));
        // The higher bits may have been shifted out.
        quotient & 0xf_ffff | above.trailing_zeros().wrapping_sub(below.trailing_zeros()) << 20 | 1
    }

    fn signature(self) -> Signature {
        if self.uniform() != Signature::MIXED {
            return self.uniform();
        }
        let folded = (self.hash ^ (self.hash >> 32)).wrapping_mul(Self::BASE) >> 32;
        Signature((folded as u32).max(Signature::MIXED.0 + 1))
    }
}

impl Layout {
    /// The signature of `count` elements.
    #[inline]
    pub fn signature(&self, count: usize) -> Signature {
        match self.summary.signature {
            Signature::MIXED => self.mixed_signature(count),
            uniform => uniform,
        }
    }

    /// What any number of these elements have in common.
    #[inline]
    pub(crate) fn makeup(&self) -> Makeup {
        match self.summary.signature {
            Signature::MIXED => Makeup::Mixed(self.summary.digest.period()),
            uniform => Makeup::Uniform(uniform),
        }
    }

    fn mixed_signature(&self, count: usize) -> Signature {
        self.summary.digest.times(count).signature()
    }

    /// Whether a message of `packed_len` bytes with this signature is the start of a row of these elements.
    ///
    /// Whether it fits a buffer is another question.
    #[inline]
    pub fn accepts(&self, signature: Signature, packed_len: usize) -> bool {
        signature == self.summary.signature || self.accepts_prefix(signature, packed_len)
    }

    fn accepts_prefix(&self, signature: Signature, packed_len: usize) -> bool {
        if packed_len == 0 || signature == Signature::BYTES || self.summary.signature == Signature::BYTES {
            return true;
        }
        let mut prefix = Digest::EMPTY;
        let cut = self.walk_prefix(packed_len, |count, whole| {
            prefix = prefix.then(whole.summary.digest.times(count));
        });
        if let Some((cut, len)) = cut {
            // Only a complex number may be cut, between its parts.
            let Some(part) = cut.primitive().map(Primitive::component).filter(|part| part.size() == len)
            else {
                return false;
            };
            prefix = prefix.then(Digest::of(part));
        }
        prefix.signature() == signature
    }
}
