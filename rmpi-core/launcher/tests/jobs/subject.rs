//! Runs the body of a test as a program of its own, by starting this executable again.

use std::io::{BufRead, BufReader};
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use tempfile::TempDir;

const VARIABLE: &str = "RMPIRUN_SUBJECT";

thread_local! {
    /// Where a test's jobs work, and where they would put temporary files.
    static SCRATCH: TempDir = TempDir::new().unwrap();
}

/// The command line of a program whose main function is `main`. Call it first in a test, and once.
pub(crate) fn program(main: impl FnOnce()) -> Vec<String> {
    if env::var_os(VARIABLE).is_some() {
        // A core dump would be a file that is left.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
        main();
        process::exit(0);
    }
    let executable = env::current_exe().unwrap().to_str().unwrap().to_owned();
    let test = thread::current().name().unwrap().to_owned();
    let words = [&executable, &test, "--exact", "--nocapture", "--include-ignored", "--quiet", &marker()];
    words.map(String::from).into()
}

/// A word by which to recognise the processes of this test.
pub(crate) fn marker() -> String {
    format!("marker-{}-{}-", process::id(), thread::current().name().unwrap())
}

/// Runs `words` without a launcher.
pub(crate) fn alone(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(VARIABLE, "").env("RUST_BACKTRACE", "0");
    SCRATCH.with(|scratch| {
        command.current_dir(scratch).envs(["TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, scratch.path())));
    });
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn rmpirun(arguments: &[&str]) -> Command {
    let mut command = alone(&[env!("CARGO_BIN_EXE_rmpirun").into()]);
    command.args(arguments);
    command
}

/// What a rank does while it waits to be killed.
pub(crate) fn linger() {
    println!("ready");
    thread::sleep(Duration::from_secs(600));
}

/// Starts a job and waits until `ranks` ranks have printed `ready`.
pub(crate) fn start(command: &mut Command, ranks: usize) -> Child {
    let mut child = command.spawn().unwrap();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert_eq!(lines.map(Result::unwrap).filter(|line| line == "ready").take(ranks).count(), ranks);
    child
}

pub(crate) struct Ended {
    pub(crate) status: process::ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Ended {
    end(command.spawn().unwrap())
}

/// Waits for a job, and checks that it leaves no process and no file.
pub(crate) fn end(child: Child) -> Ended {
    let output = child.wait_with_output().unwrap();
    let (marker, patience) = (marker(), Instant::now() + Duration::from_secs(30));
    let is_ours = |process: fs::DirEntry| {
        fs::read_to_string(process.path().join("cmdline")).is_ok_and(|words| words.contains(&marker))
    };
    // Ranks that the kernel kills for a dead launcher take a moment.
    while fs::read_dir("/proc").unwrap().flatten().any(is_ours) {
        assert!(Instant::now() < patience, "a process of the job is left");
        thread::sleep(Duration::from_millis(5));
    }
    let files: Vec<_> = SCRATCH.with(|scratch| fs::read_dir(scratch).unwrap().collect());
    assert!(files.is_empty(), "files of the job are left: {files:?}");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ended {
    /// The lines of a successful job's output, sorted and without the test harness's.
    #[track_caller]
    pub(crate) fn lines(&self) -> Vec<&str> {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        let mut lines: Vec<_> =
            self.stdout.lines().filter(|line| !["", "running 1 test"].contains(line)).collect();
        lines.sort_unstable();
        lines
    }

    /// Checks the status, and that `message` is the only one from rmpi.
    #[track_caller]
    pub(crate) fn assert_failed(&self, status: i32, message: &str) {
        let messages: Vec<_> = self.stderr.lines().filter_map(|line| line.strip_prefix("rmpi: ")).collect();
        assert_eq!((self.status.code(), messages), (Some(status), vec![message]), "{}", self.stderr);
    }
}
