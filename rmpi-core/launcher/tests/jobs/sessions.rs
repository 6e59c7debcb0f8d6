//! Sessions without, before, beside and after the world.

use std::time::Duration;
use std::{process, thread};

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::session::WORLD_SET;

use crate::subject::{alone, program, rmpirun, run};

/// Uses messages, collectives, a window and an attribute on a new communicator of all, and gives this rank.
fn work(session: &Session) -> Result<Rank> {
    let all = session.communicator(WORLD_SET, "work")?;
    let (rank, size) = (all.rank(), all.size());
    CommKey::new().set(&all, ())?;
    // Sending first needs the credit that finalizing has taken away.
    all.send_to((rank + 1) % size, 0, &vec![rank; 1000])?;
    assert_eq!(all.receive_vec_from::<Rank>(ANY_SOURCE, 0)?.0, [(rank + size - 1) % size; 1000]);
    assert_eq!(all.all_reduce(vec![1; 1 << 17], Op::Sum)?[9], size);
    let mut window = Window::<Rank>::allocate(&all, 1)?;
    let epoch = window.fence()?;
    epoch.accumulate(0, 0, &[1], Op::Sum).and(epoch.close())?;
    assert_eq!(window.into_vec()?, [if rank == 0 { size } else { 0 }]);
    Ok(rank)
}

fn own_rank(session: &Session) -> Result<Rank> {
    Ok(session.group(WORLD_SET)?.rank().unwrap())
}

/// Long enough for a rank that waits for this one to fall asleep, and ask whether it is gone.
fn dawdle() {
    thread::sleep(Duration::from_millis(30));
}

/// Runs `main` alone, on three ranks, and on two nodes.
#[track_caller]
fn assert_succeeds(main: fn() -> Result<()>) {
    let program = program(|| main().map(|()| println!("done")).unwrap());
    assert_eq!(run(&mut alone(&program)).lines(), ["done"]);
    for nodes in ["0", "0,1"] {
        let mut job = rmpirun(&["-n", "3"]);
        assert_eq!(run(job.args(&program).env("RMPI_PRETEND_NODES", nodes)).lines(), ["done"; 3]);
    }
}

#[test]
fn follow_each_other_without_a_world() {
    assert_succeeds(|| {
        let first = Session::new()?;
        if work(&first)? == 1 {
            first.finalize();
            dawdle();
            work(&Session::new()?)?;
        } else {
            work(&first)?;
        }
        assert!(!rmpi_safe::is_initialized() && !rmpi_safe::is_finalized());
        Ok(())
    });
}

#[test]
fn come_before_beside_and_after_the_world() {
    assert_succeeds(|| {
        work(&Session::new()?)?;
        let universe = rmpi_safe::initialize().unwrap();
        let rank = work(&Session::new()?)?;
        universe.world().try_barrier()?;
        universe.finalize()?;
        for late in 0..2 {
            if rank == late {
                dawdle();
            }
            work(&Session::new()?)?;
        }
        assert!(rmpi_safe::is_finalized() && rmpi_safe::initialize().is_none());
        Ok(())
    });
}

#[test]
fn one_outlives_the_world_on_some_ranks_only() {
    assert_succeeds(|| {
        let universe = rmpi_safe::initialize().unwrap();
        let kept = (universe.world().rank() == 0).then(Session::new).transpose()?;
        if kept.is_some() {
            // It sees the others finalize.
            let (world, last) = (universe.world(), universe.world().size() - 1);
            assert!(last == 0 || world.receive_from::<u8>(last, 0).is_err());
        }
        universe.finalize()?;
        let session = kept.map_or_else(|| (dawdle(), Session::new()).1, Ok)?;
        work(&session).map(drop)
    });
}

#[test]
fn their_operations_and_attributes_go_on_through_the_worlds_end() {
    assert_succeeds(|| {
        let (universe, session) = (rmpi_safe::initialize().unwrap(), Session::new()?);
        let (all, key) = (session.communicator(WORLD_SET, "")?, CommKey::new());
        key.set(&all, 7)?;
        key.set(&universe.world(), 8)?;
        let receive = all.start_receive_into(ANY_SOURCE, 0, vec![0u8; 1 << 20])?;
        universe.finalize()?;
        assert_eq!((key.get_copy(&all), key.get_copy(&SimpleCommunicator::world())), (Some(7), None));
        all.send_to((all.rank() + 1) % all.size(), 0, &vec![1u8; 1 << 20])?;
        assert_eq!(receive.wait()?.0[9], 1);
        Ok(())
    });
}

#[test]
fn the_last_finishes_dropped_sends_and_owes_no_callbacks() {
    let program = program(|| {
        let session = Session::new().unwrap();
        let all = session.communicator(WORLD_SET, "").unwrap();
        CommKey::builder().on_delete(|_, ()| panic!("deleted")).build().set(&all, ()).unwrap();
        match all.rank() {
            0 => drop(all.start_send(1, 0, vec![1u8; 1 << 20])),
            _ => println!("{}", (dawdle(), all.receive_vec_from::<u8>(0, 0).unwrap()).1.0.len()),
        }
        std::mem::forget(all);
        session.finalize();
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), ["1048576"]);
}

#[test]
fn a_wait_for_a_rank_that_has_exited_is_an_error() {
    let program = program(|| {
        let after_world = std::env::var_os("AFTER_WORLD").is_some();
        let rank = match after_world {
            true => rmpi_safe::initialize().unwrap().world().rank(),
            false => own_rank(&Session::new().unwrap()).unwrap(),
        };
        if rank == 0 {
            let error = Session::new().unwrap().communicator(WORLD_SET, "").unwrap_err();
            assert_eq!(error.class(), ErrorClass::ProcAborted);
            println!("refused");
        }
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(&program)).lines(), ["refused"]);
    assert_eq!(run(rmpirun(&["-n", "2"]).args(&program).env("AFTER_WORLD", "")).lines(), ["refused"]);
}

#[test]
fn exiting_with_one_open_fails_the_job() {
    let program = program(|| {
        let session = Session::new().unwrap();
        if own_rank(&session).unwrap() == 1 {
            process::exit(0);
        }
    });
    run(rmpirun(&["-n", "2"]).args(program)).assert_failed(1, "rank 1 exited without finalizing");
}

#[test]
fn an_abort_after_the_last_waits_for_nobody() {
    let program = program(|| {
        let all = Session::new().and_then(|session| session.communicator(WORLD_SET, "")).unwrap();
        match all.rank() {
            0 => thread::sleep(Duration::from_secs(600)),
            _ => all.abort(7),
        }
    });
    run(rmpirun(&["-n", "2"]).args(program)).assert_failed(7, "rank 1 aborted the job with code 7");
}

#[test]
fn a_panic_that_drops_the_last_waits_for_nobody() {
    let program = program(|| {
        let session = Session::new().unwrap();
        assert_eq!(session.communicator(WORLD_SET, "").unwrap().rank(), 0);
        thread::sleep(Duration::from_secs(600));
    });
    run(rmpirun(&["-n", "2"]).args(program)).assert_failed(101, "rank 1 exited with status 101");
}
