//! Runs the examples as their users do.

mod kv_store;
mod tutorial;
mod word_count;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Where the programs are, once they are up to date.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile = std::env::current_exe().unwrap().ancestors().nth(2).map(Path::to_owned).unwrap();
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--workspace", "--examples", "--bins"]);
    build.args(profile.ends_with("release").then_some("--release"));
    assert!(build.status().unwrap().success());
    profile
});

/// An example that starts its own ranks.
fn example(name: &str) -> Command {
    Command::new(BUILT.join("examples").join(name))
}

/// An example under the launcher.
fn example_on(ranks: usize, name: &str) -> Command {
    let mut command = Command::new(BUILT.join("rmpirun"));
    command.args(["-n", &ranks.to_string()]).arg(example(name).get_program());
    command
}
