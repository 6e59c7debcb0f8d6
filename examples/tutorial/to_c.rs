//! The book's "On a cluster": a communicator for a C library. Start it with `mpiexec`.

#![expect(unsafe_code)]

// ANCHOR: all
use rmpi_safe::prelude::*;
use rmpi_safe::system::{self, mpi::ffi, mpi::traits::AsRaw as _};

#[rmpi_safe::main]
fn main(world: SimpleCommunicator) -> Result<()> {
    let half = world.try_split(Color::with_value(world.rank() % 2), 0)?.unwrap();
    let theirs = system::communicator(&half)?;
    let mut rank = -1;
    // SAFETY: the handle is live. Any C function that takes an `MPI_Comm` is called like this.
    unsafe { ffi::MPI_Comm_rank(theirs.as_raw(), &mut rank) };
    assert_eq!(rank, half.rank());
    Ok(())
}
// ANCHOR_END: all
