//! The ranks' standard streams.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use crate::subject::{end, marker, rmpirun, run, start};

#[test]
fn lines_written_in_pieces_arrive_whole() {
    let script = "for i in $(seq 200); do printf a; printf b; echo c; printf x >&2; echo y >&2; done";
    let job = run(&mut rmpirun(&["-n", "4", "sh", "-c", script]));
    assert_eq!(job.lines(), ["abc"; 800]);
    assert_eq!(job.stderr, "xy\n".repeat(800));
}

#[test]
fn tags_name_the_rank_even_on_an_unfinished_line() {
    let job = run(&mut rmpirun(&["--tag-output", "printf", r"a\nb", ":", "printf", "c"]));
    assert_eq!(job.lines(), ["[0] a", "[0] b", "[1] c"]);
}

#[test]
fn output_without_line_ends_passes_unchanged() {
    let job = run(&mut rmpirun(&["head", "-c", "3000000", "/dev/zero", ":", "true"]));
    assert!(job.status.success() && job.stdout == "\0".repeat(3_000_000));
}

#[test]
fn only_rank_0_reads_standard_input() {
    let mut job = rmpirun(&["-n", "3", "--tag-output", "wc", "-c"]).stdin(Stdio::piped()).spawn().unwrap();
    job.stdin.take().unwrap().write_all(b"hello").unwrap();
    assert_eq!(end(job).lines(), ["[0] 5", "[1] 0", "[2] 0"]);
}

#[test]
fn ranks_notice_that_their_reader_has_gone() {
    let mut job = start(&mut rmpirun(&["-n", "2", "sh", "-c", "while :; do echo ready; done", &marker()]), 1);
    drop(job.stdout.take());
    assert_eq!(end(job).status.code(), Some(141));
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    let job = run(rmpirun(&["-n", "2", "echo", "result"]).stdout(File::create("/dev/full").unwrap()));
    job.assert_failed(1, "cannot write the ranks' output: No space left on device (os error 28)");
}
