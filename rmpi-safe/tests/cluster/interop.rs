//! Living with C libraries.
#![expect(unsafe_code)]

use std::thread;

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::system::mpi::traits::{AsRaw as _, Communicator as _};
use rmpi_safe::system::mpi::{Threading, ffi};
use rmpi_safe::system::{self, mpi};

use crate::{assert_job, run_job};

/// What a C library does with a handle: gathers a number from each of the `count` ranks that it talks to.
fn gather_in_c(comm: ffi::MPI_Comm, own: i32, count: Rank) -> Vec<i32> {
    let mut all = vec![-1; count as usize];
    // SAFETY: the caller's communicator is live, and the buffers have the lengths that the call needs.
    unsafe {
        let int = ffi::RSMPI_INT32_T;
        assert_eq!(
            ffi::MPI_Allgather((&raw const own).cast(), 1, int, all.as_mut_ptr().cast(), 1, int, comm),
            0
        );
    }
    all
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn c_sees_the_ranks_of_any_communicator_in_their_order(world: SimpleCommunicator) -> Result<()> {
    let backwards = world.try_split(Color::with_value(world.rank() % 2), -world.rank())?.unwrap();
    for comm in [&world, &backwards, &SimpleCommunicator::self_comm()] {
        let theirs = system::communicator(comm)?;
        assert_eq!(gather_in_c(theirs.as_raw(), world.rank(), comm.size()), comm.all_gather(world.rank())?);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 5)]
fn c_sees_both_groups_of_an_intercommunicator(world: SimpleCommunicator) -> Result<()> {
    let side = world.rank() % 2;
    let half = world.try_split(Color::with_value(side), 0)?.unwrap();
    let between = half.create_intercommunicator(0, Some(world.process_at_rank(1 - side)), 0)?;
    assert_eq!(system::communicator(&between).err().map(|error| error.class()), Some(ErrorClass::Comm));
    let theirs = system::intercommunicator(&between)?;
    let others = gather_in_c(theirs.as_raw(), world.rank(), between.remote_size());
    assert_eq!(others, if side == 0 { vec![1, 3] } else { vec![0, 2, 4] });
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn c_and_rmpi_communicate_at_the_same_time(world: SimpleCommunicator) -> Result<()> {
    let theirs = system::communicator(&world)?;
    thread::scope(|scope| {
        let ours = scope.spawn(|| {
            (0..100).try_for_each(|_| world.all_gather(world.rank()).map(|all| assert_eq!(all, [0, 1])))
        });
        (0..100).for_each(|round| assert_eq!(gather_in_c(theirs.as_raw(), round, 2), [round; 2]));
        ours.join().unwrap()
    })
}

#[test]
fn rmpi_runs_on_a_part_of_a_programs_ranks_and_leaves_mpi_running() {
    let program = || {
        let (host, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let rank = host.world().rank();
        let color = mpi::topology::Color::with_value((rank == 1).into());
        let part = host.world().split_by_color_with_key(color, -rank).unwrap();
        if rank != 1 {
            let universe = system::initialize_on(&part).unwrap();
            drop(part);
            assert_eq!(universe.world().all_gather(rank).unwrap(), [3, 2, 0]);
            assert_eq!(
                gather_in_c(system::communicator(&universe.world()).unwrap().as_raw(), rank, 3),
                [3, 2, 0]
            );
        }
        println!("afterwards {:?}", gather_in_c(host.world().as_raw(), rank, 4));
    };
    assert_job(run_job(4, program), 0, "afterwards [0, 1, 2, 3]", 4);
}

#[test]
fn a_lower_thread_level_is_refused() {
    let program = || {
        let (host, level) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        assert_eq!(level, Threading::Funneled);
        println!("{}", system::initialize_on(&host.world()).unwrap_err());
    };
    assert_job(run_job(2, program), 0, "MPI_THREAD_MULTIPLE, but that runs at Funneled", 2);
}

#[test]
fn finalizing_the_system_mpi_first_ends_the_job() {
    let program = || {
        let (host, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let universe = system::initialize_on(&host.world()).unwrap();
        if universe.world().rank() == 1 {
            drop(host);
        }
        universe.world().barrier();
    };
    assert_job(run_job(2, program), 1, "finalize rmpi first", 1);
}

#[test]
fn a_job_without_the_system_mpi_has_no_communicator_for_c() {
    let universe = rmpi_safe::initialize().unwrap();
    let error = system::communicator(&universe.world()).err().unwrap();
    assert_eq!(error.class(), ErrorClass::UnsupportedOperation);
}

#[test]
fn a_session_may_be_rmpis_last_user_in_a_program_that_finalizes_the_system_mpi() {
    let program = || {
        let (host, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let session = Session::new().unwrap();
        println!("{}", system::initialize_on(&host.world()).unwrap_err());
        drop(session);
    };
    assert_job(run_job(2, program), 0, "rmpi has started already", 2);
}
