//! Hints: [`Info`] carries them as text, and typed builders make the ones that rmpi knows.

pub use rmpi_core::comm::CommHints;
pub use rmpi_core::info::{AccessStyle, FileHints, Info};

use crate::error::{AtCaller, On, Result};
use crate::topology::Communicator;

/// The hints of a communicator. Those given and those in use are kept apart.
pub trait CommunicatorInfo: Communicator {
    /// Adds hints, or replaces their values. Collective. Keys that rmpi does not know have no effect.
    ///
    /// # Errors
    /// On all ranks, and with nothing changed, if a known key has an invalid value on any of them, or a hint
    /// that must agree does not.
    #[track_caller]
    #[doc(alias = "MPI_Comm_set_info")]
    fn set_info(&self, info: &Info) -> Result<()> {
        self.as_core().set_info(info).wait().on(self.as_core()).at_caller()
    }

    /// The hints in use: MPI's with their defaults, and each given one that is honoured, as it was typed.
    #[doc(alias = "MPI_Comm_get_info")]
    fn info(&self) -> Info {
        self.as_core().info()
    }

    /// Every hint that was given, as it was typed, whether or not it is in use.
    fn requested_info(&self) -> Info {
        self.as_core().requested_info()
    }
}

impl<C: Communicator + ?Sized> CommunicatorInfo for C {}
