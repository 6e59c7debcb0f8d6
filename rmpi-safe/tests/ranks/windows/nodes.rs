//! What is special about windows whose ranks are on several nodes.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use rmpi_safe::error::ErrorClass::{RmaRange, RmaShared};
use rmpi_safe::point_to_point::PROC_NULL;

use super::*;
use crate::failure::assert_fails;
use crate::footprint::peak_resident_bytes;

/// Sleeps outside MPI until the first element of the own part is not zero. A view drives no progress.
fn sleep_until_flagged(epoch: &impl Access<u64>, own: Rank) -> Result<()> {
    while epoch.view(own)?.load(0)? == 0 {
        sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1, 0])]
fn only_the_parts_of_this_node_can_be_looked_at(world: SimpleCommunicator) -> Result<()> {
    assert!(!can_share(&world));
    let window = Window::from_vec(&world, vec![world.rank(); world.rank() as usize])?;
    let (epoch, first_filled) = (window.lock_all()?, if world.rank() == 1 { 1 } else { 2 });
    assert_eq!(epoch.view(PROC_NULL)?.to_vec(), vec![first_filled; first_filled as usize]);
    let far = 3 - first_filled;
    assert_fails(epoch.view(far), RmaShared, &format!("a view names rank {far}, which is on another node"));
    assert_eq!((window.segment(far)?.len(), window.len_at(far)?), (0, far as usize));
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1])]
fn a_sleeping_target_grants_its_lock_and_gets_a_batch_that_nobody_flushes(
    world: SimpleCommunicator,
) -> Result<()> {
    let (window, flags) =
        (Window::from_vec(&world, vec![7u64; 300_000])?, Window::<u64>::allocate(&world, 1)?);
    let (epoch, own) = (flags.lock_all()?, world.rank());
    if own == 0 {
        // By then the other rank's background thread is asleep too.
        sleep(Duration::from_millis(30));
        let found = window.lock(1, LockKind::Exclusive)?.rget(1, 0, vec![0; 300_000])?.wait()?;
        assert!(found == vec![7; 300_000]);
    } else {
        sleep_until_flagged(&epoch, own)?;
    }
    epoch.put(1 - own, 0, &[1])?;
    sleep_until_flagged(&epoch, own)
}

#[rmpi_safe::test(nodes = [0, 1])]
fn a_part_answers_while_its_rank_finalizes(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u64>::allocate(&world, 300_000)?;
    if world.rank() == 0 {
        assert_fails(world.receive_from::<u8>(1, 0), ErrorClass::ProcAborted, "finalized");
        let (epoch, values) = (window.lock(1, LockKind::Exclusive)?, Vec::from_iter(0..300_000));
        epoch.put(1, 0, &values)?;
        assert_eq!(epoch.fetch_and_op(1, 9, 0, Op::Sum)?, 9);
        assert!(epoch.rget(1, 0, vec![0; 300_000])?.wait()? == values);
    }
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1])]
fn a_complete_counts_although_its_rank_has_finalized_since(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::<u64>::allocate(&world, 1)?;
    if world.rank() == 1 {
        let epoch = window.start(&[0])?;
        return (0..50_000).try_for_each(|_| epoch.accumulate(0, 0, &[1], Op::Sum));
    }
    window.post(&[1])?.wait()?;
    assert_eq!(*window.local()?, [50_000]);
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1])]
fn transfers_of_many_pieces_keep_their_order_in_every_form(world: SimpleCommunicator) -> Result<()> {
    // No piece is a whole number of these elements.
    const LEN: usize = 100_000;
    let values: Arc<[[u64; 3]]> = (0..LEN as u64).map(|index| [index, 1, 2]).collect();
    let times = |factor: u64| Vec::from_iter(values.iter().map(|value| value.map(|word| factor * word)));
    let (mut window, other) = (Window::<[u64; 3]>::allocate(&world, 2 * LEN)?, 1 - world.rank());
    let (epoch, gaps) = (window.lock_all()?, Selection::<u64>::strided(LEN / 2, 3, 6)?);
    let put = epoch.rput(other, 0, Arc::clone(&values))?;
    let first = epoch.rget(other, 0, vec![[0; 3]; LEN])?;
    drop(epoch.raccumulate(other, 0, Arc::clone(&values), Op::Sum)?);
    let second = epoch.rget_accumulate(other, 0, Arc::clone(&values), vec![[0; 3]; LEN], Op::Sum)?;
    let scattered = epoch.rget(other, gaps.on(0), gaps.on(vec![[0; 3]; LEN]))?;
    drop(epoch.rget(other, 0, Own(LEN..2 * LEN))?);
    epoch.close()?;
    assert!(scattered.wait()?.into_inner().into_iter().step_by(2).eq(times(3).into_iter().step_by(2)));
    assert!(second.wait()?.1 == times(2) && first.wait()? == times(1) && put.wait()? == values);
    world.barrier();
    assert!(*window.local()? == times(3).repeat(2));
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1])]
fn a_write_that_a_detach_overtakes_fails_no_later_than_its_flush(world: SimpleCommunicator) -> Result<()> {
    let window = DynamicWindow::<u64>::new(&world)?;
    for ending in 0..3 {
        let region = window.attach(vec![0; 2])?;
        let (at, epoch) = (world.broadcast(1, region.address())?, window.lock_all()?);
        if world.rank() == 1 {
            world.barrier();
            assert_eq!(region.detach(), [1, 0]);
            world.barrier();
            continue;
        }
        // The first write finds the region, and so the second is batched.
        epoch.put(1, at, &[1])?;
        world.barrier();
        world.barrier();
        epoch.put(1, at.offset(1), &[2])?;
        let words = &format!("{:#x} is in no attached region on rank 1", at.offset(1).to_bits());
        match ending {
            0 => assert_fails(epoch.flush(1), RmaRange, words),
            1 => assert_fails(epoch.close(), RmaRange, words),
            _ => {
                drop(epoch);
                assert_fails(window.lock_all()?.close(), RmaRange, words);
            }
        }
    }
    let vast = Selection::<u64>::strided(2, 1, 1 << 50)?.repeated(2, 1)?;
    assert_fails(
        window.lock_all()?.put(1 - world.rank(), vast.on(RemoteAddress::NULL), &[0; 4]),
        RmaRange,
        "no attached",
    );
    window.free()
}

#[rmpi_safe::test(nodes = [0, 1])]
fn a_flood_of_writes_takes_bounded_memory_at_both_ends(world: SimpleCommunicator) -> Result<()> {
    const ROUNDS: u64 = 10_000;
    let (window, ones) = (Window::<u64>::allocate(&world, 1000)?, [1; 1000]);
    let (epoch, before) = (window.lock_all()?, peak_resident_bytes()?);
    (0..ROUNDS).try_for_each(|_| epoch.accumulate(1 - world.rank(), 0, &ones, Op::Sum))?;
    epoch.close()?;
    assert_eq!(window.into_vec()?, [ROUNDS; 1000]);
    // Each has sent 80 MB. The engine buffers up to 16 MiB of a peer's.
    assert!(peak_resident_bytes()? < before + (32 << 20));
    Ok(())
}

#[rmpi_safe::test(nodes = [0, 1, 2, 2, 1])]
fn a_buffer_is_free_again_when_all_ranks_have_dropped_their_windows(world: SimpleCommunicator) -> Result<()> {
    let mut buffer = SharedBuffer::<i32>::zeroed(1)?.expose();
    let (window, (left, right)) = (Window::over(&world, &buffer, 0..1)?, neighbours(&world));
    if world.rank() > 0 {
        world.receive_from::<u8>(left, 0)?;
    }
    window.lock(right, LockKind::Shared)?.put(right, 0, &[world.rank()])?;
    drop(window);
    world.send_to((right > 0).then_some(right), 0, &0u8)?;
    let values = loop {
        match buffer.reclaim() {
            Ok(values) => break values,
            Err(returned) => buffer = returned.buffer,
        }
        sleep(Duration::from_millis(1));
    };
    assert_eq!(*values, [left]);
    Ok(())
}
