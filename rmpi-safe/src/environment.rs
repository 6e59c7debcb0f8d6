//! Initializing and finalizing, and facts about the library, the machine and the job.

use std::ffi::{c_double, c_int};
use std::string::FromUtf8Error;
use std::sync::{Mutex, PoisonError};

pub use rmpi_core::runtime::environment::{hardware_info, info};
use rmpi_core::runtime::{self, environment};
pub use rmpi_core::runtime::{Threading, is_finalized, is_initialized, is_main_thread};

use crate::error::{AtCaller, OrPanic, Result};
use crate::topology::SimpleCommunicator;

/// This process's use of MPI, from [`initialize`] until the value is dropped.
///
/// Dropping it finalizes, which is collective over the world and waits for every rank. If it is dropped by a
/// panic it ends the whole job instead.
#[derive(Debug)]
pub struct Universe(Option<runtime::Universe>);

impl Universe {
    pub(crate) fn new(threading: Threading) -> Result<Self> {
        runtime::Universe::initialize(threading).map(Self::holding)
    }

    pub(crate) fn holding(universe: runtime::Universe) -> Self {
        Self(Some(universe))
    }

    /// The communicator of all ranks.
    #[doc(alias = "MPI_COMM_WORLD")]
    pub fn world(&self) -> SimpleCommunicator {
        SimpleCommunicator::world()
    }

    /// How many ranks could usefully run: the number of cores that the job may use, or of ranks if that is more.
    #[doc(alias = "MPI_UNIVERSE_SIZE")]
    pub fn size(&self) -> Option<usize> {
        environment::universe_size()
    }

    /// The place of this rank's program in `rmpirun A : B`, counting from 0.
    #[doc(alias = "MPI_APPNUM")]
    pub fn appnum(&self) -> Option<isize> {
        environment::app_number().map(usize::cast_signed)
    }

    /// Lets go of the [`parent`](crate::traits::Communicator::parent), which is `None` from then on. It is local.
    pub fn disconnect_parent(&mut self) {
        rmpi_core::dynamic::forget_parent();
    }

    /// Finalizes as dropping does, but returns an error where that panics. Collective over the world.
    ///
    /// # Errors
    /// The first that an attribute's delete callback returns. MPI is finalized all the same.
    #[track_caller]
    #[doc(alias = "MPI_Finalize")]
    pub fn finalize(mut self) -> Result<()> {
        let Some(universe) = self.0.take() else { return Ok(()) };
        universe.finalize().at_caller()
    }
}

impl Drop for Universe {
    fn drop(&mut self) {
        match self.0.take() {
            // Finalizing would wait for ranks that may be waiting for this one.
            Some(_) if std::thread::panicking() => runtime::abort(101),
            Some(universe) => universe.finalize().or_panic(),
            None => {}
        }
    }
}

/// [`initialize_with_threading`] at the level [`Threading::Single`].
///
/// ```
/// use rmpi_safe::traits::*;
///
/// let universe = rmpi_safe::initialize().unwrap();
/// let world = universe.world();
/// println!("rank {} of {}", world.rank(), world.size());
/// ```
#[track_caller]
#[doc(alias = "MPI_Init")]
pub fn initialize() -> Option<Universe> {
    initialize_with_threading(Threading::Single).map(|(universe, _)| universe)
}

/// Joins the job that a launcher started this process for or, without a launcher, makes a job of one rank.
///
/// Gives `None` if the process has initialized before. rmpi is always thread-safe, so the level that comes
/// back is the one asked for.
///
/// # Panics
/// If the job cannot be joined, as when `mpiexec` started a process that lacks the feature `system-mpi`.
#[track_caller]
#[doc(alias = "MPI_Init_thread")]
pub fn initialize_with_threading(threading: Threading) -> Option<(Universe, Threading)> {
    // A thread that loses the race must find MPI ready when it gets `None`.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    if is_initialized() {
        return None;
    }
    Some((Universe::new(threading).or_panic(), threading))
}

/// The level that this process initialized with.
///
/// # Panics
/// If it has not.
#[track_caller]
#[doc(alias = "MPI_Query_thread")]
pub fn threading_support() -> Threading {
    runtime::threading().or_panic()
}

/// The version and subversion of the MPI standard whose rules rmpi follows.
#[doc(alias = "MPI_Get_version")]
pub fn version() -> (c_int, c_int) {
    (5, 0)
}

/// The library's name and version. It never fails.
#[doc(alias = "MPI_Get_library_version")]
pub fn library_version() -> Result<String, FromUtf8Error> {
    Ok(concat!("rmpi ", env!("CARGO_PKG_VERSION")).to_owned())
}

/// The name of the machine that this rank runs on.
///
/// # Errors
/// If the name is not UTF-8.
#[doc(alias = "MPI_Get_processor_name")]
pub fn processor_name() -> Result<String, FromUtf8Error> {
    String::from_utf8(environment::host_name())
}

/// Seconds since some moment in the past, which is the same for all ranks of a machine.
#[inline]
#[doc(alias = "MPI_Wtime")]
pub fn time() -> c_double {
    environment::time().as_secs_f64()
}

/// The step of [`time`], in seconds.
#[doc(alias = "MPI_Wtick")]
pub fn time_resolution() -> c_double {
    environment::time_resolution().as_secs_f64()
}
