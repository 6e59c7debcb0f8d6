//! Jobs keep to themselves.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};

use rmpi_safe::launch;
use rmpi_safe::prelude::*;

use crate::subject::{alone, end, program, rmpirun, run};

/// A user who owns nothing.
pub(crate) const STRANGER: u32 = 64_123;

/// This program again, as [`STRANGER`] and with `role` in the variable `ROLE`.
pub(crate) fn as_stranger(role: &str) -> Command {
    // The link leads to the executable even through directories that the user may not enter.
    let mut command = Command::new("/proc/self/exe");
    command.args(env::args_os().skip(1)).env("ROLE", role).uid(STRANGER).gid(STRANGER);
    command
}

#[test]
fn jobs_that_run_side_by_side_never_meet() {
    let program = program(|| {
        let job: i32 = env::var("JOB").unwrap().parse().unwrap();
        launch(3, |world| -> Result<()> {
            let (right, mut window) = ((world.rank() + 1) % 3, Window::<i32>::allocate(&world, 1)?);
            for _ in 0..200 {
                assert_eq!(world.exchange::<i32>(Route::new(right, ANY_SOURCE), &job)?.0, job);
                window.fence()?.accumulate(right, 0, &[job], Op::Sum)?;
                assert_eq!(world.all_reduce(job, Op::Sum)?, 3 * job);
            }
            println!("{}", window.into_vec()?[0]);
            Ok(())
        })
        .unwrap();
    });
    let jobs: Vec<_> = (1..5).map(|job| (job, alone(&program).env("JOB", job.to_string()).spawn())).collect();
    for (job, child) in jobs {
        assert_eq!(end(child.unwrap()).lines(), [&(200 * job).to_string(); 3]);
    }
}

#[test]
#[ignore = "needs root"]
fn another_user_with_a_ranks_ticket_can_neither_join_nor_read() {
    let program = program(|| {
        let Ok(rank) = env::var("ROLE") else {
            // The descriptors are now closed to subprocesses, and the seat is still free.
            assert!(rmpi_core::job::is_rank().unwrap());
            assert!(as_stranger(&process::id().to_string()).status().unwrap().success());
            return launch(1, |world| println!("rank of {}", world.all_reduce(1, Op::Sum).unwrap()));
        };
        let paths = (0..20).map(|number| format!("fd/{number}")).chain(["mem".into(), "environ".into()]);
        for path in paths.map(|path| format!("/proc/{rank}/{path}")) {
            assert_eq!(File::open(&path).unwrap_err().kind(), ErrorKind::PermissionDenied, "{path}");
        }
        assert!(fs::read_dir(format!("/proc/{rank}/map_files")).is_err() && env::var("RMPI_JOB").is_ok());
        launch(1, |world| println!("stranger in a job of {}", world.size()));
    });
    let job = run(rmpirun(&["-n", "2"]).args(program));
    assert_eq!(job.lines(), ["rank of 2", "rank of 2", "stranger in a job of 1", "stranger in a job of 1"]);
}
