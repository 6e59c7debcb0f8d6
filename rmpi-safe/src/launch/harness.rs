//! Runs a test as a job: the test's process starts ranks that run just that test of the same executable.

use std::panic::resume_unwind;
use std::process::{self, ExitCode};
use std::{env, thread};

use rmpi_core::job::{self, Failure, Launch, Program, Stream};
use rmpi_core::runtime::environment::fail;

use super::{Outcome, executable, run_rank};
use crate::topology::SimpleCommunicator;

/// Names the test that a rank was started for. Without it a rank is one of a whole test run under `rmpirun`.
const VARIABLE: &str = "RMPI_TEST";

/// What the test harness prints in every rank ahead of the test.
const PREAMBLE: [&str; 2] = ["", "running 1 test"];

/// The body of a test that the `test` attributes make.
pub fn test<T: Outcome>(ranks: usize, should_panic: bool, body: impl FnOnce(SimpleCommunicator) -> T) {
    let thread = thread::current();
    let name = thread.name().expect("the test harness names a test's thread after it");
    if env::var_os(VARIABLE).is_some_and(|test| test == name)
        && job::is_rank().unwrap_or_else(|error| fail(&error.into()))
    {
        let passed = run_rank(body).status().is_ok_and(|status| status == ExitCode::SUCCESS);
        // Returning would have this rank's harness judge `should_panic`, and print a summary.
        process::exit(if passed { 0 } else { 1 });
    }
    let Err(failure) = run_job(name, ranks) else { return };
    eprintln!("rmpi: {failure}");
    // The ranks have said where it went wrong, and a panic message from here would only point to this line.
    match failure {
        Failure::Panicked(_, message) => resume_unwind(Box::new(message)),
        // The harness fails the test for not panicking.
        _ if should_panic => {}
        _ => resume_unwind(Box::new(failure.to_string())),
    }
}

fn run_job(name: &str, ranks: usize) -> Result<(), Failure> {
    let program = Program::builder()
        .path(executable()?)
        .arguments([name, "--exact", "--include-ignored", "--nocapture", "--quiet", "--test-threads=1"])
        .variables([(VARIABLE, name)])
        .ranks(ranks);
    let mut lines_seen = vec![0; ranks.min(job::MAX_RANKS)];
    Launch::builder().programs([program.build()]).must_join(true).build().run_capturing(
        |rank, stream, text| {
            // Only the printing macros write to the harness's capture.
            for line in String::from_utf8_lossy(text).lines() {
                let seen = &mut lines_seen[rank.index()];
                match stream {
                    Stream::Stdout if PREAMBLE.get(*seen) == Some(&line) => *seen += 1,
                    Stream::Stdout => println!("[{rank}] {line}"),
                    Stream::Stderr => eprintln!("[{rank}] {line}"),
                }
            }
        },
    )
}
