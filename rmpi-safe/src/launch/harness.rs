//! Runs a test as a job: the test's process starts ranks that run just that test of the same executable.

use std::ffi::OsStr;
use std::panic::resume_unwind;
use std::process::{self, Command, ExitCode};
use std::{env, thread};

use rmpi_core::ids::Rank;
use rmpi_core::job::{self, Failure, Launch, Program, Stream};
use rmpi_core::runtime::environment::fail;
use rmpi_core::{ensure, error};

use super::{Outcome, executable, run_rank};
use crate::topology::SimpleCommunicator;

/// Names the test that a rank was started for. Without it a rank is one of a whole test run under `rmpirun`.
const VARIABLE: &str = "RMPI_TEST";

/// Names a program to start the ranks with in place of rmpi's own launcher. It gets `-n RANKS PROGRAM ARGUMENTS`.
const LAUNCHER: &str = "RMPI_TEST_LAUNCHER";

/// What a rank that another launcher has started prints once it has finalized.
const FINALIZED: &str = "rmpi: this rank has passed its test\n";

/// Has the test harness run one test, after its name.
const ARGUMENTS: [&str; 5] = ["--exact", "--include-ignored", "--nocapture", "--quiet", "--test-threads=1"];

/// What the test harness prints in every rank ahead of the test.
const PREAMBLE: [&str; 2] = ["", "running 1 test"];

/// The body of a test that the `test` attributes make. Unless `nodes` is empty, the job stays on this machine, and its
/// ranks pretend to be on those nodes in turn.
pub fn test<T: Outcome>(
    ranks: usize,
    nodes: &[usize],
    should_panic: bool,
    body: impl FnOnce(SimpleCommunicator) -> T,
) {
    let thread = thread::current();
    let name = thread.name().expect("the test harness names a test's thread after it");
    if env::var_os(VARIABLE).is_some_and(|test| test == name)
        && job::is_rank().unwrap_or_else(|error| fail(&error.into()))
    {
        let passed = run_rank(body).status().is_ok_and(|status| status == ExitCode::SUCCESS);
        if passed && nodes.is_empty() && env::var_os(LAUNCHER).is_some() {
            print!("{FINALIZED}");
        }
        // Returning would have this rank's harness judge `should_panic`, and print a summary.
        process::exit(if passed { 0 } else { 1 });
    }
    let outcome = match env::var_os(LAUNCHER).filter(|_| nodes.is_empty()) {
        Some(launcher) => run_job_with(&launcher, name, ranks),
        None => run_job(name, ranks, nodes),
    };
    let Err(failure) = outcome else { return };
    eprintln!("rmpi: {failure}");
    // The ranks have said where it went wrong, and a panic message from here would only point to this line.
    match failure {
        Failure::Panicked(_, message) => resume_unwind(Box::new(message)),
        // The harness fails the test for not panicking.
        _ if should_panic => {}
        _ => resume_unwind(Box::new(failure.to_string())),
    }
}

/// Such a launcher says little that a program can read, so the ranks' output must tell what happened.
fn run_job_with(launcher: &OsStr, name: &str, ranks: usize) -> Result<(), Failure> {
    let mut command = Command::new(launcher);
    // Not every launcher passes on the environment.
    command.args(["-n", &ranks.to_string(), "env", &format!("{VARIABLE}={name}"), &format!("{LAUNCHER}=")]);
    let output = command.arg(executable()?).arg(name).args(ARGUMENTS).output();
    let output = output.map_err(|cause| error!(Spawn, "cannot run {LAUNCHER}={launcher:?}: {cause}"))?;
    let (printed, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    print!("{}", printed.replace(FINALIZED, ""));
    eprint!("{errors}");
    let (status, passed) = (output.status, printed.matches(FINALIZED).count());
    let panicker = |line: &str| line.strip_prefix("rmpi: rank ")?.strip_suffix(" panicked")?.parse().ok();
    if let Some(rank) = errors.lines().find_map(panicker) {
        return Err(Failure::Panicked(Rank(rank), errors.into_owned()));
    }
    ensure!(
        status.success() && passed == ranks,
        Spawn,
        "{passed} of {ranks} ranks passed the test ({status})"
    );
    Ok(())
}

fn run_job(name: &str, ranks: usize, nodes: &[usize]) -> Result<(), Failure> {
    let nodes = nodes.iter().map(usize::to_string).reduce(|list, node| format!("{list},{node}"));
    let program = Program::builder()
        .path(executable()?)
        .arguments([name].into_iter().chain(ARGUMENTS))
        .variables(
            [(VARIABLE, name)].into_iter().chain(nodes.as_deref().map(|nodes| ("RMPI_PRETEND_NODES", nodes))),
        )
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
