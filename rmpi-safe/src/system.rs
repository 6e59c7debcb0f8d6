//! Living with C libraries that use the system MPI, such as parallel HDF5 and PETSc. It needs the feature `system-mpi`.
//!
//! The system MPI must run at the thread level `MPI_THREAD_MULTIPLE`, because rmpi calls it from a thread of its own
//! while a library may be inside it. rmpi asks for that level when it initializes the system MPI, and checks it always.

use rmpi_core::runtime::{self, system};
/// The `mpi` crate that rmpi runs on.
pub use system::mpi;

use crate::environment::{Threading, Universe};
use crate::error::{AtCaller, Result};
use crate::topology::{Communicator, InterCommunicator};

/// Starts rmpi inside a program that has initialized the system MPI. Collective over `comm`.
///
/// The ranks of `comm`, in their order, become rmpi's world, and other ranks take no part. rmpi works on a duplicate,
/// so the program may use or free `comm` as it likes. Finalize rmpi first, which leaves the system MPI running;
/// finalizing that first ends the job with an error.
///
/// ```no_run
/// use rmpi_safe::prelude::*;
/// use rmpi_safe::system::{self, mpi};
///
/// let (host, _) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
/// let universe = system::initialize_on(&host.world())?;
/// let total = universe.world().all_reduce(1, SystemOperation::sum())?;
/// universe.finalize()?;
/// # Ok::<(), rmpi_safe::error::Error>(())
/// ```
///
/// # Errors
/// `Other` if the system MPI is not running at `MPI_THREAD_MULTIPLE`, or this process has initialized rmpi before.
/// `Comm` for an intercommunicator.
#[track_caller]
pub fn initialize_on(comm: &impl mpi::traits::Communicator) -> Result<Universe> {
    runtime::Universe::initialize_on(comm, Threading::Multiple).map(Universe::holding).at_caller()
}

/// A new communicator of the system MPI with the ranks of `comm`, in their order. Collective over `comm`.
///
/// It has no topology or attributes. `as_raw` gives its `MPI_Comm`. Drop it before MPI is finalized.
///
/// # Errors
/// `UnsupportedOperation` unless the system MPI runs the job, as under `mpiexec` or `srun`. `Comm` for an
/// intercommunicator, which takes [`intercommunicator`].
#[track_caller]
pub fn communicator(comm: &impl Communicator) -> Result<mpi::topology::SimpleCommunicator> {
    system::communicator(comm.as_core()).at_caller()
}

/// Like [`communicator`], for an intercommunicator. Collective over both of its groups, and so is dropping the result.
#[track_caller]
pub fn intercommunicator(comm: &InterCommunicator) -> Result<mpi::topology::InterCommunicator> {
    system::intercommunicator(comm.as_core()).at_caller()
}
