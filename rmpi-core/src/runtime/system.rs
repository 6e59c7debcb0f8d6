//! Living with C libraries: rmpi on a communicator of the system MPI's, and such communicators for rmpi's.

pub use mpi;
use mpi::ffi;
use mpi::topology::{InterCommunicator, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, FromRaw, Group as _};

use super::{Threading, Universe};
use crate::collective::Collective;
use crate::comm::Comm;
use crate::error::Result;
use crate::group::Group;
use crate::job::{Member, System};
use crate::message::Engine;
use crate::{ensure, error};

/// The largest tag that every MPI accepts.
const MAX_TAG: u64 = 32767;

impl Universe {
    /// Starts rmpi with the ranks of `comm` as its world, in their order. Collective over `comm`.
    ///
    /// Finalizing leaves the system MPI running.
    ///
    /// # Errors
    /// `Other` if the system MPI is not running at `MPI_THREAD_MULTIPLE`, or this process has tried before. `Comm`
    /// for an intercommunicator.
    pub fn initialize_on(comm: &impl Communicator, threading: Threading) -> Result<Self> {
        ensure!(Engine::get().is_none(), Other, "rmpi has started already, so it cannot take another world");
        Self::initialize_as(threading, || Member::on(System::on(comm)?))
    }
}

/// A new communicator of the system MPI with the ranks of `comm`, in their order. Collective over `comm`.
///
/// # Errors
/// `UnsupportedOperation` if the system MPI has not started the job. `Comm` for an intercommunicator.
pub fn communicator(comm: &Comm) -> Result<SimpleCommunicator> {
    ensure!(!comm.is_inter(), Comm, "an intercommunicator needs an intercommunicator of the system MPI");
    Ok(of_group(meet(comm)?, comm.group(), tag_of(comm)))
}

/// Like [`communicator`], for an intercommunicator. Collective over both of its groups.
pub fn intercommunicator(comm: &Comm) -> Result<InterCommunicator> {
    ensure!(comm.is_inter(), Comm, "this communicator has only one group");
    let (world, tag) = (meet(comm)?, tag_of(comm));
    let (local, leader) = (of_group(world, comm.group(), tag), comm.targets().peer(0).0 as i32);
    #[expect(unsafe_code)]
    // SAFETY: both communicators are live, and errors end the job, so the call gives a new intercommunicator.
    Ok(unsafe {
        let mut between = ffi::RSMPI_COMM_NULL;
        ffi::MPI_Intercomm_create(local.as_raw(), 0, world.as_raw(), leader, tag, &mut between);
        InterCommunicator::from_raw(between)
    })
}

/// Waits for all ranks of `comm` here, as one that waits within the system MPI drives none of our operations.
fn meet(comm: &Comm) -> Result<&'static SimpleCommunicator> {
    let system = comm.engine().member().system().ok_or_else(|| {
        error!(UnsupportedOperation, "this job has no system MPI: start it with mpiexec or srun")
    })?;
    comm.engine().check_open()?;
    comm.team().run(Collective::Barrier)?;
    Ok(system.world())
}

/// Keeps apart the calls that threads make for different communicators at one time.
fn tag_of(comm: &Comm) -> i32 {
    (comm.id().0 % MAX_TAG) as i32
}

fn of_group(world: &SimpleCommunicator, group: &Group, tag: i32) -> SimpleCommunicator {
    let ranks: Vec<_> = group.peers().map(|peer| peer.0 as i32).collect();
    world.split_by_subgroup_with_tag(&world.group().include(&ranks), tag).expect("this rank is a member")
}
