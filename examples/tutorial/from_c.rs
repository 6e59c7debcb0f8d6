//! The book's "On a cluster": rmpi within a program that has initialized MPI. Start it with `mpiexec`.

// ANCHOR: all
use rmpi_safe::prelude::*;
use rmpi_safe::system::{self, mpi, mpi::traits::Communicator as _};

fn main() -> Result<()> {
    let (host, _) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
    let universe = system::initialize_on(&host.world())?;
    assert_eq!(universe.world().all_reduce(1, Op::Sum)?, host.world().size());
    universe.finalize()
}
// ANCHOR_END: all
