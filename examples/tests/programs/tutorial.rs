//! The book's programs against the output that the book shows.
//!
//! That output stands in each source, in block comments with an anchor whose name ends in `_prints`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, Command, Stdio};

use tempfile::TempDir;

use crate::example;

/// The lines that the book shows for those listings of a program whose names start with `listing`.
fn shown(program: &str, listing: &str) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tutorial/{program}.rs"));
    let source = fs::read_to_string(path).unwrap();
    let blocks = source.split("/* ANCHOR: ").skip(1).filter(|block| block.starts_with(listing));
    let lines = blocks.flat_map(|block| block.lines().skip(1).take_while(|line| !line.ends_with("*/")));
    lines.map(String::from).collect()
}

/// A program whose output holds only if its ranks share a node.
fn on_one_node(program: &str) -> Command {
    let mut command = example(program);
    command.env_remove("RMPI_PRETEND_NODES");
    command
}

/// Ranks print in any order.
fn assert_prints_what_is_shown(program: &str, mut command: Command) {
    let folder = TempDir::new().unwrap();
    let output = command.current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut printed = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().lines());
    let mut shown = shown(program, "");
    printed.sort();
    shown.sort();
    assert_eq!(printed, shown);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "it has left a file");
}

macro_rules! print_what_is_shown {
    ($command:ident: $($program:ident)*) => {$(
        #[test]
        fn $program() {
            assert_prints_what_is_shown(stringify!($program), $command(stringify!($program)));
        }
    )*};
}

print_what_is_shown!(example: first_program messages collectives datatypes keys hints windows);
print_what_is_shown!(example: dynamic_windows async_rma files reference);
print_what_is_shown!(on_one_node: shared_windows processes);

#[test]
fn each_mistake_ends_the_job_with_the_report_that_is_shown() {
    for mistake in ["wrong_type", "wrong_tag"] {
        let output = on_one_node("troubleshooting").arg(mistake).output().unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        assert_eq!(Vec::from_iter(report.lines()), shown("troubleshooting", mistake));
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn a_client_reaches_a_server_by_its_name() {
    let service = format!("rmpi-book-{}", process::id());
    let mut server =
        on_one_node("processes").args(["serve", &service]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");

    let client = on_one_node("processes").args(["ask", &service]).output().unwrap();
    if !client.status.success() {
        server.kill().unwrap();
    }
    assert!(server.wait().unwrap().success(), "{}", String::from_utf8_lossy(&client.stderr));
    assert_eq!(client.stdout, "the server says 42\n".repeat(2).as_bytes());
}
