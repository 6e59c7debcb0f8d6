//! Programs and tests that start their own ranks.

use std::env;
use std::process::{self, ExitCode};

use rmpi_safe::prelude::*;

use crate::subject::{alone, end, linger, program, rmpirun, run, start};

#[rmpi_safe::main(ranks = 1 + 2)]
fn introduce(world: SimpleCommunicator) -> Result<()> {
    println!("{} of {}", world.rank(), world.size());
    Ok(())
}

#[test]
fn a_program_starts_its_ranks_unless_a_launcher_has() {
    let program = program(|| introduce().unwrap());
    assert_eq!(run(&mut alone(&program)).lines(), ["0 of 3", "1 of 3", "2 of 3"]);
    assert_eq!(run(rmpirun(&["-n", "2"]).args(&program)).lines(), ["0 of 2", "1 of 2"]);
    assert_eq!(run(rmpirun(&["-n", "1"]).args(&program)).lines(), ["0 of 1"]);
}

#[test]
fn the_default_is_a_rank_per_core() {
    #[rmpi_safe::main]
    fn main(world: SimpleCommunicator) {
        println!("{}", world.rank());
    }
    assert_eq!(run(&mut alone(&program(main))).lines().len(), rmpi_core::job::available_cores());
}

#[test]
fn the_first_failure_is_the_programs() {
    let body = |world: SimpleCommunicator| match world.rank() {
        0 => Err("bad"),
        _ => {
            linger();
            Ok(())
        }
    };
    let program = program(|| rmpi_safe::launch(env::var("RANKS").unwrap().parse().unwrap(), body).unwrap());
    run(alone(&program).env("RANKS", "3")).assert_failed(1, r#"rank 0 failed: "bad""#);
    run(alone(&program).env("RANKS", "1")).assert_failed(1, r#"rank 0 failed: "bad""#);
    run(alone(&program).env("RANKS", "0")).assert_failed(1, "on one node a job has 1 to 4096 ranks, not 0");
    run(alone(&program).env("RANKS", "99999999999"))
        .assert_failed(1, "on one node a job has 1 to 4096 ranks, not 99999999999");
}

#[test]
fn ranks_die_with_the_program_that_started_them() {
    let mut job = start(&mut alone(&program(|| rmpi_safe::launch(3, |_| linger()))), 3);
    job.kill().unwrap();
    assert!(!end(job).status.success());
}

#[test]
fn a_foreign_launcher_is_refused() {
    let job = run(alone(&program(|| introduce().unwrap())).env("PMI_SIZE", "2"));
    assert!(
        job.status.code() == Some(1) && job.stderr.contains("`system-mpi`") && !job.stdout.contains(" of ")
    );
}

/// Runs a job as the `test` attribute does, and gives what the harness then prints.
fn report_of<T: rmpi_safe::launch::Outcome>(body: fn(SimpleCommunicator) -> T) -> String {
    let mut program = program(|| rmpi_safe::internal::test(2, &[], false, body));
    program.retain(|word| word != "--nocapture");
    let harness = run(alone(&program).env_remove("RUST_TEST_NOCAPTURE"));
    assert_eq!(harness.status.code(), Some(101), "{}", harness.stdout);
    harness.stdout
}

#[test]
fn a_failing_test_shows_what_its_ranks_printed() {
    let report = report_of(|world| {
        println!("rank {} was here", world.rank());
        assert!(world.rank() == 0, "too high");
    });
    for line in ["[1] rank 1 was here", "[1] too high", "rmpi: rank 1 panicked"] {
        assert!(report.lines().any(|shown| shown == line), "{report}");
    }
    assert!(!report.contains("] running 1 test"), "{report}");
}

#[test]
fn a_test_fails_by_its_result() {
    let report = report_of(|world| if world.rank() == 0 { Err("wrong") } else { Ok(()) });
    assert!(report.contains(r#"rank 0 failed: "wrong""#), "{report}");
}

#[test]
fn a_test_fails_by_its_exit_code() {
    let report = report_of(|world| ExitCode::from(world.rank() as u8));
    assert!(report.contains("rank 1 exited with status 1"), "{report}");
}

#[test]
fn a_test_fails_if_a_rank_slips_away() {
    let report = report_of::<()>(|_| process::exit(0));
    assert!(report.contains("exited without finalizing"), "{report}");
}

#[test]
fn only_a_panic_satisfies_should_panic() {
    let program = program(|| {
        rmpi_safe::internal::test(2, &[], true, |_| Err::<(), _>("not a panic"));
        println!("did not panic");
    });
    assert_eq!(run(&mut alone(&program)).lines(), ["did not panic"]);
}
