//! Jobs under cargo, a debugger and valgrind.

use std::{fs, process};

use rmpi_safe::launch;
use rmpi_safe::prelude::*;

use crate::subject::{alone, program, rmpirun, run};

fn work(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::from_vec(&world, vec![0])?;
    window.fence()?.accumulate(0, 0, &[1], Op::Sum)?;
    let sums = world.all_reduce(vec![1; 100_000], Op::Sum)?;
    println!("sum {}", world.broadcast(0, window.into_vec()?[0])? + sums[99_999]);
    Ok(())
}

#[test]
fn as_cargos_runner() {
    let package = tempfile::tempdir().unwrap();
    let manifest = "[workspace]\n[package]\nname = 'a'\nedition = '2024'\n[[bin]]\nname = 'a'\npath = 'a.rs'";
    let source = r#"fn main() { println!("{:?}", std::env::args().skip(1).collect::<Vec<_>>()) }"#;
    fs::write(package.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(package.path().join("a.rs"), source).unwrap();
    let runner = [env!("CARGO_BIN_EXE_rmpirun"), "-n", "2", "--tag-output", "--"];
    let setting = format!("target.'cfg(unix)'.runner = {runner:?}");
    let words = [env!("CARGO"), "run", "-q", "--target-dir=target", "--config", &setting, "--", "-n", ":"];
    let job = run(alone(&words.map(String::from)).current_dir(&package));
    assert_eq!(job.lines(), [r#"[0] ["-n", ":"]"#, r#"[1] ["-n", ":"]"#]);
}

#[test]
fn under_a_runner_a_test_still_gets_its_own_ranks() {
    let program = program(|| rmpi_safe::internal::test(3, &[], false, work));
    assert_eq!(run(rmpirun(&["-n", "1"]).args(program)).lines(), ["[0] sum 6", "[1] sum 6", "[2] sum 6"]);
}

const GDB: [&str; 8] = ["gdb", "-batch", "-return-child-result", "-ex", "run", "-ex", "backtrace", "--args"];

#[test]
#[ignore = "needs gdb"]
fn a_rank_under_gdb_works_with_the_others() {
    let program = program(|| launch(1, work).unwrap());
    let job = run(rmpirun(&GDB[..5]).arg("--args").args(&program).arg(":").args(&program));
    assert_eq!(job.lines().iter().filter(|&&line| line == "sum 4").count(), 2, "{}", job.stdout);
}

#[test]
#[ignore = "needs gdb"]
fn a_crash_under_gdb_shows_its_backtrace_and_ends_the_job() {
    let program =
        program(|| launch(1, |world| if world.rank() == 0 { process::abort() } else { world.barrier() }));
    let job = run(rmpirun(&GDB).args(&program).arg(":").args(&program));
    job.assert_failed(255, "rank 0 exited with status 255");
    assert!(job.stdout.contains("SIGABRT") && job.stdout.contains("tools.rs:"), "{}", job.stdout);
}

#[test]
#[ignore = "needs valgrind"]
fn ranks_under_valgrind_give_it_nothing_to_report() {
    let program = program(|| launch(1, work).unwrap());
    let job = run(rmpirun(&["-n", "2", "valgrind", "-q", "--error-exitcode=9"]).args(program));
    assert_eq!((job.lines(), &*job.stderr), (vec!["sum 4"; 2], ""));
}
