//! Which processes become ranks, and what they learn about their job.

use std::process::Command;
use std::{env, thread};

use rmpi_safe::environment;
use rmpi_safe::prelude::*;

use crate::subject::{alone, program, rmpirun, run};

fn introduce() {
    let universe = rmpi_safe::initialize().unwrap();
    println!("{} of {}", universe.world().rank(), universe.world().size());
}

#[test]
fn a_program_alone_is_one_rank() {
    assert_eq!(run(&mut alone(&program(introduce))).lines(), ["0 of 1"]);
}

#[test]
fn many_more_ranks_than_cores() {
    let program = program(introduce);
    let mut expected: Vec<_> = (0..70).map(|rank| format!("{rank} of 70")).collect();
    expected.sort();
    assert_eq!(run(rmpirun(&["-np", "70"]).args(program)).lines(), expected);
}

#[test]
fn through_a_wrapper_even_if_it_closes_descriptors() {
    let program = program(introduce);
    for script in [r#""$@"; true"#, r#"exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-; "$@"; true"#] {
        let job = run(rmpirun(&["-n", "2", "sh", "-c", script, "sh"]).args(&program));
        assert_eq!(job.lines(), ["0 of 2", "1 of 2"]);
    }
}

#[test]
fn a_rank_joins_once() {
    let program = program(|| rmpi_safe::launch(1, |_| ()));
    let job = run(rmpirun(&["-n", "1", "sh", "-c", r#""$@"; "$@""#, "sh"]).args(program));
    assert!(!job.status.success());
    assert!(job.stderr.contains("another process has already joined the job as rank 0"), "{}", job.stderr);
}

#[test]
fn subprocesses_of_a_rank_have_jobs_of_their_own() {
    let program = program(|| match env::var("NESTED_RANKS") {
        Ok(ranks) => {
            rmpi_safe::launch(ranks.parse().unwrap(), |world| println!("nested in {}", world.size()))
        }
        Err(_) => rmpi_safe::launch(1, |world| {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(env::args_os().skip(1)).env("NESTED_RANKS", ["1", "3"][world.rank() as usize]);
            assert!(command.status().unwrap().success());
        }),
    });
    let job = run(rmpirun(&["-n", "2"]).args(program));
    assert_eq!(job.lines(), ["nested in 1", "nested in 3", "nested in 3", "nested in 3"]);
}

#[test]
fn a_foreign_launcher_is_refused_unless_it_started_one_process() {
    let program = program(introduce);
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let job = run(alone(&program).env(variable, "4"));
        assert!(
            !job.status.success() && job.stderr.contains("`system-mpi`") && job.stderr.contains(variable)
        );
        assert_eq!(run(alone(&program).env(variable, "1")).lines(), ["0 of 1"]);
        assert_eq!(
            run(rmpirun(&["-n", "2"]).args(&program).env(variable, "4")).lines(),
            ["0 of 2", "1 of 2"]
        );
    }
}

#[test]
fn a_garbled_ticket_is_refused() {
    let job = run(alone(&program(introduce)).env("RMPI_JOB", "v0,nonsense"));
    assert!(!job.status.success() && job.stderr.contains("not set by a launcher of this version"));
}

#[test]
fn each_program_of_a_job_knows_its_own_part() {
    let program = program(|| {
        let before = environment::info();
        assert_eq!((before.get("maxprocs"), before.get("thread_level")), (None, None));
        let universe = rmpi_safe::initialize().unwrap();
        let after = environment::info();
        assert!(before.iter().all(|(key, value)| after.get(key) == Some(value)));
        assert_eq!(after.get("thread_level"), Some("MPI_THREAD_SINGLE"));
        assert!(after.get("argv").unwrap().contains(" --exact --nocapture "));
        let (rank, part) = (universe.world().rank(), universe.appnum().unwrap());
        println!("{rank} in part {part} of {}", after.get("maxprocs").unwrap());
    });
    let job = run(rmpirun(&[]).args(&program).args([":", "-n", "2"]).args(&program));
    assert_eq!(job.lines(), ["0 in part 0 of 1", "1 in part 1 of 2", "2 in part 1 of 2"]);
}

#[test]
fn a_process_initializes_once_and_reports_its_state() {
    let program = program(|| {
        assert!(!rmpi_safe::is_initialized());
        let racers: Vec<_> = (0..4).map(|_| thread::spawn(rmpi_safe::initialize)).collect();
        let winners: Vec<_> = racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect();
        assert!(rmpi_safe::is_initialized() && !rmpi_safe::is_finalized());
        println!("{}", winners.len());
        drop(winners);
        assert!(
            rmpi_safe::is_initialized() && rmpi_safe::is_finalized() && rmpi_safe::initialize().is_none()
        );
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), ["1", "1"]);
}

#[test]
fn ranks_share_no_file_that_could_outlive_them() {
    let program = program(|| {
        rmpi_safe::launch(1, |world| {
            world.set_info(&CommHints::builder().use_shared_memory(true).build().into()).unwrap();
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let mut shared = maps.lines().filter(|line| line.contains(" rw-s ")).peekable();
            let is_anonymous = |line: &str| line.ends_with("/memfd:rmpi (deleted)");
            println!("{}", shared.peek().is_some() && shared.all(is_anonymous));
        });
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), ["true"; 2]);
}

#[test]
fn ranks_may_use_every_core_unless_they_are_bound() {
    let allowed = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().to_owned()
    };
    let program = program(|| rmpi_safe::launch(1, |_| println!("{}", allowed())));
    assert_eq!(run(rmpirun(&["-n", "4"]).args(&program)).lines(), [&allowed(); 4]);

    let job = run(rmpirun(&["-n", "2", "--bind-to", "core"]).args(&program));
    let cores: Vec<usize> = job.lines().iter().map(|line| line.parse().unwrap()).collect();
    assert_eq!(cores[0] == cores[1], rmpi_core::job::available_cores() == 1);
}
