//! The traits of datatypes, and borrowed handles.
//!
//! Invariant *handle*: an `MPI_Datatype` that `AsRaw` returns points to a layout that lives as `AsRaw` demands.
#![expect(unsafe_code)]

use std::ops::Deref;

use super::{Layout, OwnedDatatype, UncommittedUserDatatype, UserDatatype};
use crate::error::OrPanic;
use crate::ffi::MPI_Datatype;
use crate::raw::{AsRaw, FromRaw, MatchesRaw};

/// A datatype that can describe a message.
pub trait Datatype: UncommittedDatatype {}

/// A datatype from which others can be constructed.
pub trait UncommittedDatatype: AsRaw<Raw = MPI_Datatype> {
    /// What [`dup`](Self::dup) returns.
    type DuplicatedDatatype: FromRaw<Raw = MPI_Datatype>;

    /// The same type map under a new identity.
    ///
    /// # Panics
    /// If an attribute's copy callback fails.
    #[doc(alias = "MPI_Type_dup")]
    #[track_caller]
    fn dup(&self) -> Self::DuplicatedDatatype {
        // SAFETY: the duplicate is never freed, since nothing says that a foreign type would keep it alive.
        unsafe { FromRaw::from_raw(MPI_Datatype(layout_of(self).duplicate().or_panic().leak())) }
    }
}

impl<D: Datatype> Datatype for &D {}

impl<D: UncommittedDatatype> UncommittedDatatype for &D {
    type DuplicatedDatatype = D::DuplicatedDatatype;

    fn dup(&self) -> D::DuplicatedDatatype {
        D::dup(self)
    }
}

/// The layout behind any datatype.
#[inline]
pub(crate) fn layout_of<D: UncommittedDatatype + ?Sized>(datatype: &D) -> &Layout {
    // SAFETY: *handle*.
    unsafe { &*datatype.as_raw().0 }
}

/// A borrowed datatype. It derefs to the [`Layout`], which has the queries and the constructors.
#[derive(Clone, Copy, Debug)]
pub struct DatatypeRef<'a>(pub(super) &'a Layout);

/// A borrowed datatype that may not have been committed.
#[derive(Clone, Copy, Debug)]
pub struct UncommittedDatatypeRef<'a>(pub(super) &'a Layout);

/// A datatype that lives as long as the process.
pub type SystemDatatype = DatatypeRef<'static>;

/// The datatype of a `#[repr(C)]` struct of a value and an index, if `Op::MinLoc` and `Op::MaxLoc` are defined on that.
///
/// In typed code a tuple or a struct that derives `Equivalence` does the same.
#[doc(alias = "MPI_Type_get_value_index")]
pub fn value_index(value: impl Datatype, index: impl Datatype) -> Option<SystemDatatype> {
    rmpi_core::op::value_index(layout_of(&value), layout_of(&index)).map(DatatypeRef)
}

/// Implements the traits of a type that derefs to a layout, and keeps it alive.
macro_rules! handles {
    ($($handle:ty, duplicated as $duplicate:ty, from |$layout:ident| $make:expr;)*) => {$(
        // SAFETY: the value owns or borrows the layout.
        unsafe impl AsRaw for $handle {
            type Raw = MPI_Datatype;

            #[inline]
            fn as_raw(&self) -> MPI_Datatype {
                MPI_Datatype(&**self)
            }
        }

        // SAFETY: the layout is never replaced.
        unsafe impl MatchesRaw for $handle {}

        impl FromRaw for $handle {
            #[inline]
            unsafe fn from_raw(handle: MPI_Datatype) -> Self {
                // SAFETY: the caller vouches for the handle.
                let $layout = unsafe { &*handle.0 };
                $make
            }
        }

        impl UncommittedDatatype for $handle {
            type DuplicatedDatatype = $duplicate;

            fn dup(&self) -> $duplicate {
                self.duplicate().or_panic().into()
            }
        }
    )*};
}

handles! {
    DatatypeRef<'_>, duplicated as UserDatatype, from |layout| Self(layout);
    UncommittedDatatypeRef<'_>, duplicated as UncommittedUserDatatype, from |layout| Self(layout);
    UserDatatype, duplicated as UserDatatype, from |layout| layout.retain().into();
    UncommittedUserDatatype, duplicated as UncommittedUserDatatype, from |layout| layout.retain().into();
    OwnedDatatype, duplicated as OwnedDatatype, from |layout| layout.retain();
}

impl Datatype for DatatypeRef<'_> {}
impl Datatype for UserDatatype {}
impl Datatype for OwnedDatatype {}

impl Deref for DatatypeRef<'_> {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        self.0
    }
}

impl Deref for UncommittedDatatypeRef<'_> {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        self.0
    }
}

impl<'a> From<&'a Layout> for DatatypeRef<'a> {
    #[inline]
    fn from(layout: &'a Layout) -> Self {
        Self(layout)
    }
}

impl<'a> From<&'a UserDatatype> for DatatypeRef<'a> {
    fn from(datatype: &'a UserDatatype) -> Self {
        Self(datatype)
    }
}

impl<'a> From<DatatypeRef<'a>> for UncommittedDatatypeRef<'a> {
    fn from(datatype: DatatypeRef<'a>) -> Self {
        Self(datatype.0)
    }
}

impl<'a> From<&'a UserDatatype> for UncommittedDatatypeRef<'a> {
    fn from(datatype: &'a UserDatatype) -> Self {
        Self(datatype)
    }
}

impl<'a> From<&'a UncommittedUserDatatype> for UncommittedDatatypeRef<'a> {
    fn from(datatype: &'a UncommittedUserDatatype) -> Self {
        Self(datatype)
    }
}
