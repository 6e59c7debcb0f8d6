//! The ranks' standard streams.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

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

#[test]
fn a_reader_who_stalls_does_not_keep_a_failed_job_alive() {
    let die = ["sh", "-c", "read go; sleep 0.2; exit 3"];
    let flood = ["sh", "-c", "echo $$; exec yes"];
    let mut job = rmpirun(&die).arg(":").args(flood).stdin(Stdio::piped()).spawn().unwrap();
    let mut id = String::new();
    BufReader::new(job.stdout.as_mut().unwrap()).read_line(&mut id).unwrap();
    drop(job.stdin.take());
    while fs::exists(format!("/proc/{}", id.trim().parse::<u32>().unwrap())).unwrap() {
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(end(job).status.code(), Some(3));
}
