//! Promises that a program can make when it synchronises.

use std::fmt;
use std::ops::BitOr;

use crate::ensure;
use crate::error::Result;

/// A set of MPI's asserts. Each call refuses those that mean nothing to it.
///
/// None of them skips a wait, because safety rests on those, and so a false one does no harm.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Asserts(u8);

impl Asserts {
    /// No promise.
    pub const NONE: Self = Self(0);
    /// The matching post has been made, or no other lock conflicts.
    #[doc(alias = "MPI_MODE_NOCHECK")]
    pub const NO_CHECK: Self = Self(1);
    /// This rank has not stored to its part since the last synchronisation.
    #[doc(alias = "MPI_MODE_NOSTORE")]
    pub const NO_STORE: Self = Self(1 << 1);
    /// Nobody writes this rank's part before the next synchronisation.
    #[doc(alias = "MPI_MODE_NOPUT")]
    pub const NO_PUT: Self = Self(1 << 2);
    /// The fence completes no transfer. All ranks must give it alike.
    #[doc(alias = "MPI_MODE_NOPRECEDE")]
    pub const NO_PRECEDE: Self = Self(1 << 3);
    /// No transfer follows the fence, and one that does is an error. All ranks must give it alike.
    #[doc(alias = "MPI_MODE_NOSUCCEED")]
    pub const NO_SUCCEED: Self = Self(1 << 4);

    const NAMES: [&str; 5] = ["NO_CHECK", "NO_STORE", "NO_PUT", "NO_PRECEDE", "NO_SUCCEED"];

    pub(super) const OF_FENCE: Self =
        Self(Self::NO_STORE.0 | Self::NO_PUT.0 | Self::NO_PRECEDE.0 | Self::NO_SUCCEED.0);
    pub(super) const OF_POST: Self = Self(Self::NO_CHECK.0 | Self::NO_STORE.0 | Self::NO_PUT.0);

    /// Whether it has all of `other`.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    #[inline]
    pub(super) fn check(self, call: &'static str, allowed: Self) -> Result<()> {
        let foreign = Self(self.0 & !allowed.0);
        ensure!(foreign == Self::NONE, Assert, "{call} does not take the asserts {foreign:?}");
        Ok(())
    }
}

impl BitOr for Asserts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Debug for Asserts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 == 1);
        f.debug_set().entries(given.map(|(_, name)| fmt::from_fn(move |f| f.write_str(name)))).finish()
    }
}
