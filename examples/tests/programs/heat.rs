//! `heat` checks its own numbers, so these tests are about its files.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::tempdir;

use crate::{assert_fails, example, example_on, launcher, output_of};

/// Gives `command` a small plate, and its files in `directory`.
fn small<'a>(command: &'a mut Command, directory: &Path, steps: u64) -> &'a mut Command {
    command.current_dir(directory).args(["--width", "23", "--height", "17", "--checkpoint", "plate"]);
    command.args(["--steps", &steps.to_string()])
}

fn files(directory: &Path) -> [Vec<u8>; 2] {
    ["plate", "heat.png"].map(|name| fs::read(directory.join(name)).unwrap())
}

#[test]
fn a_run_that_restarts_on_other_rank_counts_ends_with_the_same_files() {
    let (whole, pieces) = (tempdir().unwrap(), tempdir().unwrap());
    output_of(small(&mut example("heat"), whole.path(), 20));
    for (ranks, first) in [(1, 0), (2, 5), (3, 10), (6, 15)] {
        let printed = output_of(small(&mut example_on(ranks, "heat"), pieces.path(), first + 5));
        assert!(printed.starts_with(&format!("from step {first} to {}: ", first + 5)), "{printed}");
    }
    let [plate, png] = files(pieces.path());
    let picture = png::Decoder::new(std::io::Cursor::new(&png)).read_info().unwrap();
    assert_eq!(picture.info().size(), (23, 17));
    assert!([plate, png] == files(whole.path()));
}

#[test]
fn a_crash_within_a_checkpoint_leaves_a_whole_one() {
    let directory = tempdir().unwrap();
    let (plate, partial) = (directory.path().join("plate"), directory.path().join("plate.partial"));
    let mut command = launcher(2);
    command.arg("--direct-output").arg(example("heat").get_program()).args(["--every", "1"]);
    let mut job = small(&mut command, directory.path(), u64::MAX).stdout(Stdio::piped()).spawn().unwrap();
    while !(plate.exists() && partial.exists()) {
        assert!(job.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    job.kill().unwrap();
    // The output ends when the ranks, which share it, have died too.
    job.wait_with_output().unwrap();

    let step = u64::from_ne_bytes(fs::read(&plate).unwrap()[24..32].try_into().unwrap());
    let printed = output_of(small(&mut example_on(3, "heat"), directory.path(), step + 1));
    assert!(step > 0 && printed.starts_with(&format!("from step {step} ")), "{printed}");
    assert!(!partial.exists());
}

#[test]
fn a_bad_checkpoint_is_refused_and_left_as_it_is() {
    let directory = tempdir().unwrap();
    let plate = directory.path().join("plate");
    output_of(small(&mut example_on(1, "heat"), directory.path(), 3));
    let good = fs::read(&plate).unwrap();
    let changed = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    // The last case finds no place for its next checkpoint.
    fs::create_dir(directory.path().join("plate.partial")).unwrap();
    for (bytes, steps, reason) in [
        (good[..9].to_vec(), 5, "has only 9 bytes"),
        (good[..1000].to_vec(), 5, "has 1000 bytes, but a whole checkpoint has 3168"),
        (vec![b'x'; 4000], 5, "is not a checkpoint of this program"),
        (changed(8), 5, "has a plate of 23 by 16 cells, not 23 by 17"),
        (changed(24), 5, "is damaged"),
        (changed(2000), 5, "is damaged"),
        (good.clone(), 2, "is at step 3, which is past step 2"),
        (good.clone(), 5, "plate.partial"),
    ] {
        fs::write(&plate, &bytes).unwrap();
        assert_fails(small(&mut example_on(2, "heat"), directory.path(), steps), reason);
        assert!(fs::read(&plate).unwrap() == bytes, "{reason}");
    }
}

#[test]
fn a_plate_needs_a_cell_for_each_rank() {
    let directory = tempdir().unwrap();
    let tiny = |ranks| {
        let mut command = example_on(ranks, "heat");
        command.current_dir(&directory).args(["--width", "3", "--height", "2", "--steps", "4"]);
        command
    };
    output_of(&mut tiny(6));
    assert_fails(&mut tiny(5), "5 ranks need a plate of at least 5 by 1 cells, but this one has 3 by 2");
}
