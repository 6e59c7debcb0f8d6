//! Jobs in which no rank can ever go on.

use std::sync::mpsc;
use std::{mem, thread};

use rmpi_async::prelude::{AsyncComm, AsyncWindow};
use rmpi_safe::prelude::*;
use rmpi_safe::request::{WaitGuard, multiple_scope, scope};

use crate::subject::{alone, rmpirun, run};
use crate::table::{quiet_program, ranks, rows};

const FINALIZED: &str = "has finalized, and waits for the other ranks to";

fn both_receive_first(world: SimpleCommunicator) -> Result<()> {
    let other = world.size() - 1 - world.rank();
    world.receive_from::<u8>(other, 7)?;
    world.send_to(other, 7, &1u8)
}

#[test]
fn under_every_way_to_start_a_job() {
    let program = ranks(2, both_receive_first);
    let table = [
        "rank 0: a receive with tag 7 on MPI_COMM_WORLD waits for rank 1, at receive_from",
        "rank 1: a receive with tag 7 on MPI_COMM_WORLD waits for rank 0, at receive_from",
    ];
    run(&mut alone(&program)).assert_deadlock(&table);
    run(rmpirun(&["-n", "2", "sh", "-c", r#""$@"; true"#, "sh"]).args(&program)).assert_deadlock(&table);
}

#[test]
fn in_one_rank_without_a_launcher() {
    run(&mut alone(&ranks(1, both_receive_first))).assert_deadlock(&[
        "rank 0: a receive with tag 7 on MPI_COMM_WORLD waits for rank 0, at receive_from",
    ]);
}

#[test]
fn in_a_test() {
    let mut program = quiet_program(|| rmpi_safe::internal::test(2, &[], false, both_receive_first));
    program.retain(|word| word != "--nocapture");
    let harness = run(alone(&program).env_remove("RUST_TEST_NOCAPTURE"));
    assert_eq!((harness.status.code(), rows(&harness.stdout).len()), (Some(101), 2), "{}", harness.stdout);
    assert!(
        harness.stdout.contains("rmpi: deadlock: no rank can ever go on\n  rank 0: a receive with tag 7")
    );
}

#[test]
fn in_rsmpis_calls() {
    let program = ranks(8, |world| {
        let (first, mut value, long) = (world.process_at_rank(0), 0u8, vec![0u8; 1 << 20]);
        match world.rank() {
            0 => drop(world.process_at_rank(1).receive_vec_with_tag::<u8>(1)),
            1 => first.send_with_tag(&long[..], 2),
            2 => drop(world.any_process().probe()),
            3 => drop(scope(|scope| first.immediate_receive_into(scope, &mut value).wait())),
            4 => scope(|scope| {
                drop(WaitGuard::from(first.immediate_receive_into_with_tag(scope, &mut value, 4)))
            }),
            5 => multiple_scope(1, |scope, requests| {
                requests.add(first.immediate_receive_into_with_tag(scope, &mut value, 5));
                requests.wait_any();
            }),
            6 => drop(rmpi_safe::point_to_point::send_receive::<u8, _, _, _>(
                &1u8,
                &world.process_at_rank(7),
                &first,
            )),
            _ => world.process_at_rank(6).broadcast_into(&mut value),
        }
        Ok(())
    });
    run(&mut alone(&program)).assert_deadlock(&[
        "rank 0: a receive with tag 1 on MPI_COMM_WORLD waits for rank 1, at receive_vec_with_tag",
        "has not received a message of 1048576 bytes from rank 1 with tag 2 on MPI_COMM_WORLD",
        "rank 1: a send of 1048576 bytes with tag 2 on MPI_COMM_WORLD waits for rank 0, at send_with_tag",
        "rank 2: a probe with any tag on MPI_COMM_WORLD waits for any rank, at probe",
        "rank 3: a receive with any tag on MPI_COMM_WORLD waits for rank 0, at wait",
        "rank 4: a receive with tag 4 on MPI_COMM_WORLD waits for rank 0, at immediate_receive_into_with_tag",
        "rank 5: a receive with tag 5 on MPI_COMM_WORLD waits for rank 0, at wait_any",
        "rank 6: a receive with any tag on MPI_COMM_WORLD waits for rank 0, at rmpi_safe",
        "rank 7: a broadcast with root 6 on MPI_COMM_WORLD waits for rank 6, at broadcast_into",
        "has not received a message of 1 byte from rank 6 with tag 0 on MPI_COMM_WORLD",
    ]);
}

#[test]
fn in_requests_and_on_other_communicators() {
    let program = ranks(4, |world| {
        let (pair, other) =
            (world.try_split(Color::with_value(world.rank() % 2), 0)?.unwrap(), world.duplicate());
        pair.set_name("pair");
        match world.rank() {
            0 => pair.all_reduce(1, Op::Sum).map(drop),
            1 => pair.start_barrier()?.wait(),
            2 => {
                let mut requests = RequestSet::new();
                requests.insert(other.start_receive::<u8>(0, 1)?);
                requests.insert(other.start_receive::<u8>(1, 2)?);
                requests.wait_all().map(drop)
            }
            _ => pair.receive_vec_from::<u8>(0, 3).map(drop),
        }
    });
    run(&mut alone(&program)).assert_deadlock(&[
        r#"rank 0: an all-reduce on communicator "pair" waits for world rank 2, at all_reduce"#,
        r#"rank 1: a barrier on communicator "pair" waits for world rank 3, at wait"#,
        "rank 2: a receive with tag 1 on communicator # waits for world rank 0, at wait_all",
        "meanwhile a receive with tag 2 on communicator # waits for world rank 1",
        r#"rank 3: a receive with tag 3 on communicator "pair" waits for world rank 1, at receive_vec_from"#,
    ]);
}

#[test]
fn in_epochs() {
    let program = ranks(5, |world| {
        let mut window = Window::<u8>::allocate(&world, 1)?;
        window.set_name("grid");
        let rank = world.rank();
        if rank < 2 {
            let _own = window.lock(rank, [LockKind::Shared, LockKind::Exclusive][rank as usize])?;
            world.exchange::<u8>(Route::new(1 - rank, 1 - rank), &0u8)?;
            return window.lock(1 - rank, [LockKind::Shared, LockKind::Exclusive][rank as usize]).map(drop);
        }
        match rank {
            2 => window.start(&[3]).map(drop),
            3 => window.post(&[4])?.wait(),
            _ => window.fence().map(drop),
        }
    });
    let job = run(&mut alone(&program));
    let fence = rows(&job.stderr).pop().unwrap();
    assert!(
        fence.starts_with(r#"rank 4: an opening fence on window "grid" waits for world rank"#),
        "{fence}"
    );
    job.assert_deadlock(&[
        r#"rank 0: waits for a shared lock on rank 1's part of window "grid", held by rank 1, at lock"#,
        r#"rank 1: waits for the exclusive lock on rank 0's part of window "grid", held by rank 0, at lock"#,
        r#"rank 2: a start on window "grid" waits for world rank 3, at start"#,
        r#"rank 3: the end of a post epoch on window "grid" waits for world rank 4, at wait"#,
        &fence,
    ]);
}

#[test]
fn in_a_transfer_that_takes_its_lock_late_on_one_node_or_two() {
    let program = ranks(2, |world| {
        let mut window = Window::<u8>::allocate(&world, 1)?;
        window.set_name("grid");
        if world.rank() == 0 {
            let _local = window.local()?;
            return world.exchange::<u8>(Route::new(1, 1), &0u8).map(drop);
        }
        world.receive_from::<u8>(0, 0)?;
        window.lock_all()?.put(0, 0, &[1])
    });
    for nodes in ["0", "0,1"] {
        run(alone(&program).env("RMPI_PRETEND_NODES", nodes)).assert_deadlock(&[
            "rank 0: a receive with tag 0 on MPI_COMM_WORLD waits for rank 1, at exchange",
            r#"rank 1: waits for a shared lock on rank 0's part of window "grid", held by rank 0, at put"#,
        ]);
    }
}

#[test]
fn in_a_file_a_partitioned_message_and_a_generalized_request() {
    let program = ranks(3, |world| {
        std::env::set_current_dir(env!("CARGO_MANIFEST_DIR"))?;
        let file = File::<u8>::open(&world, "Cargo.toml")?;
        match world.rank() {
            0 => file.read_all(&mut [0]).map(drop),
            1 => {
                let mut receive = world.partitioned_receive(2, 0, vec![0u8], 1)?;
                receive.start()?;
                receive.wait().map(drop)
            }
            _ => {
                let (request, _completer) = OwnedRequest::generalized(|_| ())?;
                request.wait()
            }
        }
    });
    let job = run(&mut alone(&program));
    let read = rows(&job.stderr).remove(0);
    assert!(
        read.starts_with(r#"rank 0: a collective read on file "Cargo.toml" waits for world rank"#),
        "{read}"
    );
    assert!(read.ends_with(", at read_all"), "{read}");
    job.assert_deadlock(&[
        &read,
        "rank 1: a partitioned receive on MPI_COMM_WORLD waits for rank 2, at wait",
        "rank 2: waits for a generalized request to be completed, at wait",
    ]);
}

#[test]
fn when_the_only_partners_have_finalized() {
    let program = ranks(4, |world| {
        let window = Window::<u8>::allocate(&world, 1)?;
        if world.rank() >= 2 {
            mem::forget(window.lock(0, LockKind::Shared)?);
        }
        world.barrier();
        match world.rank() {
            0 => world.receive_from::<u8>(ANY_SOURCE, 0).map(drop)?,
            1 => window.lock(0, LockKind::Exclusive).map(drop)?,
            _ => mem::forget(window),
        }
        Ok(())
    });
    run(&mut alone(&program)).assert_deadlock(&[
        "rank 0: a receive with tag 0 on MPI_COMM_WORLD waits for any rank, at receive_from",
        "rank 1: waits for the exclusive lock on rank 0's part of window # held by ranks 2-3, at lock",
        &format!("ranks 2-3: {FINALIZED}"),
    ]);
}

#[test]
fn in_threads_and_in_a_programs_own_channel() {
    let program = ranks(2, |world| {
        let (_sender, receiver) = mpsc::channel::<()>();
        if world.rank() == 0 {
            thread::scope(|scope| {
                scope.spawn(|| world.receive_from::<u8>(1, 1));
                scope.spawn(|| world.probe_from(1, 2));
            });
        }
        receiver.recv().unwrap();
        Ok(())
    });
    run(&mut alone(&program)).assert_deadlock(&[
        "rank 0: a receive with tag 1 on MPI_COMM_WORLD waits for rank 1, at receive_from",
        "a probe with tag 2 on MPI_COMM_WORLD waits for rank 1, at probe_from",
        "rank 1: sleeps or waits outside MPI",
    ]);
}

#[test]
fn in_futures() {
    async fn body(world: AsyncComm) -> Result<()> {
        let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
        window.set_name("cells");
        let _held = window.lock(world.rank(), LockKind::Exclusive).await?;
        world.barrier().await?;
        if world.rank() == 0 {
            let task = tokio::spawn(world.receive::<u8>(1, 5));
            window.lock(1, LockKind::Shared).await?;
            return task.await.unwrap().map(drop);
        }
        world.all_reduce(1, Op::Sum).await.map(drop)
    }
    let program = ranks(2, |world| {
        let workers = (world.rank() == 0).then_some(2);
        rmpi_async::internal::block_on(world, workers, body)
    });
    run(&mut alone(&program)).assert_deadlock(&[
        "rank 0: a receive with tag 5 on MPI_COMM_WORLD waits for rank 1, at receive",
        r#"waits for a shared lock on rank 1's part of window "cells", held by rank 1, at lock"#,
        "rank 1: an all-reduce on MPI_COMM_WORLD waits for rank 0, at all_reduce",
    ]);
}

#[test]
fn the_table_of_256_ranks_is_short() {
    let program = ranks(256, |world| match world.rank() {
        rank @ ..200 => world.receive_from::<u8>((rank + 1) % 200, rank).map(drop),
        rank if rank % 2 == 0 => world.probe_from(0, 0).map(drop),
        _ => Ok(()),
    });
    run(&mut alone(&program)).assert_deadlock(&[
        "rank 0: a receive with tag 0 on MPI_COMM_WORLD waits for rank 1, at receive_from",
        "rank 1: a receive with tag 1 on MPI_COMM_WORLD waits for rank 2, at receive_from",
        "rank 2: a receive with tag 2 on MPI_COMM_WORLD waits for rank 3, at receive_from",
        "ranks 3-199: the same, with other numbers",
        "ranks 200, 202, 204, 206, 208, 210 and 22 more: a probe with tag 0 on MPI_COMM_WORLD waits for rank 0, at \
         probe_from",
        &format!("ranks 201, 203, 205, 207, 209, 211 and 22 more: {FINALIZED}"),
    ]);
}
