//! Attribute keys: setting, getting, deleting and copying, and the life of a key.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use rmpi_safe::attribute::{Key, Kind};
use rmpi_safe::datatype::UserDatatype;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{CommunicatorRelation, MergeOrder, SplitType};

/// What callbacks have done, in order.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn note(&self, event: impl Into<String>) {
        self.0.lock().unwrap().push(event.into());
    }

    /// The events since the last call, between commas.
    pub(crate) fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }

    /// A key that gives duplicates its value plus 10, and notes `copy 1` and `delete 1`.
    pub(crate) fn key<K: Kind>(&self) -> Key<K, i32> {
        let (copies, deletes) = (self.clone(), self.clone());
        Key::builder()
            .on_duplicate(move |_, value| {
                copies.note(format!("copy {value}"));
                Ok(Some(value + 10))
            })
            .on_delete(move |_, value| {
                deletes.note(format!("delete {value}"));
                Ok(())
            })
            .build()
    }
}

#[rmpi_safe::test(ranks = [1, 3])]
fn values_are_private_to_a_rank_a_key_and_an_object(world: SimpleCommunicator) -> Result<()> {
    let other = world.duplicate();
    // Ranks make different numbers of keys, and none waits for another.
    let keys: Vec<CommKey<Rank>> = (0..=world.rank()).map(|_| CommKey::new()).collect();
    for (key, value) in keys.iter().zip(world.rank()..) {
        assert_eq!(key.get(&world), None);
        key.set(&world, value)?;
        key.set(&other, -value)?;
    }
    world.barrier();
    for (key, value) in keys.iter().zip(world.rank()..) {
        assert_eq!(
            (*key.get(&SimpleCommunicator::world()).unwrap(), *key.get(&other).unwrap()),
            (value, -value)
        );
        assert_eq!(
            (key.get_copy(&world), key.get_copy(&SimpleCommunicator::self_comm())),
            (Some(value), None)
        );
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn an_empty_value_is_present(world: SimpleCommunicator) -> Result<()> {
    let (unit, option) = (CommKey::new(), CommKey::<Option<u8>>::new());
    unit.set(&world, ())?;
    option.set(&world as &dyn Communicator, None)?;
    assert_eq!((unit.get(&world).as_deref(), option.get(&world).as_deref()), (Some(&()), Some(&None)));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn overwriting_and_deleting_run_the_callback_once(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let key: CommKey<_> = log.key();
    for value in [1, 1, 2] {
        key.set(&world, value)?;
    }
    assert_eq!(log.take(), "delete 1, delete 1");
    assert_eq!([key.delete(&world)?, key.delete(&world)?], [true, false]);
    assert_eq!((log.take().as_str(), key.get(&world)), ("delete 2", None));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_value_is_dropped_after_its_callback_and_its_last_reader(world: SimpleCommunicator) -> Result<()> {
    struct Noisy(Log);
    impl Drop for Noisy {
        fn drop(&mut self) {
            self.0.note("drop");
        }
    }
    let log = Log::default();
    let key = CommKey::<Noisy>::builder()
        .on_delete(|_, value| {
            value.0.note("delete");
            Ok(())
        })
        .build();
    key.set(&world, Noisy(log.clone()))?;
    key.set(&world, Noisy(log.clone()))?;
    assert_eq!(log.take(), "delete, drop");
    let reader = key.get(&world);
    key.delete(&world)?;
    assert_eq!(log.take(), "delete");
    drop(reader);
    assert_eq!(log.take(), "drop");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_dropped_keys_attribute_keeps_its_callbacks_and_meets_no_later_key(
    world: SimpleCommunicator,
) -> Result<()> {
    let (log, comm) = (Log::default(), world.duplicate());
    log.key().set(&comm, 1)?;
    assert_eq!(log.take(), "");
    for _ in 0..100 {
        let later = CommKey::new();
        assert_eq!(later.get(&comm), None);
        later.set(&comm, 5)?;
        later.delete(&comm)?;
    }
    let copy = comm.duplicate();
    drop(comm);
    drop((copy.duplicate(), copy));
    assert_eq!(log.take(), "copy 1, delete 1, copy 11, delete 21, delete 11");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn freeing_deletes_the_newest_first_and_an_overwrite_is_new(world: SimpleCommunicator) -> Result<()> {
    let (log, comm) = (Log::default(), world.duplicate());
    let keys: [CommKey<_>; 3] = [log.key(), log.key(), log.key()];
    for (key, value) in [(2, 1), (0, 2), (1, 3), (2, 4)] {
        keys[key].set(&comm, value)?;
    }
    comm.free()?;
    assert_eq!(log.take(), "delete 1, delete 4, delete 3, delete 2");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn freeing_deletes_at_once_although_an_operation_is_pending(world: SimpleCommunicator) -> Result<()> {
    let (log, comm) = (Log::default(), world.duplicate());
    log.key().set(&comm, 1)?;
    if world.rank() == 0 {
        let receive = comm.start_receive::<u8>(1, 0)?;
        comm.free()?;
        assert_eq!(log.take(), "delete 1");
        world.barrier();
        assert_eq!(receive.wait()?.0, 7);
    } else {
        world.barrier();
        comm.send_to(0, 0, &7u8)?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn every_form_of_duplicate_asks_each_key_once(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let (copied, plain) = (log.key(), CommKey::new());
    let declined = CommKey::builder()
        .on_duplicate(|old, _| {
            assert_eq!(old.compare(&SimpleCommunicator::world()), CommunicatorRelation::Identical);
            Ok(None)
        })
        .build();
    let shared = CommKey::<Arc<u8>>::builder().on_duplicate(|_, value| Ok(Some(value.clone()))).build();
    [&copied, &plain, &declined].into_iter().try_for_each(|key| key.set(&world, 1))?;
    shared.set(&world, Arc::new(1))?;
    let duplicates = [
        world.duplicate(),
        world.duplicate_with_info(&Info::new())?,
        world.start_duplicate()?.wait()?,
        world.start_duplicate_with_info(&Info::new())?.wait()?,
    ];
    assert_eq!(log.take(), ["copy 1"; 4].join(", "));
    for copy in &duplicates {
        assert_eq!([&copied, &plain, &declined].map(|key| key.get(copy)), [Some(11.into()), None, None]);
        assert!(Arc::ptr_eq(&*shared.get(copy).unwrap(), &*shared.get(&world).unwrap()));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn no_other_constructor_copies_attributes(world: SimpleCommunicator) -> Result<()> {
    let (log, none, rank) = (Log::default(), Info::new(), world.rank());
    let key: CommKey<_> = log.key();
    let own = SimpleCommunicator::self_comm();
    [&world, &own].into_iter().try_for_each(|comm| key.set(comm, 7))?;
    let inter = own.create_intercommunicator(0, Some(world.process_at_rank(1 - rank)), 0)?;
    let grid = world.create_cartesian_communicator(&[2], &[false], false).unwrap();
    assert_eq!([key.get(&inter), key.get(&grid)], [None, None]);
    key.set(&inter, 7).and(key.set(&grid, 7))?;
    let made: [SimpleCommunicator; 9] = [
        world.split_by_color(Color::with_value(0)).unwrap(),
        world.split_by_type(Some(SplitType::Shared), 0, &none)?.unwrap(),
        world.split_by_subgroup_collective(&world.group()).unwrap(),
        world.split_by_subgroup(&world.group()).unwrap(),
        world.create_graph_communicator(&[[1], [0]])?.unwrap().into(),
        world.create_adjacent_graph_communicator([rank], [rank], &none)?.into(),
        world.create_distributed_graph_communicator([(0, 1)], &none)?.into(),
        grid.subgroup(&[true]).into(),
        inter.merge(MergeOrder::Low),
    ];
    assert!(made.iter().all(|comm| key.get(comm).is_none()));
    assert_eq!(log.take(), "");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_started_duplicate_has_the_attributes_and_hints_of_its_start(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let (early, late, gate): (CommKey<_>, CommKey<_>, _) = (log.key(), log.key(), world.duplicate());
    early.set(&world, 1)?;
    let mut info = Info::from([("colour", "blue")]);
    // Rank 0 starts only when the others have made their changes.
    if world.rank() == 0 {
        gate.barrier();
    }
    let requests = [world.start_duplicate()?, world.start_duplicate_with_info(&info)?];
    assert_eq!(log.take(), "copy 1, copy 1");
    early.set(&world, 2).and(late.set(&world, 3))?;
    info.set("colour", "red");
    if world.rank() != 0 {
        gate.barrier();
    }
    for (request, colour) in requests.into_iter().zip([None, Some("blue")]) {
        let copy = request.wait()?;
        assert_eq!((early.get(&copy), late.get(&copy)), (Some(11.into()), None));
        assert_eq!(copy.requested_info().get("colour"), colour);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn the_duplicate_of_a_dropped_request_is_freed(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    log.key().set(&world, 1)?;
    drop(world.start_duplicate()?);
    world.barrier();
    assert_eq!(log.take(), "copy 1, delete 11");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn only_duplicating_a_datatype_copies_its_attributes(_world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let key: DatatypeKey<_> = log.key();
    let pair = UserDatatype::contiguous(2, &i32::equivalent_datatype());
    key.set(&pair, 1)?;
    let (copy, column) = (pair.dup(), UserDatatype::vector(2, 1, 3, &pair));
    assert_eq!((key.get(&copy.as_ref()), key.get(&column)), (Some(11.into()), None));
    // That `column` is made of `pair` delays nothing.
    pair.free()?;
    drop(copy);
    assert_eq!((log.take().as_str(), column.size()), ("copy 1, delete 1, delete 11", 16));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_predefined_datatype_carries_attributes(_world: SimpleCommunicator) -> Result<()> {
    let (log, int) = (Log::default(), i32::equivalent_datatype());
    let events = log.clone();
    let key = DatatypeKey::<i32>::builder()
        .on_delete(move |datatype, value| {
            events.note(format!("{value} {}", datatype.is(&int)));
            Ok(())
        })
        .build();
    key.set(&int, 1).and(key.set(&int, 2))?;
    assert_eq!((log.take().as_str(), key.get(&i32::equivalent_datatype())), ("1 true", Some(2.into())));
    assert_eq!(key.get(&u32::equivalent_datatype()), None);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_library_caches_a_private_duplicate_that_goes_with_its_caller(world: SimpleCommunicator) -> Result<()> {
    fn private(comm: &impl Communicator) -> Result<Arc<SimpleCommunicator>> {
        static KEY: CommKey<SimpleCommunicator> = CommKey::new();
        KEY.get_or_insert_with(comm, || comm.try_duplicate())
    }
    let (log, comm) = (Log::default(), world.duplicate());
    log.key().set(&*private(&comm)?, 1)?;
    assert!(Arc::ptr_eq(&private(&comm)?, &private(&comm)?));
    assert_eq!(private(&comm)?.compare(&*private(&comm.duplicate())?), CommunicatorRelation::Congruent);
    private(&comm)?.send_to(comm.rank(), 0, &1)?;
    assert!(comm.try_probe_from(ANY_SOURCE, ANY_TAG)?.is_none());
    assert_eq!(log.take(), "");
    drop(comm);
    assert_eq!(log.take(), "delete 1");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn threads_that_race_agree_on_one_value_and_delete_each_once(world: SimpleCommunicator) -> Result<()> {
    let (log, all_making) = (Log::default(), Barrier::new(4));
    let key: CommKey<_> = log.key();
    let race = |index: i32| {
        let make = || Ok((all_making.wait(), index).1);
        let winner = *key.get_or_insert_with(&world, make).unwrap();
        all_making.wait();
        (1..500).for_each(|round| key.set(&world, round * 4 + index).unwrap());
        winner
    };
    let race = &race;
    let winners = thread::scope(|scope| {
        [0, 1, 2, 3].map(|index| scope.spawn(move || race(index))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(winners, [winners[0]; 4]);
    key.delete(&world)?;
    let mut deleted: Vec<i32> =
        log.take().split(", ").map(|event| event["delete ".len()..].parse().unwrap()).collect();
    deleted.sort_unstable();
    assert!(deleted.into_iter().eq(0..2000));
    Ok(())
}

#[rmpi_safe::test(ranks = 4, nodes = [0, 0, 1, 1])]
fn every_communicator_answers_the_predefined_attributes(world: SimpleCommunicator) -> Result<()> {
    let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
    let is_one_node = world.split_shared(0).size() == world.size();
    for comm in [&world, &half, &SimpleCommunicator::self_comm()] {
        let largest = comm.tag_upper_bound();
        assert!(largest >= 32767 && largest == world.tag_upper_bound());
        comm.send_to(comm.rank(), largest, &1u8)?;
        assert_eq!(comm.receive_from::<u8>(comm.rank(), ANY_TAG)?.1.tag(), largest);
        assert_eq!((comm.io_rank(), comm.app_number()), (ANY_SOURCE, 0));
        assert!(comm.universe_size() >= 4);
        assert_eq!(comm.time_is_global(), is_one_node);
    }
    let mut times = [0.0; 4];
    world.all_gather_into(&rmpi_safe::time(), &mut times[..]);
    assert!(times.iter().all(|time| (0.0..60.0).contains(&(rmpi_safe::time() - time))));
    Ok(())
}
