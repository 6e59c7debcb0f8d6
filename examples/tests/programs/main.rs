//! Runs the examples as their users do.

mod heat;
mod kv_store;
mod patterns;
mod tutorial;
mod word_count;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

/// Where the programs are, once they are up to date.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile = std::env::current_exe().unwrap().ancestors().nth(2).map(Path::to_owned).unwrap();
    let mut build = Command::new(env!("CARGO"));
    // Any further program could change how a dependency is built, and so have all of rmpi built a second time.
    build.args(["build", "--quiet", "--workspace", "--examples", "--bin", "rmpirun"]);
    build.args(profile.ends_with("release").then_some("--release"));
    assert!(build.status().unwrap().success());
    profile
});

/// An example that starts its own ranks.
fn example(name: &str) -> Command {
    Command::new(BUILT.join("examples").join(name))
}

/// The launcher, still without a program.
fn launcher(ranks: usize) -> Command {
    let mut command = Command::new(BUILT.join("rmpirun"));
    command.args(["-n", &ranks.to_string()]);
    command
}

/// An example under the launcher.
fn example_on(ranks: usize, name: &str) -> Command {
    let mut command = launcher(ranks);
    command.arg(example(name).get_program());
    command
}

/// What a command prints, which must succeed without a complaint.
#[track_caller]
fn bytes_of(command: &mut Command) -> Vec<u8> {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{status}: {}", String::from_utf8_lossy(&stderr));
    stdout
}

/// The same as text.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    String::from_utf8(bytes_of(command)).unwrap()
}

/// Checks that a command fails for this reason, and not by a panic.
#[track_caller]
fn assert_fails(command: &mut Command, reason: &str) {
    let Output { status, stderr, .. } = command.env("RUST_LIB_BACKTRACE", "0").output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(matches!(status.code(), Some(1 | 2)) && stderr.contains(reason), "{status}: {stderr}");
}
