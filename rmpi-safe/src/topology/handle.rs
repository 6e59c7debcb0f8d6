//! What every kind of communicator is made of. Users cannot name it, which seals the traits built on it.

use rmpi_core::attribute::Host;
use rmpi_core::comm::Comm;

use crate::error::OrPanic;

/// A communicator, and whether dropping this frees it.
pub struct CommunicatorHandle {
    comm: Comm,
    owned: bool,
}

impl CommunicatorHandle {
    /// The one handle that frees a new communicator.
    pub(crate) fn owned(comm: Comm) -> Self {
        Self { comm, owned: true }
    }

    /// A handle on a communicator that is predefined or has another owner.
    pub(crate) fn borrowed(comm: Comm) -> Self {
        Self { comm, owned: false }
    }

    #[inline]
    pub(crate) fn core(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for CommunicatorHandle {
    fn drop(&mut self) {
        if self.owned {
            let outcome = self.comm.delete_attributes();
            if !std::thread::panicking() {
                outcome.or_panic();
            }
        }
    }
}

/// Something that has a communicator inside.
pub trait AsHandle {
    /// That communicator.
    fn as_handle(&self) -> &CommunicatorHandle;
}
