//! Attribute callbacks that fail, or that call MPI.

use std::sync::{Arc, Mutex, OnceLock};

use rmpi_safe::attribute::{Key, Kind};
use rmpi_safe::datatype::UserDatatype;
use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::prelude::*;

use crate::communicators::{members, refusal};
use crate::keys::Log;

/// A key whose callbacks both fail. It notes deletes as [`Log::key`] does.
pub(crate) fn failing_key<K: Kind>(log: &Log) -> Key<K, i32> {
    let log = log.clone();
    Key::builder()
        .on_duplicate(|_, value| Err(Error::new(ErrorClass::NoMem, format!("cannot copy {value}"))))
        .on_delete(move |_, value| {
            log.note(format!("delete {value}"));
            Err(Error::new(ErrorClass::Io, format!("cannot delete {value}")))
        })
        .build()
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_failing_copy_fails_the_duplicate_on_its_rank_and_deletes_the_copies(
    world: SimpleCommunicator,
) -> Result<()> {
    let (log, failing) = (Log::default(), failing_key(&Log::default()));
    let keys: [CommKey<_>; 2] = [log.key(), log.key()];
    for culprit in 0..world.size() {
        let comm = world.duplicate();
        keys[0].set(&comm, 1)?;
        if comm.rank() == culprit {
            failing.set(&comm, 2)?;
        }
        keys[1].set(&comm, 3)?;
        for outcome in [comm.try_duplicate().map(drop), comm.start_duplicate()?.wait().map(drop)] {
            let expected = Error::new(ErrorClass::NoMem, "cannot copy 2");
            assert_eq!(outcome.err(), (comm.rank() == culprit).then_some(expected));
        }
        assert_eq!(log.take(), ["copy 1, copy 3, delete 13, delete 11"; 2].join(", "));
        assert_eq!(members(&comm), members(&world));
        assert_eq!(comm.free().is_err(), world.rank() == culprit);
        log.take();
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_failing_copy_leaves_no_rank_waiting_in_a_later_callback(world: SimpleCommunicator) -> Result<()> {
    let (comm, failing) = (world.duplicate(), failing_key(&Log::default()));
    if comm.rank() == 1 {
        failing.set(&comm, 1)?;
    }
    let private = CommKey::<SimpleCommunicator>::builder()
        .on_duplicate(|_, private| private.duplicate_with_info(&Info::new()).map(Some))
        .build();
    private.set(&comm, world.duplicate())?;
    assert_eq!(comm.try_duplicate().is_ok(), comm.rank() == 0);
    comm.barrier();
    assert_eq!(comm.free().is_ok(), world.rank() == 0);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_duplicate_that_fails_for_its_hints_deletes_the_copies(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    log.key().set(&world, 1)?;
    assert!(world.duplicate_with_info(&Info::from([("use_shared_memory", "perhaps")])).is_err());
    assert_eq!(log.take(), "copy 1, delete 11");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_failing_delete_is_reported_and_saves_no_value(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let key = failing_key(&log);
    key.set(&world, 1)?;
    assert_eq!(key.set(&world, 2), Err(Error::new(ErrorClass::Io, "cannot delete 1")));
    assert_eq!(key.delete(&world).unwrap_err().to_string(), "cannot delete 2");
    assert_eq!((key.delete(&world), log.take().as_str()), (Ok(false), "delete 1, delete 2"));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn freeing_runs_every_delete_and_reports_the_first_failure(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let laden = || {
        let comm = world.duplicate();
        let keys: [CommKey<_>; 4] = [log.key(), failing_key(&log), failing_key(&log), log.key()];
        keys.iter().zip(1..).for_each(|(key, value)| key.set(&comm, value).unwrap());
        comm
    };
    assert_eq!(laden().free().unwrap_err().to_string(), "cannot delete 3");
    assert_eq!(refusal(|| drop(laden())), "cannot delete 3");
    assert_eq!(log.take(), ["delete 4, delete 3, delete 2, delete 1"; 2].join(", "));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_datatypes_callbacks_fail_its_duplicate_and_its_free(_world: SimpleCommunicator) -> Result<()> {
    let (log, pair) = (Log::default(), UserDatatype::contiguous(2, &u8::equivalent_datatype()));
    let keys: [DatatypeKey<_>; 2] = [log.key(), failing_key(&log)];
    keys.iter().zip(1..).try_for_each(|(key, value)| key.set(&pair, value))?;
    assert_eq!(pair.duplicate().unwrap_err().to_string(), "cannot copy 2");
    assert_eq!(pair.free().unwrap_err().to_string(), "cannot delete 2");
    assert_eq!(log.take(), "copy 1, delete 11, delete 2, delete 1");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
#[should_panic(expected = "no copies")]
fn a_panicking_callback_ends_the_job(world: SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        CommKey::builder().on_duplicate(|_, ()| panic!("no copies")).build().set(&world, ())?;
    }
    world.start_duplicate()?.wait().map(drop)
}

#[rmpi_safe::test(ranks = 2)]
#[should_panic(expected = "too late")]
fn a_callback_that_panics_during_finalization_ends_the_job(world: SimpleCommunicator) -> Result<()> {
    CommKey::builder().on_delete(|_, ()| panic!("too late")).build().set(&world, ())
}

#[rmpi_safe::test(ranks = 1)]
fn a_delete_callback_may_delete_its_neighbours(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let neighbours: Arc<[CommKey<_>; 2]> = Arc::new([log.key(), log.key()]);
    let (keys, events) = (neighbours.clone(), log.clone());
    let middle = CommKey::builder()
        .on_delete(move |comm, ()| {
            events.note(format!("sees {:?}", keys[0].get(comm)));
            keys.iter().try_for_each(|key| key.delete(comm).map(drop))
        })
        .build();
    let comm = world.duplicate();
    let fill = || neighbours[0].set(&comm, 1).and(middle.set(&comm, ())).and(neighbours[1].set(&comm, 3));
    fill()?;
    middle.delete(&comm)?;
    assert_eq!(log.take(), "sees Some(1), delete 1, delete 3");
    assert!(middle.get(&comm).is_none() && neighbours.iter().all(|key| key.get(&comm).is_none()));
    fill()?;
    comm.free()?;
    assert_eq!(log.take(), "delete 3, sees Some(1), delete 1");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_delete_callback_may_drop_its_own_key_and_set_another(world: SimpleCommunicator) -> Result<()> {
    static OWN: Mutex<Option<CommKey<()>>> = Mutex::new(None);
    let (log, comm) = (Log::default(), world.duplicate());
    let late = log.key();
    let key = CommKey::builder()
        .on_delete(move |comm, ()| {
            let own = OWN.lock().unwrap().take().unwrap();
            assert_eq!(own.get(comm), None);
            drop(own);
            late.set(comm, 1)
        })
        .build();
    key.set(&comm, ())?;
    *OWN.lock().unwrap() = Some(key);
    comm.free()?;
    assert_eq!(log.take(), "delete 1");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_copy_callback_may_change_the_originals_attributes(world: SimpleCommunicator) -> Result<()> {
    static KEYS: OnceLock<[CommKey<i32>; 3]> = OnceLock::new();
    let log = Log::default();
    let meddler = CommKey::builder().on_duplicate(|comm, &value| {
        let [own, deleted, added] = KEYS.get().unwrap();
        own.delete(comm).and(deleted.delete(comm)).and(added.set(comm, 3))?;
        Ok(Some(value))
    });
    let keys = KEYS.get_or_init(|| [meddler.build(), log.key(), log.key()]);
    keys[0].set(&world, 1).and(keys[1].set(&world, 2))?;
    let copy = world.duplicate();
    assert_eq!(keys.each_ref().map(|key| key.get(&copy)), [Some(1.into()), None, None]);
    assert_eq!(keys.each_ref().map(|key| key.get(&world)), [None, None, Some(3.into())]);
    assert_eq!(log.take(), "delete 2");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn callbacks_may_run_collectives_on_their_communicator(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let events = log.clone();
    let key = CommKey::builder()
        .on_duplicate(|comm, _| Ok(Some(members(comm))))
        .on_delete(move |comm, ranks| {
            events.note(format!("{} {}", ranks.len(), members(comm).len()));
            Ok(())
        })
        .build();
    key.set(&world, Vec::new())?;
    let (first, second) = (world.start_duplicate()?, world.duplicate());
    drop((first.wait()?, second));
    assert_eq!(log.take(), format!("{0} {0}, {0} {0}", world.size()));
    Ok(())
}
