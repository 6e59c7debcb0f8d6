//! Jobs whose table of waits is to be read.

use std::fs;
use std::path::Path;
use std::process::Command;

use rmpi_safe::prelude::*;

use crate::subject::{Ended, program};

/// Like [`program`]. The harness's main thread would otherwise wake after a minute, so no job would be deadlocked.
pub(crate) fn quiet_program(main: impl FnOnce()) -> Vec<String> {
    [program(main), vec!["--test-threads=1".into()]].concat()
}

/// A program that starts this many ranks, unless a launcher has.
pub(crate) fn ranks(count: usize, body: fn(SimpleCommunicator) -> Result<()>) -> Vec<String> {
    quiet_program(|| rmpi_safe::launch(count, body).unwrap())
}

pub(crate) fn signal(name: &str, process: u32) {
    let script = ["-c", r#"kill -s "$0" "$1""#, name, &process.to_string()];
    assert!(Command::new("sh").args(script).status().unwrap().success());
}

/// A line of a table, with the word that stands at its source line and column in place of those.
pub(crate) fn row(line: &str) -> String {
    let Some((text, place)) = line.trim().split_once(", at ") else { return line.trim().into() };
    let [file, line, column] = place.split(':').collect::<Vec<_>>()[..] else { panic!("no place: {place}") };
    let source = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file)).unwrap();
    let number = |digits: &str| digits.parse::<usize>().unwrap() - 1;
    let rest = &source.lines().nth(number(line)).unwrap()[number(column)..];
    format!("{text}, at {}", rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap())
}

/// The rows of the table in this output. The numbers of unnamed objects are left out.
pub(crate) fn rows(output: &str) -> Vec<String> {
    let table = output.lines().skip_while(|line| !line.starts_with("rmpi: ")).skip(1);
    let unnumbered = |row: String| {
        row.split(' ')
            .map(|word| if word.starts_with('#') { "#" } else { word })
            .collect::<Vec<_>>()
            .join(" ")
    };
    table.take_while(|line| line.starts_with("  ")).map(row).map(unnumbered).collect()
}

impl Ended {
    #[track_caller]
    pub(crate) fn assert_deadlock(&self, table: &[&str]) {
        self.assert_failed(1, "deadlock: no rank can ever go on");
        assert_eq!(rows(&self.stderr), table, "{}", self.stderr);
    }
}
