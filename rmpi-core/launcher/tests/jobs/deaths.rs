//! The first death ends the job, is reported once and sets the status.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};
use std::thread;
use std::time::Duration;

use rmpi_safe::prelude::*;
use rustix::pty::{self, OpenptFlags};

use crate::subject::{Ended, alone, end, linger, marker, program, rmpirun, run, start};

/// Rank 1 of 3 runs `die` while the others linger.
fn with_rank_1(die: fn(&SimpleCommunicator) -> Result<(), &'static str>) -> Ended {
    let program = program(|| {
        let outcome = rmpi_safe::launch(1, |world| {
            if world.rank() != 1 {
                linger();
            }
            die(&world)
        });
        outcome.unwrap();
    });
    run(rmpirun(&["-n", "3"]).args(program))
}

fn signal(name: &str, process: u32) {
    let script = ["-c", r#"kill -s "$0" "$1""#, name, &process.to_string()];
    assert!(Command::new("sh").args(script).status().unwrap().success());
}

#[test]
fn a_panic() {
    let job = with_rank_1(|_| panic!("out of cheese"));
    job.assert_failed(101, "rank 1 panicked");
    assert_eq!(job.stderr.matches("out of cheese").count(), 1);
}

#[test]
fn an_error() {
    with_rank_1(|_| Err("no input")).assert_failed(1, r#"rank 1 failed: "no input""#);
}

#[test]
fn an_abort() {
    with_rank_1(|world| world.abort(42)).assert_failed(42, "rank 1 aborted the job with code 42");
}

#[test]
fn an_abort_whose_code_would_read_as_success() {
    with_rank_1(|world| world.abort(256)).assert_failed(1, "rank 1 aborted the job with code 256");
}

#[test]
fn a_signal() {
    with_rank_1(|_| process::abort()).assert_failed(134, "rank 1 was killed by SIGABRT");
}

#[test]
fn a_rank_that_is_killed_while_the_others_wait_for_it() {
    let program = program(|| {
        rmpi_safe::launch(1, |world| {
            (0..50).for_each(|_| world.barrier());
            if world.rank() == 2 {
                signal("KILL", process::id());
                linger();
            }
            world.barrier();
        });
    });
    run(rmpirun(&["-n", "4"]).args(program)).assert_failed(137, "rank 2 was killed by SIGKILL");
}

#[test]
fn a_rank_that_holds_a_lock_for_which_the_others_wait() {
    let program = program(|| {
        rmpi_safe::launch(1, |world| {
            let window = Window::<u8>::allocate(&world, 1).unwrap();
            let lock = || window.lock(0, LockKind::Exclusive).unwrap();
            let held = (world.rank() == 1).then(lock);
            world.barrier();
            let _epoch = held.unwrap_or_else(lock);
            thread::sleep(Duration::from_millis(20));
            signal("KILL", process::id());
            linger();
        });
    });
    run(rmpirun(&["-n", "3"]).args(program)).assert_failed(137, "rank 1 was killed by SIGKILL");
}

#[test]
fn a_rank_in_the_middle_of_an_accumulate() {
    let program = program(|| {
        rmpi_safe::launch(1, |world| -> Result<()> {
            let (window, ones) = (Window::<u8>::allocate(&world, 16 << 10)?, [1; 16 << 10]);
            let epoch = window.lock_all()?;
            if world.rank() == 1 {
                thread::spawn(|| signal("KILL", process::id()));
            }
            // Nearly all of the time goes by under the one lock that covers these bytes.
            loop {
                epoch.accumulate(0, 0, &ones, Op::Sum)?;
            }
        })
        .unwrap();
    });
    run(rmpirun(&["-n", "3"]).args(program)).assert_failed(137, "rank 1 was killed by SIGKILL");
}

#[test]
fn an_exit() {
    with_rank_1(|_| process::exit(7)).assert_failed(7, "rank 1 exited with status 7");
}

#[test]
fn an_exit_without_finalizing() {
    with_rank_1(|_| process::exit(0)).assert_failed(1, "rank 1 exited without finalizing");
}

#[test]
fn a_panic_that_drops_the_universe() {
    let program = program(|| {
        let universe = rmpi_safe::initialize().unwrap();
        assert_eq!(universe.world().rank(), 0);
        linger();
    });
    run(rmpirun(&["-n", "2"]).args(program)).assert_failed(101, "rank 1 panicked");
}

#[test]
fn an_error_on_every_rank_is_reported_once() {
    let program = program(|| rmpi_safe::launch(1, |_| Err::<(), _>("everywhere")).unwrap());
    let job = run(rmpirun(&["-n", "8"]).args(program));
    assert_eq!((job.status.code(), job.stderr.lines().count()), (Some(1), 1), "{}", job.stderr);
    assert!(job.stderr.ends_with(" failed: \"everywhere\"\n"));
}

#[test]
fn a_status_after_finalizing_lets_the_others_finish() {
    let program = program(|| {
        if rmpi_safe::initialize().map(|universe| universe.world().rank()) == Some(1) {
            process::exit(3);
        }
        thread::sleep(Duration::from_millis(50));
        println!("results");
    });
    let job = run(rmpirun(&["-n", "2"]).args(program));
    job.assert_failed(3, "rank 1 exited with status 3");
    assert!(job.stdout.contains("results"));
}

#[test]
fn a_rank_that_never_joins() {
    let program = program(|| rmpi_safe::launch(1, |_| linger()));
    let message = "rank 0 exited without joining the job";
    run(rmpirun(&["true", ":"]).args(&program)).assert_failed(1, message);
    run(rmpirun(&["sleep", "0.1", ":"]).args(&program)).assert_failed(1, message);
}

#[test]
fn a_wrapper_cannot_hide_an_abort() {
    let program =
        program(|| rmpi_safe::launch(1, |world| if world.rank() == 1 { world.abort(5) } else { linger() }));
    let job = run(rmpirun(&["-n", "2", "sh", "-c", r#""$@"; exec sleep 600"#, "sh"]).args(program));
    job.assert_failed(5, "rank 1 aborted the job with code 5");
}

#[test]
fn a_time_limit() {
    let program = program(|| rmpi_safe::launch(1, |_| linger()));
    let job = run(rmpirun(&["-n", "2", "--timeout", "0.05"]).args(program));
    job.assert_failed(124, "the job was ended after its time limit of 50ms");
}

#[test]
fn a_killed_launcher_takes_its_ranks_along_even_behind_two_shells() {
    let program = program(|| rmpi_safe::launch(1, |_| linger()));
    let shell = ["sh", "-c", r#""$@"; true"#, "sh"];
    let mut job = start(rmpirun(&[]).args(&program).arg(":").args(shell).args(shell).args(&program), 2);
    job.kill().unwrap();
    assert_eq!(end(job).status.signal(), Some(9));
}

#[test]
fn sigterm_ends_the_ranks_and_then_the_launcher() {
    let program = program(|| rmpi_safe::launch(1, |_| linger()));
    let job = start(rmpirun(&["-n", "3"]).args(program), 3);
    signal("TERM", job.id());
    let job = end(job);
    assert_eq!((job.status.signal(), &*job.stderr), (Some(15), "rmpi: the job was ended by SIGTERM\n"));
}

#[test]
fn ctrl_c_at_a_terminal_ends_the_ranks_and_then_the_launcher() {
    let program = program(|| rmpi_safe::launch(1, |_| linger()));
    let keyboard = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&keyboard).unwrap();
    let terminal =
        pty::ioctl_tiocgptpeer(&keyboard, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
    // A shell starts a background command with SIGINT ignored, which a launcher passes on.
    let words = ["setsid", "--ctty", "env", "--default-signal=INT", env!("CARGO_BIN_EXE_rmpirun"), "-n", "3"];
    let job = start(alone(&words.map(String::from)).args(program).stdin(terminal.unwrap()), 3);
    rustix::io::write(&keyboard, b"\x03").unwrap();
    let job = end(job);
    assert_eq!((job.status.signal(), &*job.stderr), (Some(2), "rmpi: the job was ended by SIGINT\n"));
}

#[test]
fn every_rank_can_handle_a_signal() {
    let script = "trap 'echo saved; exit 0' TERM; echo ready; while :; do sleep 0.02; done";
    let job = start(&mut rmpirun(&["-n", "3", "sh", "-c", script, &marker()]), 3);
    signal("TERM", job.id());
    assert_eq!(end(job).lines(), ["saved"; 3]);
}
