//! Jobs that start jobs. Each test's program is the parent and, with a role, the children.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, thread};

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::processes::Program;
use rmpi_safe::topology::{GroupRelation, InterCommunicator, MergeOrder};
use rmpi_safe::{MpiError, environment, launch};

use crate::subject::{Ended, alone, end, linger, program, rmpirun, run, start};

/// This program again.
pub(crate) fn again(role: &str, ranks: usize) -> Program {
    let program = Program::builder().path(env::current_exe().unwrap()).arguments(env::args_os().skip(1));
    program.variables([("ROLE", role)]).ranks(ranks).build()
}

pub(crate) fn role() -> String {
    env::var("ROLE").unwrap_or_default()
}

pub(crate) fn on_ranks(ranks: usize, main: fn(SimpleCommunicator) -> Result<()>) -> Ended {
    let program = program(|| launch(1, main).unwrap());
    run(rmpirun(&["-n", &ranks.to_string()]).args(program))
}

/// The intercommunicator to the parent, or else to `ranks` new children.
fn family(world: &SimpleCommunicator, ranks: usize) -> Result<InterCommunicator> {
    world.parent().map_or_else(|| world.spawn_job(world.size() - 1, [again("child", ranks)]), Ok)
}

fn merged(inter: &InterCommunicator) -> SimpleCommunicator {
    inter.merge(if role().is_empty() { MergeOrder::Low } else { MergeOrder::High })
}

fn await_death(process: u32) {
    while fs::exists(format!("/proc/{process}")).unwrap() {
        thread::sleep(Duration::from_millis(5));
    }
}

/// Every rank swaps messages of each protocol with every rank of the other group.
pub(crate) fn converse(inter: &InterCommunicator) -> Result<()> {
    for len in [0, 1, 1000, 30_000, 300_000] {
        let message =
            |from: Rank, to: Rank| (0..len).map(|index| index + 100 * from + to).collect::<Vec<_>>();
        let (rank, others) = (inter.rank(), 0..inter.remote_size());
        let sends = others.clone().map(|to| inter.start_send(to, 7, message(rank, to)));
        let sends = sends.collect::<Result<Vec<_>>>()?;
        for _ in others {
            let (data, status) = inter.receive_vec_from::<i32>(ANY_SOURCE, 7)?;
            assert!(data == message(status.source_rank(), rank));
        }
        sends.into_iter().try_for_each(|send| send.wait().map(drop))?;
        inter.try_barrier()?;
    }
    Ok(())
}

#[test]
fn children_have_a_world_of_their_own_and_the_parents_as_the_other_group() {
    let job = on_ranks(2, |world| {
        let inter = family(&world, 3)?;
        assert_eq!(inter.group().compare(&world.group()), GroupRelation::Identical);
        assert_eq!(inter.remote_group().intersection(&world.group()).size(), 0);
        converse(&inter)?;
        let (theirs, name) = (inter.all_gather(world.rank())?, inter.get_name());
        println!("{} {} of {}: {theirs:?} {name}", role(), world.rank(), world.size());
        Ok(())
    });
    let child = |rank| format!("child {rank} of 3: [0, 1] MPI_COMM_PARENT");
    assert_eq!(job.lines(), [" 0 of 2: [0, 1, 2] ", " 1 of 2: [0, 1, 2] ", &child(0), &child(1), &child(2)]);
}

#[test]
fn several_programs_make_one_world_in_their_order() {
    let program = program(|| {
        let universe = rmpi_safe::initialize().unwrap();
        let world = universe.world();
        if world.parent().is_none() {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(env::args_os().skip(1)).env("ROLE", "b").env_remove("TMPDIR").current_dir("/proc");
            assert_eq!(
                world.spawn_job(0, [again("a", 2), Program::like(&command, 1)]).unwrap().remote_size(),
                3
            );
            return;
        }
        let is_moved = environment::info().get("wdir") == Some("/proc") && env::var("TMPDIR").is_err();
        let input = std::io::read_to_string(std::io::stdin()).unwrap();
        println!("{} {} {:?} {is_moved} {input:?}", world.rank(), role(), universe.appnum());
    });
    let job = run(alone(&program).stdin(fs::File::open("/proc/version").unwrap()));
    assert_eq!(job.lines(), [r#"0 a Some(0) false """#, r#"1 a Some(0) false """#, r#"2 b Some(1) true """#]);
}

#[test]
fn the_merged_communicator_does_what_others_do() {
    let job = on_ranks(2, |world| {
        // Ids that the jobs have used apart must not meet those that they now make together.
        let own: Vec<_> = (0..20).map(|_| world.duplicate()).collect();
        own.iter().try_for_each(|comm| comm.send_to(world.rank(), 0, &-1))?;
        let all = merged(&family(&world, 3)?);
        let (rank, right, left) = (all.rank(), (all.rank() + 1) % 5, (all.rank() + 4) % 5);
        for comm in (0..20).map(|_| all.duplicate()) {
            assert_eq!(comm.exchange::<Rank>(Route::new(right, ANY_SOURCE), &rank)?.0, left);
        }
        own.iter().try_for_each(|comm| comm.receive_from::<i32>(ANY_SOURCE, 0).map(drop))?;

        // Often enough for the ranks of each job to get shared memory.
        for round in 0..100 {
            assert_eq!(all.all_reduce(vec![rank; 1 + round * 50], Op::Sum)?[round], 10);
        }
        assert_eq!(all.all_to_all([rank; 5])?, [0, 1, 2, 3, 4]);
        assert_eq!(all.split_shared(0).size(), world.size());
        let mixed = all.group().include(&[4, 0, 3]);
        for part in [all.split_by_subgroup_collective(&mixed), all.split_by_subgroup(&mixed)] {
            assert_eq!(
                part.map(|part| part.all_gather(rank)).transpose()?,
                mixed.rank().map(|_| vec![4, 0, 3])
            );
        }

        let mut window = Window::from_vec(&all, vec![0, 0])?;
        window.fence()?.put(right, 0, &[rank])?;
        window.lock(4, LockKind::Exclusive)?.accumulate(4, 1, &[rank], Op::Sum)?;
        assert_eq!(window.into_vec()?, [left, if rank == 4 { 10 } else { 0 }]);

        let file = File::<i32>::create(&all, "ranks")?;
        file.write_at_all(rank as u64, &[rank])?;
        file.close()?;
        if rank == 0 {
            println!("{:?}", fs::read("ranks")?.into_iter().step_by(4).collect::<Vec<_>>());
            fs::remove_file("ranks")?;
        }
        Ok(())
    });
    assert_eq!(job.lines(), ["[0, 1, 2, 3, 4]"]);
}

#[test]
fn a_window_is_served_until_the_other_job_is_done_with_it() {
    let job = on_ranks(1, |world| {
        let window = Window::from_vec(&merged(&family(&world, 1)?), vec![42])?;
        if role().is_empty() {
            thread::sleep(Duration::from_millis(100));
            println!("{}", window.lock(1, LockKind::Shared)?.fetch(1, 0)?);
        }
        Ok(())
    });
    assert_eq!(job.lines(), ["42"]);
}

#[test]
fn a_window_connects_two_jobs_until_it_is_freed() {
    let program = program(|| {
        launch(1, |world| -> Result<()> {
            let inter = family(&world, 2)?;
            let window = Window::<u32>::allocate(&merged(&inter), 1)?;
            let ids = inter.all_gather(process::id())?;
            inter.disconnect()?;
            if env::var("FREE").is_ok() {
                window.free()?;
            }
            if role() == "child" {
                world.barrier();
                world.abort(3);
            }
            await_death(ids[0]);
            thread::sleep(Duration::from_millis(if env::var("FREE").is_ok() { 50 } else { 60_000 }));
            println!("unharmed");
            Ok(())
        })
        .unwrap()
    });
    let (kept, freed) = (run(&mut alone(&program)), run(alone(&program).env("FREE", "")));
    assert!(kept.stderr.starts_with("rmpi: a connected job failed") && !kept.stdout.contains("unharmed"));
    assert!(freed.stderr.starts_with("rmpi: a spawned job failed") && freed.stdout.contains("unharmed"));
}

#[test]
fn two_spawned_jobs_that_have_never_met_are_joined_through_their_parent() {
    let job = on_ranks(1, |world| {
        // The parent and the first children are one group, and the second children are the other.
        let inter = match (&*role(), world.parent()) {
            ("second", Some(parent)) => {
                world.create_intercommunicator(0, Some(parent.process_at_rank(0)), 5)?
            }
            (_, Some(parent)) => parent.merge(MergeOrder::Low).create_intercommunicator(2, None, 5)?,
            (_, None) => {
                let first = world.spawn_job(0, [again("first", 2)])?.merge(MergeOrder::High);
                let second = world.spawn_job(0, [again("second", 2)])?;
                first.create_intercommunicator(2, Some(second.process_at_rank(0)), 5)?
            }
        };
        converse(&inter)?;
        println!("{} {}", role(), inter.remote_size());
        Ok(())
    });
    assert_eq!(job.lines(), [" 2", "first 2", "first 2", "second 3", "second 3"]);
}

#[test]
fn children_spawn_too_and_a_mere_subprocess_has_no_parent() {
    let job = on_ranks(1, |world| {
        println!("{}: {}", role(), world.parent().is_some());
        if role().is_empty() {
            world.spawn_job(0, [again("child", 1)])?;
        } else if role() == "child" {
            world.spawn_job(0, [again("grandchild", 1)])?;
            for launcher in [&[][..], &[env!("CARGO_BIN_EXE_rmpirun"), "-n", "1"]] {
                let status =
                    Command::new("env").arg("ROLE=other").args(launcher).args(env::args_os()).status();
                assert!(status?.success());
            }
        }
        Ok(())
    });
    assert_eq!(job.lines(), [": false", "child: true", "grandchild: true", "other: false", "other: false"]);
}

#[test]
fn a_spawn_that_fails_does_so_on_every_rank_and_the_job_goes_on() {
    let job = on_ranks(2, |world| {
        if world.parent().is_some() {
            linger();
        }
        let other = |path| Program::builder().path(path).build();
        for (programs, message) in [
            (vec![again("child", 1), other("./missing")], "cannot start ./missing: no such program"),
            (vec![again("child", 1), other("false")], "rank 1 exited with status 1"),
            (vec![other("true")], "rank 0 exited without joining the job"),
            (vec![again("child", 0)], "on one node a job has 1 to 4096 ranks, not 0"),
        ] {
            let error = world.spawn_job(0, programs).unwrap_err();
            assert_eq!(
                (error.class(), error.to_string()),
                (ErrorClass::Spawn, format!("cannot spawn: {message}"))
            );
        }
        assert_eq!(world.spawn_job(0, []).unwrap_err().class(), ErrorClass::Arg);
        assert_eq!(world.spawn_job(2, [other("true")]).unwrap_err().class(), ErrorClass::Root);
        assert_eq!(world.spawn_job(world.rank(), [other("true")]).unwrap_err().class(), ErrorClass::Arg);
        let root = world.process_at_rank(0);
        assert!(matches!(root.spawn(&Command::new("./missing"), 2), Err(MpiError::Spawn(2, 2))));
        world.try_barrier()
    });
    assert_eq!(
        (job.lines(), &*job.stderr),
        (vec![], "rmpi: cannot spawn: cannot start ./missing: no such program\n")
    );
}

#[test]
fn a_job_that_spans_nodes_gets_the_error_of_each_call() {
    let program = program(|| {
        launch(1, |world| {
            let port = "rmpi-1".parse::<rmpi_safe::processes::PortName>().unwrap();
            let errors = [
                world.spawn_job(0, [again("child", 1)]).unwrap_err(),
                world.connect(0, port, None).unwrap_err(),
                rmpi_safe::processes::Port::open().unwrap_err(),
            ];
            assert!(errors.iter().all(|error| error.to_string().starts_with("a job that spans nodes")));
            println!("{:?}", errors.map(|error| error.class()));
        })
    });
    let job = run(rmpirun(&["-n", "2", "-x", "RMPI_PRETEND_NODES=0,1"]).args(program));
    assert_eq!(job.lines(), ["[Spawn, Port, Port]"; 2]);
}

#[test]
fn a_child_that_dies_ends_its_parents() {
    let job = on_ranks(2, |world| {
        let inter = family(&world, 2)?;
        inter.try_barrier()?;
        if role() == "child" && world.rank() == 1 {
            process::abort();
        }
        inter.receive_from::<u8>(ANY_SOURCE, 0).map(drop)
    });
    job.assert_failed(134, "a connected job failed: rank 1 was killed by SIGABRT");
}

#[test]
fn a_parent_that_fails_ends_its_children() {
    let job = on_ranks(2, |world| {
        family(&world, 2)?.try_barrier()?;
        if role().is_empty() && world.rank() == 1 {
            world.abort(9)
        } else {
            linger()
        };
        Ok(())
    });
    job.assert_failed(9, "rank 1 aborted the job with code 9");
}

#[test]
fn a_killed_launcher_takes_children_along_that_have_disconnected() {
    let program = program(|| {
        launch(1, |world| {
            family(&world, 2).unwrap().disconnect().unwrap();
            if !role().is_empty() {
                linger();
            }
        })
    });
    let mut job = start(rmpirun(&["-n", "2"]).args(program), 2);
    job.kill().unwrap();
    assert_eq!(end(job).status.signal(), Some(9));
}

#[test]
fn disconnecting_delivers_what_was_sent_and_then_a_failure_is_only_reported() {
    let job = on_ranks(1, |world| {
        let (inter, key) = (
            family(&world, 1)?,
            CommKey::builder().on_delete(|_, ()| Ok(writeln!(std::io::stdout(), "deleted")?)),
        );
        key.build().set(&inter, ())?;
        if role() == "child" {
            drop(inter.start_send(0, 0, vec![process::id(); 1 << 18])?);
            inter.disconnect()?;
            assert!(world.parent().is_none());
            world.abort(3);
        }
        let (ids, _) = inter.receive_vec_from::<u32>(0, 0)?;
        inter.disconnect()?;
        await_death(ids[(1 << 18) - 1]);
        assert_eq!(world.disconnect().unwrap_err().class(), ErrorClass::Comm);
        println!("unharmed");
        Ok(())
    });
    assert_eq!(job.stdout.matches("deleted").count(), 2);
    assert!(job.stdout.contains("unharmed") && job.status.code() == Some(3));
    assert!(job.stderr.starts_with("rmpi: a spawned job failed: rank 0 aborted the job with code 3\n"));
}

#[test]
fn calls_that_need_a_job_which_has_finalized_are_errors() {
    let job = on_ranks(1, |world| {
        let inter = family(&world, 1)?;
        if role() == "child" {
            let long = inter.send_to(0, 0, &vec![0u8; 1 << 20]).unwrap_err();
            let errors =
                [inter.receive_from::<u8>(0, 0).unwrap_err(), long, inter.try_barrier().unwrap_err()];
            println!("{:?}", errors.map(|error| error.class()));
        }
        Ok(())
    });
    assert_eq!(job.lines(), ["[ProcAborted, ProcAborted, ProcAborted]"]);
}

#[test]
fn waiting_for_a_slow_job_is_no_deadlock() {
    let job = on_ranks(2, |world| {
        let inter = family(&world, 2)?;
        for turn in ["", "child"] {
            thread::sleep(Duration::from_millis(if role() == turn { 500 } else { 0 }));
            inter.try_barrier()?;
        }
        println!("done");
        Ok(())
    });
    assert_eq!(job.lines(), ["done"; 4]);
}

#[test]
fn job_after_job_leaves_no_thread_descriptor_or_mapping() {
    let job = on_ranks(1, |world| {
        if let Some(parent) = world.parent() {
            Window::<u8>::allocate(&merged(&parent), 1)?.free()?;
            return parent.send_to(0, 0, &[0u8; 1000]).and(parent.disconnect());
        }
        let count = |name| fs::read_dir(format!("/proc/self/{name}")).unwrap().count();
        let shared = || fs::read_to_string("/proc/self/maps").unwrap().matches("memfd:rmpi").count();
        let holdings = || (count("task"), count("fd"), shared());
        let before = holdings();
        for _ in 0..30 {
            let child = family(&world, 1)?;
            Window::<u8>::allocate(&merged(&child), 1)?.free()?;
            child.receive_vec_from::<u8>(0, 0).and(child.disconnect())?;
        }
        let patience = std::time::Instant::now() + Duration::from_secs(30);
        // Windows have started the thread that makes progress, and keep the memory of the last for the next.
        while holdings() != (before.0 + 1, before.1, before.2 + 1) {
            assert!(std::time::Instant::now() < patience, "{before:?} has become {:?}", holdings());
            thread::sleep(Duration::from_millis(5));
        }
        println!("flat");
        Ok(())
    });
    assert_eq!(job.lines(), ["flat"]);
}
