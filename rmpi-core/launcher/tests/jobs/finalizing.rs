//! What finalization does with attributes, and what works afterwards.

use std::sync::{Arc, Mutex};
use std::{mem, thread};

use rmpi_safe::attribute::{Key, Kind};
use rmpi_safe::datatype::UserDatatype;
use rmpi_safe::environment::{self, Universe};
use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::prelude::*;

use crate::subject::{program, rmpirun, run};

static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn note(event: impl Into<String>) -> Result<()> {
    EVENTS.lock().unwrap().push(event.into());
    Ok(())
}

/// A key that notes the value that it deletes, and gives duplicates `copy`.
fn key<K: Kind>() -> Key<K, &'static str> {
    Key::builder()
        .on_duplicate(|_, _| note("copying").map(|()| Some("copy")))
        .on_delete(|_, value| note(*value))
        .build()
}

/// Runs `main` on two ranks, and checks what each has noted when it returns.
#[track_caller]
fn assert_events(main: fn(Universe) -> Result<()>, expected: &str) {
    let program = program(|| {
        main(rmpi_safe::initialize().unwrap()).unwrap();
        println!("{}", EVENTS.lock().unwrap().join(", "));
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), [expected; 2]);
}

#[test]
fn deletes_those_of_self_newest_first_then_the_worlds_then_the_rest() {
    let main = |universe: Universe| {
        let (world, own) = (universe.world(), SimpleCommunicator::self_comm());
        let (leaked, kept) = (world.duplicate(), UserDatatype::contiguous(2, &u8::equivalent_datatype()));
        let (a, b) = (key(), key());
        a.set(&own, "overwritten")?;
        b.set(&own, "b")?;
        a.set(&own, "a")?;
        a.set(&world, "world")?;
        a.set(&leaked, "leaked")?;
        key().set(&kept, "datatype")?;
        key().set(&u8::equivalent_datatype(), "predefined")?;
        drop((a, b));
        mem::forget(leaked);
        universe.finalize()?;
        note("finalized").and(kept.free())
    };
    assert_events(main, "overwritten, a, b, world, predefined, datatype, leaked, finalized");
}

#[test]
fn set_duplicate_finalize_is_one_copy_and_two_deletes() {
    let main = |universe: Universe| {
        key().set(&universe.world(), "original")?;
        let copy = universe.world().duplicate();
        drop(universe);
        note("finalized").and(copy.free())
    };
    assert_events(main, "copying, original, copy, finalized");
}

#[test]
fn deletes_those_of_leaked_and_cached_windows() {
    let main = |universe: Universe| {
        let world = universe.world();
        let (leaked, cached) = (Window::<u8>::allocate(&world, 1)?, Window::<u8>::allocate(&world, 1)?);
        key().set(&cached, "cached")?;
        key().set(&leaked, "leaked")?;
        CommKey::new().set(&world, cached)?;
        mem::forget(leaked);
        universe.finalize().and(note("finalized"))
    };
    assert_events(main, "cached, leaked, finalized");
}

#[test]
fn mpi_works_within_its_callbacks() {
    let main = |universe: Universe| {
        let talker = CommKey::builder()
            .on_delete(|_, ()| {
                let (comm, mut sum) = (SimpleCommunicator::world().try_duplicate()?, 0);
                comm.all_reduce_into(&1, &mut sum, SystemOperation::sum());
                key().set(&SimpleCommunicator::self_comm(), "late")?;
                note(format!("{sum} ranks, finalized: {}", rmpi_safe::is_finalized()))
            })
            .build();
        talker.set(&SimpleCommunicator::self_comm(), ())?;
        let other = universe.world().duplicate();
        talker.set(&other, ())?;
        universe.finalize()
    };
    assert_events(main, "2 ranks, finalized: false, late, 2 ranks, finalized: false, late");
}

#[test]
fn a_private_duplicate_on_the_world_is_usable_until_it_goes() {
    let main = |universe: Universe| {
        let (world, inner) = (universe.world(), Arc::new(key()));
        let private = world.duplicate();
        inner.set(&private, "inner")?;
        let outer = CommKey::<SimpleCommunicator>::builder()
            .on_delete(move |_, private| {
                private.barrier();
                note(format!("sees {:?}", inner.get(private)))?;
                inner.delete(private).map(drop)
            })
            .build();
        outer.set(&world, private)?;
        universe.finalize()
    };
    assert_events(main, r#"sees Some("inner"), inner"#);
}

#[test]
fn reports_a_failing_callback_and_goes_on() {
    let main = |universe: Universe| {
        let failing = CommKey::builder().on_delete(|_, ()| Err(Error::new(ErrorClass::Io, "disk full")));
        key().set(&universe.world(), "world")?;
        failing.build().set(&SimpleCommunicator::self_comm(), ())?;
        note(format!("{}, finalized: {}", universe.finalize().unwrap_err(), rmpi_safe::is_finalized()))
    };
    assert_events(main, "world, disk full, finalized: true");
}

#[test]
fn afterwards_handles_give_errors_and_info_still_works() {
    let main = |universe: Universe| {
        let (world, key) = (universe.world(), key());
        key.set(&world, "world")?;
        drop(universe);
        let info = Info::from([("key", "value")]);
        for error in [
            key.set(&world, "late").unwrap_err(),
            world.try_duplicate().unwrap_err(),
            world.start_duplicate().and_then(OwnedRequest::wait).unwrap_err(),
            world.try_split(Color::with_value(0), 0).unwrap_err(),
            world.set_info(&info).unwrap_err(),
        ] {
            assert!(error.to_string().contains("finalized"), "{error}");
        }
        let ranks = thread::spawn(|| environment::info().delete("maxprocs")).join().unwrap()?;
        note(format!("{:?} on {ranks} ranks", key.get(&world)))
    };
    assert_events(main, "world, None on 2 ranks");
}
