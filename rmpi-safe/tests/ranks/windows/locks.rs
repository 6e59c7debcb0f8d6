//! Passive epochs.

use std::thread::{self, sleep};
use std::time::Duration;

use rmpi_safe::error::ErrorClass::{self, RmaSync};

use super::*;
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [1, 2, 3, 8], nodes = [0, 0, 1])]
fn an_exclusive_lock_keeps_out_other_locks_and_the_local_slice(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::<u64>::allocate(&world, 2)?;
    let bump = |[first, second]: [u64; 2]| {
        assert_eq!(first, second);
        thread::yield_now();
        [first + 1]
    };
    for round in 0..400 {
        if world.rank() == 0 && round % 2 == 0 {
            let mut local = window.local()?;
            local[0] += 1;
            [local[1]] = bump([local[0] - 1, local[1]]);
        } else {
            let epoch = window.lock(0, LockKind::Exclusive)?;
            let next = bump(epoch.rget(0, 0, [0; 2])?.wait()?);
            epoch.put(0, 0, &next)?;
            thread::yield_now();
            epoch.put(0, 1, &next)?;
        }
        let reader = if round % 3 == 0 { window.lock_all()? } else { window.lock(0, LockKind::Shared)? };
        bump(reader.rget(0, 0, [0; 2])?.wait()?);
    }
    world.barrier();
    assert_eq!(window.lock_all()?.fetch(0, 1)?, 400 * world.size() as u64);
    Ok(())
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 2])]
fn shared_locks_coexist_even_while_a_writer_waits(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    let first = (world.rank() == 0).then(|| window.lock(0, LockKind::Shared)).transpose()?;
    world.barrier();
    match world.rank() {
        0 => {
            world.receive_from::<u8>(1, 0)?;
            first.unwrap().put(0, 0, &[1])?;
        }
        1 => {
            sleep(Duration::from_millis(20));
            let _second = window.lock(0, LockKind::Shared)?;
            world.send_to(0, 0, &0u8)?;
        }
        _ => assert_eq!(window.lock(0, LockKind::Exclusive)?.fetch(0, 0)?, 1),
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 4, nodes = [0, 1, 1, 0])]
fn neither_a_writer_nor_a_reader_starves(world: SimpleCommunicator) -> Result<()> {
    for (crowd, loner) in [(LockKind::Shared, LockKind::Exclusive), (LockKind::Exclusive, LockKind::Shared)] {
        let window = Window::<u8>::allocate(&world, 1)?;
        if world.rank() == 0 {
            sleep(Duration::from_millis(5));
            (0..10).try_for_each(|_| window.lock(0, loner)?.accumulate(0, 0, &[1], Op::Sum))?;
        }
        // The others hold the lock nearly all the time, until rank 0 has had its turns.
        loop {
            let epoch = window.lock(0, crowd)?;
            if epoch.fetch(0, 0)? == 10 {
                break;
            }
            sleep(Duration::from_micros(300));
        }
        window.free()?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn lock_all_takes_another_part_only_at_its_first_access(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::<u8>::allocate(&world, 1)?;
    if world.rank() == 0 {
        let mut local = window.local()?;
        world.barrier();
        world.barrier();
        sleep(Duration::from_millis(10));
        local[0] = 1;
    } else {
        world.barrier();
        let epoch = window.lock_all()?;
        epoch.flush(0)?;
        world.barrier();
        thread::scope(|scope| {
            (0..3).for_each(|_| drop(scope.spawn(|| assert_eq!(epoch.fetch(0, 0), Ok(1)))))
        });
    }
    world.barrier();
    // The threads have left just one hold between them.
    window.lock(0, LockKind::Exclusive)?.close()
}

#[rmpi_safe::test(ranks = 3)]
fn locks_on_different_ranks_are_different_epochs(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    let (first, second) = (window.lock(0, LockKind::Shared)?, window.lock(1, LockKind::Shared)?);
    assert_fails(window.lock(1, LockKind::Shared), RmaSync, "this process has locked rank 1 already");
    assert_fails(window.lock(3, LockKind::Shared), ErrorClass::Rank, "lock names rank 3, which is outside");
    assert_fails(window.lock_all(), RmaSync, "lock_all is not allowed while a lock epoch is open");
    assert_fails(first.put(1, 0, &[1]), RmaSync, "put names rank 1, which this epoch does not include");
    assert_fails(first.view(2), RmaSync, "does not include");
    assert_fails(first.flush(1), RmaSync, "a flush names rank 1, which this epoch does not include");
    assert_fails(first.flush_local(7), ErrorClass::Rank, "outside");
    first.close()?;
    second.accumulate(1, 0, &[1], Op::Sum)?;
    second.flush_local_all().and(second.flush_all()).and(second.close())?;
    let all = window.lock_all()?;
    assert_fails(window.lock(0, LockKind::Shared), RmaSync, "while a lock_all epoch is open");
    all.close()?;
    assert_eq!(window.into_vec()?, [if world.rank() == 1 { 3 } else { 0 }]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn free_waits_for_ranks_that_still_lock_this_one(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    if world.rank() == 1 {
        sleep(Duration::from_millis(10));
        window.lock(0, LockKind::Exclusive)?.put(0, 0, &[1])?;
    }
    assert_eq!(window.into_vec()?, [1 - world.rank() as u8]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_loop_of_fetch_and_flush_lets_messages_move(world: SimpleCommunicator) -> Result<()> {
    let window = DynamicWindow::<u8>::new(&world)?;
    let region = window.attach(vec![0])?;
    let (flag, epoch) = (world.broadcast(0, region.address())?, window.lock_all()?);
    if world.rank() == 0 {
        let long = world.start_send(1, 0, vec![1u8; 4 << 20])?;
        while epoch.fetch(0, flag)? == 0 {
            epoch.flush_local(0)?;
        }
        long.wait()?;
    } else {
        assert_eq!(world.receive_vec_from::<u8>(0, 0)?.0.len(), 4 << 20);
        epoch.accumulate(0, flag, &[1], Op::Sum)?;
        epoch.flush(0)?;
    }
    Ok(())
}
