//! Starting, failing and finalizing.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, mem, thread};

use rmpi_safe::environment::processor_name;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rustix::process::{Signal, getpid, kill_process};

use crate::{assert_job, job, run_job, this_test};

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
fn sigquit_shows_what_the_ranks_of_one_node_wait_for_and_the_job_goes_on() {
    let program = || {
        rmpi_safe::launch(1, |world| {
            if world.rank() == 0 {
                io::stdin().read_line(&mut String::new()).unwrap();
                return (2..4).for_each(|rank| world.send_to(rank, 7, &0u8).unwrap());
            }
            let (is_waiting, has_waited) = mpsc::channel::<()>();
            let asker = (world.rank() == 3).then(|| {
                thread::spawn(move || {
                    while has_waited.recv_timeout(Duration::from_millis(100))
                        == Err(RecvTimeoutError::Timeout)
                    {
                        kill_process(getpid(), Signal::QUIT).unwrap();
                    }
                })
            });
            if world.rank() > 1 {
                world.receive_from::<u8>(0, 7).unwrap();
            }
            drop(is_waiting);
            asker.into_iter().for_each(|asker| asker.join().unwrap());
        })
    };
    let mut job =
        job(4, program).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(job.stderr.take().unwrap()).lines().map(Result::unwrap);
    // The first row of a table, so the other node's ranks are in none.
    let row = "  ranks 2-3: a receive with tag 7 on MPI_COMM_WORLD waits for rank 0, at ";
    let mut follows_title = false;
    assert!(lines.any(|line| {
        mem::replace(&mut follows_title, line == "rmpi: what the ranks are doing:") && line.starts_with(row)
    }));
    job.stdin.take().unwrap().write_all(b"go\n").unwrap();
    lines.for_each(drop);
    assert!(job.wait().unwrap().success());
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
