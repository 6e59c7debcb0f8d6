//! What every kind of communicator is made of. Users cannot name it, which seals the traits built on it.
//!
//! Invariant:
//! - **Address**: a communicator's raw handle is the address of the core's communicator, and a group's is
//!   that of the core's group. Each stays where it is for as long as its owner lives.
#![expect(unsafe_code)]

use std::fmt;

use rmpi_core::attribute::Host;
use rmpi_core::comm::Comm;
use rmpi_core::ensure;

use super::{
    AnyProcess, CartesianCommunicator, DistributedGraphCommunicator, GraphCommunicator, Group,
    InterCommunicator, Process, SimpleCommunicator, SystemGroup, UserGroup,
};
use crate::attribute::Pins;
use crate::error::{AtCaller, On, OrPanic, Result};
use crate::ffi::{MPI_Comm, MPI_Group};
use crate::raw::{AsRaw, FromRaw};

/// A communicator, and whether dropping this frees it.
pub struct CommunicatorHandle {
    comm: Comm,
    owned: bool,
    pins: Pins,
}

impl CommunicatorHandle {
    /// The one handle that frees a new communicator.
    #[inline]
    pub(crate) fn owning(comm: Comm) -> Self {
        Self { comm, owned: true, pins: Pins::default() }
    }

    /// A handle on a communicator that is predefined or has another owner.
    pub(crate) fn borrowed(comm: Comm) -> Self {
        Self { comm, owned: false, pins: Pins::default() }
    }

    #[inline]
    pub(crate) fn as_core(&self) -> &Comm {
        &self.comm
    }

    pub(crate) fn pins(&self) -> &Pins {
        &self.pins
    }

    pub(super) fn free(&mut self) -> Result<()> {
        ensure!(self.owned, Comm, "this handle does not own {:?}, so it cannot free it", self.comm);
        self.release()
    }

    #[track_caller]
    fn disconnect(&mut self) -> Result<()> {
        (self.owned, self.pins) = (false, Pins::default());
        rmpi_core::dynamic::disconnect(&self.comm).wait()
    }

    #[inline]
    fn release(&mut self) -> Result<()> {
        // Without its pins, each value is dropped in its turn.
        (self.owned, self.pins) = (false, Pins::default());
        self.comm.delete_attributes()
    }
}

impl Drop for CommunicatorHandle {
    fn drop(&mut self) {
        if self.owned {
            let outcome = self.release();
            if outcome.is_err() && !std::thread::panicking() {
                outcome.on(&self.comm).or_panic();
            }
        }
    }
}

impl fmt::Debug for CommunicatorHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.comm.fmt(f)
    }
}

/// Something that has a communicator inside.
pub trait AsHandle: AsRaw<Raw = MPI_Comm> {
    /// That communicator.
    fn as_handle(&self) -> &CommunicatorHandle;

    /// Lets go of the attributes that the handle has lent, unless `self` only borrows the handle.
    fn unpin(&mut self) {}
}

/// Something that has a group inside.
pub trait AsGroup: AsRaw<Raw = MPI_Group> {
    /// That group.
    fn as_group(&self) -> &rmpi_core::group::Group;
}

macro_rules! as_raw {
    ($raw:ident, |$this:ident| $address:expr, $($kind:ty),+) => {$(
        // SAFETY: the object lives at least as long as `self` or what it borrows (Address).
        unsafe impl AsRaw for $kind {
            type Raw = $raw;

            fn as_raw(&self) -> $raw {
                let $this = self;
                $raw($address.expose_provenance())
            }
        }
    )+};
}

as_raw!(MPI_Group, |group| std::ptr::from_ref(group.as_core()), SystemGroup, UserGroup);
as_raw!(MPI_Comm, |process| process.as_handle().comm.as_ptr(), Process<'_>, AnyProcess<'_>);

/// Makes each of these structs, whose one field is a [`CommunicatorHandle`], a kind of communicator.
macro_rules! communicators {
    ($($kind:ident if $is_kind:expr),+) => {$(
        as_raw!(MPI_Comm, |comm| comm.0.comm.as_ptr(), $kind);

        impl AsHandle for $kind {
            #[inline]
            fn as_handle(&self) -> &CommunicatorHandle {
                &self.0
            }

            fn unpin(&mut self) {
                self.0.pins = Pins::default();
            }
        }

        impl super::Communicator for $kind {}

        impl super::AsCommunicator for $kind {
            type Out = Self;

            #[inline]
            fn as_communicator(&self) -> &Self {
                self
            }
        }

        impl $kind {
            /// Frees the communicator as dropping does, but returns an error where that panics. It is local.
            ///
            /// # Errors
            /// If it is predefined; or the first that an attribute's delete callback returns, in which case it
            /// is freed all the same.
            #[track_caller]
            #[doc(alias = "MPI_Comm_free")]
            pub fn free(mut self) -> Result<()> {
                self.0.free().on(&self.0.comm).at_caller()
            }

            /// Frees the communicator once all its messages have left, after which it [connects](crate::processes) no
            /// jobs. Collective.
            ///
            /// # Errors
            /// As for [`free`](Self::free).
            #[track_caller]
            #[doc(alias = "MPI_Comm_disconnect")]
            pub fn disconnect(mut self) -> Result<()> {
                self.0.disconnect().on(&self.0.comm).at_caller()
            }

            /// The communicator with the handle `raw`, if it is of this kind. Dropping the result deletes the
            /// communicator's attributes.
            ///
            /// # Safety
            /// `raw` is the handle of a communicator that is alive.
            pub unsafe fn try_from_raw(raw: MPI_Comm) -> Option<Self> {
                // SAFETY: the caller's promise (Address).
                let comm = unsafe { Comm::from_ptr(std::ptr::with_exposed_provenance(raw.0)) };
                let is_kind: fn(&Comm) -> bool = $is_kind;
                is_kind(&comm).then(|| Self(CommunicatorHandle::owning(comm)))
            }
        }

        impl FromRaw for $kind {
            #[track_caller]
            unsafe fn from_raw(handle: MPI_Comm) -> Self {
                // SAFETY: the caller's promise.
                unsafe { Self::try_from_raw(handle) }.expect(concat!("not the handle of a ", stringify!($kind)))
            }
        }
    )+};
}

communicators!(
    SimpleCommunicator if |_| true,
    InterCommunicator if Comm::is_inter,
    CartesianCommunicator if |comm| comm.cartesian().is_ok(),
    GraphCommunicator if |comm| comm.graph().is_ok(),
    DistributedGraphCommunicator if |comm| comm.distributed_graph().is_ok()
);
