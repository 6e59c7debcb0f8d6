//! Starting, failing and finalizing.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use rmpi_safe::environment::processor_name;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use crate::{assert_job, run_job, this_test};

#[rmpi_safe::test(ranks = [2, 3, 6])]
fn ranks_share_memory_with_those_of_their_host(world: SimpleCommunicator) -> Result<()> {
    let host = processor_name().unwrap().into_bytes();
    let hosts = world.all_gather_parts(host.clone())?;
    assert_ne!(hosts.first(), hosts.last(), "this test needs two nodes");
    let neighbors: Vec<Rank> = (0..world.size()).filter(|&rank| hosts[rank as usize] == host).collect();
    assert_eq!(world.split_shared(0).all_gather(world.rank())?, neighbors);
    Ok(())
}

#[test]
fn a_program_takes_the_size_that_mpiexec_gives() {
    for ranks in [1, 3] {
        let program = || rmpi_safe::launch(2, |world| println!("one of {}", world.size()));
        assert_job(run_job(ranks, program), 0, &format!("one of {ranks}"), ranks);
    }
}

#[test]
fn an_error_on_another_node_ends_the_job_with_its_message() {
    let program = || {
        let _ = rmpi_safe::launch(1, |world| {
            if world.rank() == 3 {
                return Err("the disk is on fire");
            }
            loop {
                thread::park();
            }
            #[expect(unreachable_code)]
            Ok(())
        });
    };
    assert_job(run_job(4, program), 1, "rmpi: rank 3 failed: \"the disk is on fire\"", 1);
}

#[test]
fn an_abort_sets_the_status_of_the_job() {
    let program = || {
        rmpi_safe::launch(1, |world| match world.rank() {
            1 => world.abort(7),
            _ => world.barrier(),
        })
    };
    assert_job(run_job(2, program), 7, "rmpi: rank 1 aborted the job with code 7", 1);
}

#[test]
fn a_subprocess_of_a_rank_is_a_job_of_its_own() {
    let program = || {
        let universe = rmpi_safe::initialize().unwrap();
        if env::var_os("IS_SUBPROCESS").is_some() {
            return println!("a subprocess among {}", universe.world().size());
        }
        let [executable, arguments @ ..] = this_test();
        assert!(
            Command::new(executable).args(arguments).env("IS_SUBPROCESS", "1").status().unwrap().success()
        );
    };
    assert_job(run_job(2, program), 0, "a subprocess among 1", 2);
}

#[test]
fn ranks_that_cannot_find_each_other_say_so() {
    let [executable, arguments @ ..] = this_test();
    if env::var_os("SLURM_STEP_NUM_TASKS").is_some() {
        rmpi_safe::launch(1, |_| unreachable!("it would take itself for the whole job"))
    }
    let output = Command::new(executable).args(arguments).env("SLURM_STEP_NUM_TASKS", "4").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_job(
        (output.status.code(), errors),
        1,
        "4 processes were started, but the system MPI finds only this",
        1,
    );
}

/// No message has passed between the two, whichever of them comes first.
#[rmpi_safe::test(ranks = 4)]
fn waiting_for_a_stranger_that_finalizes_is_an_error(world: SimpleCommunicator) {
    if matches!(world.rank(), 0 | 3) {
        thread::sleep(Duration::from_millis(100));
    }
    let outcome = match world.rank() {
        0 => world.receive_from::<u8>(2, 0).map(drop),
        1 => world.probe_from(3, 0).map(drop),
        _ => return,
    };
    assert_eq!(outcome.unwrap_err().class(), ErrorClass::ProcAborted);
}
