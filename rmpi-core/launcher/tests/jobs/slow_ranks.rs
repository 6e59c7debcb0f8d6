//! Jobs that only look stuck: none is ended, and each shows its table on request.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, hint, thread};

use rmpi_safe::prelude::*;
use tokio::signal::unix::{SignalKind, signal as listen};

use crate::subject::{alone, end, linger, rmpirun, run, start};
use crate::table::{ranks, row, rows, signal};

/// Long enough for the detector to look three times.
const DELAY: Duration = Duration::from_millis(700);

/// Prints `ready`, and this process's id as an error.
fn announce() {
    io::stderr().write_all(format!("{}\n", process::id()).as_bytes()).unwrap();
    println!("ready");
}

fn next_line(job: &mut Child) -> String {
    // Byte by byte, so that the rest stays in the pipe.
    BufReader::with_capacity(1, job.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

fn on_tokio(future: impl Future<Output = ()>) {
    rmpi_async::internal::block_on(SimpleCommunicator::world(), None, async |_| future.await);
}

/// Keeps rank 1 from sending, for a while.
fn be_slow(cause: &str) {
    match cause {
        "computes" => {
            let end = Instant::now() + DELAY;
            while Instant::now() < end {
                hint::spin_loop();
            }
        }
        "sleeps" => thread::sleep(DELAY),
        "has a thread" => thread::spawn(|| thread::park_timeout(DELAY)).join().unwrap(),
        "has a child" => assert!(Command::new("sleep").arg("0.7").status().unwrap().success()),
        "has a timer" => on_tokio(async { tokio::time::sleep(DELAY).await }),
        "awaits input" => on_tokio(async {
            let mut child = Command::new("sleep").arg("0.7").stdout(Stdio::piped()).spawn().unwrap();
            let pipe = tokio::net::unix::pipe::Receiver::from_owned_fd(child.stdout.take().unwrap().into());
            pipe.unwrap().readable().await.unwrap();
            child.wait().unwrap();
        }),
        _ => unreachable!(),
    }
}

#[test]
fn a_rank_that_will_act_by_itself_is_not_stuck() {
    let program = ranks(2, |world| {
        if world.rank() == 0 {
            return world.receive_from::<u8>(1, 0).map(drop);
        }
        // The rank has a thread that is stuck as well.
        thread::scope(|scope| {
            scope.spawn(|| world.receive_from::<u8>(1, 0).unwrap());
            be_slow(&env::var("CAUSE").unwrap());
            world.send_to(0, 0, &0u8).and(world.send_to(1, 0, &0u8))
        })
    });
    let causes = ["computes", "sleeps", "has a thread", "has a child", "has a timer", "awaits input"];
    for job in causes.map(|cause| alone(&program).env("CAUSE", cause).spawn().unwrap()) {
        let job = end(job);
        assert!(job.status.success(), "{}", job.stderr);
    }
}

#[test]
fn nor_is_one_that_awaits_a_signal() {
    let program = ranks(2, |world| {
        if world.rank() == 1 {
            on_tokio(async {
                let mut signals = listen(SignalKind::user_defined1()).unwrap();
                announce();
                signals.recv().await;
            });
        }
        world.barrier();
        Ok(())
    });
    let mut job = start(&mut alone(&program), 1);
    let rank = next_line(&mut job).parse().unwrap();
    thread::sleep(DELAY);
    signal("USR1", rank);
    assert!(end(job).status.success());
}

/// Sends SIGQUIT to `target` until the job prints this table.
#[track_caller]
fn await_table(job: &mut Child, target: u32, table: &[&str]) {
    let mut seen = Vec::new();
    for _ in 0..100 {
        signal("QUIT", target);
        assert_eq!(next_line(job), "rmpi: what the ranks are doing:");
        // A table comes in one write.
        let mut text = [0; 4096];
        let len = io::Read::read(job.stderr.as_mut().unwrap(), &mut text).unwrap();
        seen = String::from_utf8_lossy(&text[..len]).lines().map(row).collect();
        if seen == table {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("the table stays {seen:#?}");
}

#[test]
fn nor_one_that_reads_its_input_and_sigquit_shows_that() {
    let program = ranks(1, |world| {
        if world.rank() == 0 {
            announce();
            io::stdin().read_line(&mut String::new()).unwrap();
        }
        world.broadcast(0, 1).map(drop)
    });
    let reads = "rank 0: sleeps or waits outside MPI";
    let table = [reads, "rank 1: a broadcast with root 0 on MPI_COMM_WORLD waits for rank 0, at broadcast"];
    let mut launched = rmpirun(&["-n", "2"]);
    for (command, table) in [(launched.args(&program), &table[..]), (&mut alone(&program), &[reads])] {
        let mut job = start(command.stdin(Stdio::piped()), 1);
        let (rank, launcher) = (next_line(&mut job).parse().unwrap(), job.id());
        await_table(&mut job, launcher, table);
        await_table(&mut job, rank, table);
        thread::sleep(DELAY / 2);
        job.stdin.take().unwrap().write_all(b"go\n").unwrap();
        assert!(end(job).status.success());
    }
}

#[test]
fn a_deadlock_is_left_alone_while_a_rank_is_stopped() {
    let program = ranks(2, |world| {
        if world.rank() == 0 {
            announce();
            io::stdin().read_line(&mut String::new()).unwrap();
        } else {
            world.send_to(0, 1, &0u8)?;
            announce();
        }
        world.receive_from::<u8>(1 - world.rank(), 0).map(drop)
    });
    let mut job = start(alone(&program).stdin(Stdio::piped()), 2);
    let pids: [u32; 2] = [(); 2].map(|()| next_line(&mut job).parse().unwrap());
    let has_no_input = |pid: &u32| fs::read_link(format!("/proc/{pid}/fd/0")).unwrap().ends_with("null");
    let (second, launcher) = (pids.into_iter().find(has_no_input).unwrap(), job.id());
    signal("STOP", second);
    job.stdin.take().unwrap().write_all(b"go\n").unwrap();
    let first = [
        "rank 0: a receive with tag 0 on MPI_COMM_WORLD waits for rank 1, at receive_from",
        "has not received a message of 1 byte from rank 1 with tag 1 on MPI_COMM_WORLD",
    ];
    await_table(&mut job, launcher, &[first[0], first[1], "rank 1: is stopped"]);
    thread::sleep(DELAY);
    assert!(job.try_wait().unwrap().is_none());
    signal("CONT", second);
    let last = "rank 1: a receive with tag 0 on MPI_COMM_WORLD waits for rank 0, at receive_from";
    end(job).assert_deadlock(&[first[0], first[1], last]);
}

#[test]
fn a_time_limit_shows_the_table() {
    let program = ranks(1, |world| {
        if world.rank() == 1 {
            linger();
        }
        world.receive_from::<u8>(1, 3).map(drop)
    });
    let job = run(rmpirun(&["--timeout", "5", "-n", "2"]).args(program).args([":", "sleep", "600"]));
    job.assert_failed(124, "the job was ended after its time limit of 5s");
    let table = [
        "rank 0: a receive with tag 3 on MPI_COMM_WORLD waits for rank 1, at receive_from",
        "rank 1: sleeps or waits outside MPI",
        "rank 2: has not initialized MPI",
    ];
    assert_eq!(rows(&job.stderr), table);
}
