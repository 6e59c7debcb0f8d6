//! Attributes on windows, and windows as attributes.

use std::sync::{Arc, Mutex};

use rmpi_safe::prelude::*;

use crate::callbacks::failing_key;
use crate::communicators::refusal;
use crate::keys::Log;

#[rmpi_safe::test(ranks = [1, 3])]
fn one_key_serves_every_window_and_none_inherits(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let (key, on_comm): (WindowKey<_>, CommKey<_>) = (log.key(), log.key());
    on_comm.set(&world, 9)?;
    let (bytes, reals) = (Window::<u8>::allocate(&world, 1)?, Window::from_vec(&world, vec![0.5])?);
    let dynamic = DynamicWindow::<u64>::new(&world)?;
    assert_eq!(key.get(&bytes), None);
    key.set(&bytes, 1).and(key.set(&reals, 2)).and(key.set(&dynamic, 3)).and(key.set(&bytes, 4))?;
    assert_eq!([key.get_copy(&bytes), key.get_copy(&reals), key.get_copy(&dynamic)], [4, 2, 3].map(Some));
    assert_eq!([key.delete(&reals)?, key.delete(&reals)?], [true, false]);
    assert_eq!(log.take(), "delete 1, delete 2");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn every_end_of_a_window_deletes_newest_first(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let ends: [fn(Window<u8>) -> Result<()>; 3] = [
        Window::free,
        |window| window.into_vec().map(drop),
        |window| {
            drop(window);
            Ok(())
        },
    ];
    for end in ends {
        let window = Window::allocate(&world, 1)?;
        log.key().set(&window, 1).and(log.key().set(&window, 2))?;
        end(window)?;
        assert_eq!(log.take(), "delete 2, delete 1");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_delete_callback_finds_its_window_whole(world: SimpleCommunicator) -> Result<()> {
    let (log, window) = (Log::default(), Window::<u32>::allocate(&world, 3)?);
    let (events, older) = (log.clone(), WindowKey::new());
    older.set(&window, 1)?;
    let key = WindowKey::builder().on_delete(move |window, ()| {
        events.note(format!("{} bytes, {:?}", window.size(), older.get(window)));
        window.set_info(&Info::new())
    });
    key.build().set(&window, ())?;
    window.free()?;
    assert_eq!(log.take(), "12 bytes, Some(1)");
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn a_failing_delete_is_reported_and_holds_up_no_other_rank(world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let (freed, dropped) = (Window::<u8>::allocate(&world, 1)?, Window::<u8>::allocate(&world, 1)?);
    if world.rank() != 1 {
        return freed.free();
    }
    for window in [&freed, &dropped] {
        log.key().set(window, 1).and(failing_key(&log).set(window, 2))?;
    }
    assert_eq!(freed.free().unwrap_err().to_string(), "cannot delete 2");
    assert_eq!(refusal(|| drop(dropped)), "cannot delete 2");
    assert_eq!(log.take(), "delete 2, delete 1, delete 2, delete 1");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn a_library_caches_a_window_that_goes_with_its_callers_communicator(
    world: SimpleCommunicator,
) -> Result<()> {
    fn counter(comm: &impl Communicator) -> Result<Arc<Mutex<Window<i32>>>> {
        static KEY: CommKey<Mutex<Window<i32>>> = CommKey::new();
        KEY.get_or_insert_with(comm, || Window::allocate(comm, 1).map(Mutex::new))
    }
    let (log, comm) = (Log::default(), world.duplicate());
    for round in 1..=3 {
        let counter = counter(&comm)?;
        let mut window = counter.lock().unwrap();
        let epoch = window.fence()?;
        (0..comm.size()).try_for_each(|rank| epoch.accumulate(rank, 0, &[1], Op::Sum))?;
        epoch.close()?;
        assert_eq!(window.local()?[0], round * comm.size());
    }
    log.key().set(&*counter(&comm)?.lock().unwrap(), 1)?;
    drop(comm);
    assert_eq!(log.take(), "delete 1");
    Ok(())
}
