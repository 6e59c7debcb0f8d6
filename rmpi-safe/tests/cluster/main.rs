//! Tests that need the system MPI and two nodes, which `.ci/cluster` gives them.

mod interop;
mod jobs;
mod sessions;
mod traffic;

use std::process::{self, Command};
use std::{env, thread};

/// Set in the processes of [`run_job`].
const VARIABLE: &str = "RMPI_TEST_PROGRAM";

/// Runs `program` on each of `ranks` processes of `mpiexec`, for a test that initializes or ends a job by itself.
/// Gives the job's exit status, and all that it printed.
fn run_job(ranks: usize, program: impl FnOnce()) -> (Option<i32>, String) {
    let output = job(ranks, program).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The command that starts such a job.
fn job(ranks: usize, program: impl FnOnce()) -> Command {
    if env::var_os(VARIABLE).is_some() {
        program();
        process::exit(0);
    }
    let mut command = Command::new("mpiexec");
    command.args(["-n", &ranks.to_string(), "env", &format!("{VARIABLE}=1")]).args(this_test());
    command
}

/// The command line that runs the calling test.
fn this_test() -> [String; 4] {
    let (executable, thread) = (env::current_exe().unwrap(), thread::current());
    [executable.to_str().unwrap(), thread.name().unwrap(), "--exact", "--nocapture"].map(String::from)
}

/// Asserts that the job ends with this status, and prints `words` this many times.
#[track_caller]
fn assert_job((status, printed): (Option<i32>, String), expected: i32, words: &str, times: usize) {
    assert!(status == Some(expected) && printed.matches(words).count() == times, "{status:?}: {printed}");
}
