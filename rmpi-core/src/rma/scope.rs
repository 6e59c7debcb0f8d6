//! The kind of an epoch and the ranks that it includes, in one word, so that an epoch fits in two registers.

use std::ops::Range;

use crate::ids::Rank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing is left for the destructor to do.
    Over,
    Fence,
    Start,
    Lock,
    LockAll,
}

/// From the low bits up: the number of ranks in 32, the first rank in 24, the kind in 7, and whether any of the
/// ranks may be on another node.
#[derive(Clone, Copy)]
pub(super) struct Scope(u64);

impl Scope {
    pub(super) const OVER: Self = Self(0);
    const FAR: u64 = 1 << 63;

    /// The ranks are a window's, and a job has fewer than 2^24.
    #[inline(always)]
    pub(super) fn new(kind: Kind, ranks: Range<usize>, is_far: bool) -> Self {
        Self(
            (u64::from(is_far) * Self::FAR)
                | (kind as u64) << 56
                | u64::from(ranks.start as u32 & 0xff_ffff) << 32
                | u64::from(ranks.len() as u32),
        )
    }

    #[inline(always)]
    pub(super) fn kind(self) -> Kind {
        match self.0 >> 56 & 0x7f {
            1 => Kind::Fence,
            2 => Kind::Start,
            3 => Kind::Lock,
            4 => Kind::LockAll,
            _ => Kind::Over,
        }
    }

    #[inline(always)]
    pub(super) fn is_passive(self) -> bool {
        self.0 >> 56 & 0x7f >= Kind::Lock as u64
    }

    #[inline(always)]
    pub(super) fn is_far(self) -> bool {
        self.0 & Self::FAR != 0
    }

    /// It takes one comparison.
    #[inline(always)]
    pub(super) fn is_passive_and_near(self) -> bool {
        self.0.cast_signed() >> 56 >= Kind::Lock as i64
    }

    #[inline(always)]
    fn first(self) -> u32 {
        (self.0 >> 32) as u32 & 0xff_ffff
    }

    #[inline(always)]
    pub(super) fn includes(self, rank: Rank) -> bool {
        rank.0.cast_unsigned().wrapping_sub(self.first()) < self.0 as u32
    }

    /// The first rank, if there is one.
    #[inline(always)]
    pub(super) fn first_rank(self) -> Option<Rank> {
        (self.0 as u32 > 0).then(|| Rank::at(self.first() as usize))
    }
}
