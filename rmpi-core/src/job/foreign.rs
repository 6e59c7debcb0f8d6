//! How a process learns that another MPI's launcher, such as `mpiexec` or `srun`, has started it.

use std::env;

use crate::ensure;
use crate::error::Result;

/// Where launchers put the number of processes that they started. Slurm's comes last, as it may run another's daemons.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", SLURM_SIZE];
const SLURM_SIZE: &str = "SLURM_STEP_NUM_TASKS";

/// One of these is set wherever a system MPI can find its job.
const RANKS: [&str; 2] = ["PMIX_RANK", "PMI_RANK"];

/// With those, these tell one rank of one job from all others.
const JOBS: [&str; 3] = ["PMIX_NAMESPACE", "PMI_FD", "SLURM_STEP_ID"];

/// Holds the [`identity`] of the rank that has joined, for its subprocesses to find.
pub(super) const TAKEN: &str = "RMPI_TAKEN";

/// What the launcher's variables say about this process.
pub(super) fn identity() -> String {
    let names = SIZES.iter().chain(&RANKS).chain(&JOBS);
    names.map(|name| env::var(name).unwrap_or_default()).collect::<Vec<_>>().join(",")
}

/// How many processes the launcher says that it started, and in which variable.
pub(super) fn announced_size() -> Option<(usize, &'static str)> {
    SIZES.into_iter().find_map(|name| Some((env::var(name).ok()?.parse().ok()?, name)))
}

/// Whether this process is to join its job through the system MPI.
///
/// Without one that is an error if there are several, as each would take itself for the whole job.
pub(super) fn is_rank() -> Result<bool> {
    let (size, name) = announced_size().unwrap_or((1, SLURM_SIZE));
    if cfg!(feature = "system-mpi") {
        // An interactive shell is a step of one task to Slurm.
        let is_launched = size > 1 || RANKS.iter().any(|name| env::var_os(name).is_some());
        return Ok(is_launched && env::var(TAKEN) != Ok(identity()));
    }
    ensure!(
        size <= 1,
        Spawn,
        "another launcher (mpiexec or srun) started this program as one of {size} processes, says {name}: \
         that needs the feature `system-mpi`; on one machine, start it with rmpirun"
    );
    Ok(false)
}
