//! An operator bound to a datatype.

use super::kernel::Kernel;
use super::user::UserReducer;

/// Reduces packed bytes of one datatype, at any alignment. [`Operator::bind`](super::Operator::bind) makes it.
///
/// Every method panics unless its slices have one length, a multiple of [`granule`](Self::granule).
#[derive(Clone)]
pub(crate) struct Reducer(Kind);

#[derive(Clone)]
enum Kind {
    Predefined(Kernel),
    User(UserReducer),
}

impl Reducer {
    /// The bytes at whose multiples data may be split. It is never zero.
    #[inline]
    pub(crate) fn granule(&self) -> usize {
        match &self.0 {
            Kind::Predefined(kernel) => kernel.granule,
            Kind::User(user) => user.granule(),
        }
    }

    /// Sets `right = left op right`.
    #[inline]
    #[track_caller]
    pub(crate) fn fold(&self, left: &[u8], right: &mut [u8]) {
        self.check(left.len(), right.len());
        match &self.0 {
            Kind::Predefined(kernel) => kernel.fold(left, right),
            Kind::User(user) => user.fold(left, right),
        }
    }

    /// Sets `left = left op right`.
    #[inline]
    #[track_caller]
    pub(crate) fn fold_left(&self, left: &mut [u8], right: &[u8]) {
        self.check(left.len(), right.len());
        match &self.0 {
            Kind::Predefined(kernel) => kernel.fold_left(left, right),
            Kind::User(user) => user.fold_left(left, right),
        }
    }

    /// Sets `out = left op right`.
    #[inline]
    #[track_caller]
    pub(crate) fn combine(&self, left: &[u8], right: &[u8], out: &mut [u8]) {
        self.check(left.len(), right.len());
        self.check(left.len(), out.len());
        match &self.0 {
            Kind::Predefined(kernel) => kernel.combine(left, right, out),
            Kind::User(user) => {
                out.copy_from_slice(right);
                user.fold(left, out);
            }
        }
    }

    #[inline]
    #[track_caller]
    fn check(&self, len: usize, other: usize) {
        let granule = self.granule();
        // Most granules are powers of two, and a division would outlast a short reduction.
        let whole =
            if granule.is_power_of_two() { len & (granule - 1) == 0 } else { len.is_multiple_of(granule) };
        assert!(len == other && whole, "cannot reduce {len} and {other} bytes in units of {granule}");
    }
}

impl From<Kernel> for Reducer {
    #[inline]
    fn from(kernel: Kernel) -> Self {
        Self(Kind::Predefined(kernel))
    }
}

impl From<UserReducer> for Reducer {
    fn from(user: UserReducer) -> Self {
        Self(Kind::User(user))
    }
}

impl std::fmt::Debug for Reducer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reducer").field("granule", &self.granule()).finish_non_exhaustive()
    }
}
