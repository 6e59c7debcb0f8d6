//! Fences, and post, start, complete and wait.

use std::thread::sleep;
use std::time::Duration;

use rmpi_safe::error::ErrorClass::{self, ProcAborted, RmaSync};
use rmpi_safe::topology::SystemGroup;

use super::*;
use crate::failure::assert_fails;

/// Gives other ranks the time to go wrong.
fn dawdle() {
    sleep(Duration::from_millis(10));
}

#[rmpi_safe::test(ranks = [1, 2, 3, 8], nodes = [0, 1, 1])]
fn fences_separate_transfers_from_local_access_however_they_end(world: SimpleCommunicator) -> Result<()> {
    let ((left, right), mut window) = (neighbours(&world), Window::<i32>::allocate(&world, 2)?);
    for round in 0..300 {
        let mut epoch = window.fence()?;
        epoch.put(right, 0, &[round + world.rank()])?;
        epoch.next()?;
        epoch.get(left, 0, &mut Own(1..2))?;
        if (round + world.rank()) % 3 == 0 {
            drop(epoch)
        } else {
            epoch.close()?
        }
        let mut local = window.local()?;
        assert_eq!(*local, [round + left, round + (left + world.size() - 1) % world.size()]);
        local.fill(-1);
    }
    window.free()
}

#[rmpi_safe::test(ranks = 2)]
fn dropping_a_fence_epoch_waits_for_nobody(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::<u8>::allocate(&world, 1)?;
    let epoch = window.fence()?;
    if world.rank() == 0 {
        drop(epoch);
        world.barrier();
        assert_eq!(window.lock(0, LockKind::Shared)?.fetch(0, 0)?, 1);
    } else {
        world.barrier();
        dawdle();
        epoch.put(0, 0, &[1])?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3, 8], nodes = [0, 1, 1])]
fn neighbours_exchange_halos_in_step(world: SimpleCommunicator) -> Result<()> {
    let ((left, right), mut window) = (neighbours(&world), Window::<i32>::allocate(&world, 2)?);
    let partners = if left == right { vec![left] } else { vec![left, right] };
    let group = world.group().include(&partners);
    for round in 0..300 {
        let exposure = if round % 2 == 0 { window.post(&partners)? } else { window.post(&group)? };
        let epoch = if round % 3 == 0 { window.start(&group)? } else { window.start(&partners[..])? };
        epoch.put(left, 1, &[round + world.rank()])?;
        epoch.put(right, 0, &[round + world.rank()])?;
        if round % 5 == 0 {
            drop(epoch)
        } else {
            epoch.close()?
        }
        if round % 7 == 0 {
            drop(exposure)
        } else {
            exposure.wait()?
        }
        let mut local = window.local()?;
        assert_eq!(*local, [round + left, round + right]);
        local.fill(-1);
    }
    window.free()
}

#[rmpi_safe::test(ranks = 1)]
fn empty_groups_are_legal(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    let epoch = window.start(&SystemGroup::empty())?;
    assert_fails(epoch.put(0, 0, &[1]), RmaSync, "rank 0, which this epoch does not include");
    epoch.close()?;
    window.post(&[])?.wait()?;
    window.free()
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 2])]
fn a_start_waits_for_its_own_targets_and_other_posts_keep(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::<u8>::allocate(&world, 1)?;
    if world.rank() == 0 {
        for target in [1, 2] {
            let epoch = window.start(&[target])?;
            assert_eq!(epoch.fetch_and_op(target, 0, 1, Op::Sum)?, 10);
            assert_fails(epoch.put(3 - target, 0, &[0]), RmaSync, "does not include");
        }
        return Ok(());
    }
    if world.rank() == 1 {
        dawdle();
    }
    window.local()?[0] = 10;
    window.post(&[0])?.wait()?;
    assert_eq!(*window.local()?, [11]);
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn an_exposure_ends_when_all_origins_have_completed_which_waits_for_nobody(
    world: SimpleCommunicator,
) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    let mut exposure = window.post(if world.rank() == 0 { &[1, 2][..] } else { &[] })?;
    if world.rank() == 1 {
        window.start(&[0])?.put(0, 0, &[1])?;
    }
    world.barrier();
    assert_eq!(exposure.test(), world.rank() > 0);
    world.barrier();
    if world.rank() == 2 {
        window.start(&[0])?.close()?;
    }
    while !exposure.test() {}
    assert_eq!(
        window.lock(world.rank(), LockKind::Shared)?.fetch(world.rank(), 0)?,
        u8::from(world.rank() == 0)
    );
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_dropped_post_does_not_keep_its_rank_from_starting(world: SimpleCommunicator) -> Result<()> {
    let (mut window, other) = (Window::<i32>::allocate(&world, 1)?, 1 - world.rank());
    drop(window.post(&[other])?);
    window.start(&[other])?.put(other, 0, &[5])?;
    assert_eq!(*window.local()?, [5]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn epochs_that_cannot_overlap_are_refused(world: SimpleCommunicator) -> Result<()> {
    let (window, own) = (Window::<u8>::allocate(&SimpleCommunicator::self_comm(), 1)?, [0]);
    assert_fails(window.post(&[1]), ErrorClass::Rank, "post names rank 1, which is outside");
    assert_fails(window.start(&[0, 0]), ErrorClass::Rank, "start names rank 0 twice");
    assert_fails(window.post(&world.group()), ErrorClass::Group, "not in the window's group");
    let exposure = window.post(&own)?;
    assert_fails(window.post(&own), RmaSync, "post is not allowed while a post epoch is open");
    assert_fails(window.lock(0, LockKind::Shared), RmaSync, "while a post epoch is open");
    assert_fails(window.lock_all(), RmaSync, "while a post epoch is open");
    let epoch = window.start(&own)?;
    assert_fails(window.start(&own), RmaSync, "start is not allowed while a start epoch is open");
    assert_fails(
        window.lock(0, LockKind::Shared),
        RmaSync,
        "lock is not allowed while a start epoch is open",
    );
    epoch.close()?;
    exposure.wait()?;
    let epoch = window.lock(0, LockKind::Shared)?;
    assert_fails(window.post(&own), RmaSync, "post is not allowed while a lock epoch is open");
    assert_fails(window.start(&[]), RmaSync, "start is not allowed while a lock epoch is open");
    epoch.close()
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn waiting_for_a_rank_that_has_finalized_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let (mut fenced, window) = (Window::<u8>::allocate(&world, 1)?, Window::<u8>::allocate(&world, 1)?);
    if world.rank() == 0 {
        assert_fails(window.start(&[1]), ProcAborted, "finalized");
        assert_fails(window.post(&[1])?.wait(), ProcAborted, "finalized");
        assert_fails(fenced.fence(), ProcAborted, "finalized");
    }
    Ok(())
}
