//! Making, asking and freeing windows of each flavour.

use rmpi_safe::error::ErrorClass::{self, Arg, Comm, NoMem, RmaFlavor, RmaRange, Size, Win};
use rmpi_safe::point_to_point::PROC_NULL;
use rmpi_safe::topology::GroupRelation;
use rmpi_safe::window::{Flavor, Model};

use super::*;
use crate::failure::assert_fails;
use crate::footprint::assert_flat;

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn a_window_describes_itself_without_its_communicator(world: SimpleCommunicator) -> Result<()> {
    let comm = world.split_by_color_with_key(Color::with_value(0), -world.rank()).unwrap();
    let (rank, group) = (comm.rank(), comm.group());
    let mut window = Window::<u128>::allocate(&comm, rank as usize)?;
    drop(comm);
    assert_eq!((window.rank(), window.len(), window.is_empty()), (rank, rank as usize, rank == 0));
    assert_eq!((window.size(), window.disp_unit()), (16 * rank as usize, 16));
    assert_eq!((window.flavor(), window.model()), (Flavor::Allocate, Model::Unified));
    assert_eq!(window.group().compare(&group), GroupRelation::Identical);
    assert_eq!(window.len_at(world.size() - 1)?, world.size() as usize - 1);
    assert_fails(window.len_at(-1), ErrorClass::Rank, "rank -1, which is outside");
    assert!(window.base().cast::<u128>().is_aligned());
    assert_eq!(*window.local()?, vec![0; rank as usize]);
    assert_eq!(window.name(), "");
    window.set_name("table ");
    assert_eq!(window.name(), "table");
    window.free()
}

#[rmpi_safe::test(ranks = 2)]
fn each_constructor_has_its_flavour(world: SimpleCommunicator) -> Result<()> {
    let mut flavors = Vec::new();
    on_each_kind(&world, &[1u8], |window| {
        flavors.push(window.flavor());
        Ok(())
    })?;
    let shared = can_share(&world).then_some(Flavor::Shared);
    assert!(flavors.into_iter().eq([Flavor::Allocate].into_iter().chain(shared).chain([Flavor::Create; 3])));
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_vector_comes_back_with_what_others_have_put(world: SimpleCommunicator) -> Result<()> {
    let (left, right) = neighbours(&world);
    let window = Window::from_vec(&world, (0..300_000).collect())?;
    window.lock(right, LockKind::Exclusive)?.put(right, 299_999, &[-1 - world.rank()])?;
    assert!(window.into_vec()?.into_iter().eq((0..299_999).chain([-1 - left])));
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn shared_parts_follow_each_other_unless_all_allow_gaps(world: SimpleCommunicator) -> Result<()> {
    if !can_share(&world) {
        return Ok(());
    }
    let len = [3, 0, 5][world.rank() as usize];
    let offsets = |hint: bool| -> Result<_> {
        let hints = WindowHints::builder().alloc_shared_noncontig(hint).build().into();
        let window = Window::<u8>::allocate_shared_with(&world, len, &hints)?;
        assert_eq!(window.segment(world.rank())?.cast(), window.base());
        let [first, second, third] = [window.segment(0)?, window.segment(1)?, window.segment(2)?];
        assert_eq!([first.len(), second.len(), third.len()], [3, 0, 5]);
        let in_use = window.info().get("alloc_shared_noncontig").map(str::to_owned);
        Ok(([second.addr() - first.addr(), third.addr() - first.addr()], in_use.unwrap()))
    };
    assert_eq!(offsets(false)?, ([3, 3], "false".into()));
    assert_eq!(offsets(world.rank() == 1)?, ([3, 3], "false".into()));
    let ([_, third], in_use) = offsets(true)?;
    assert!(third % 64 == 0 && third > 0 && in_use == "true");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_query_for_no_rank_gives_the_first_part_that_is_not_empty(world: SimpleCommunicator) -> Result<()> {
    if !can_share(&world) {
        return Ok(());
    }
    let last = world.size() - 1;
    let window = Window::<u8>::allocate_shared(&world, if world.rank() == last { 1024 } else { 0 })?;
    assert_eq!(window.segment(PROC_NULL)?, window.segment(last)?);
    assert_eq!(window.lock_all()?.view(PROC_NULL)?.len(), 1024);
    assert_eq!(Window::<u8>::allocate_shared(&world, 0)?.segment(PROC_NULL)?.len(), 0);
    on_each_kind(&world, &[7u64], |window| {
        let is_private = window.segment(0)?.is_empty();
        assert_eq!(window.lock_all()?.view(PROC_NULL)?.to_vec(), [7][..usize::from(!is_private)]);
        assert!(!is_private || world.rank() > 0);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn stores_through_a_view_are_handed_over_by_sync_and_a_barrier(world: SimpleCommunicator) -> Result<()> {
    if !can_share(&world) {
        return Ok(());
    }
    let window = Window::<u32>::allocate_shared(&world, 4)?;
    let (epoch, other) = (window.lock_all()?, 1 - world.rank());
    let (ours, theirs) = (epoch.view(world.rank())?, epoch.view(other)?);
    theirs.store(0, 1 + other as u32)?;
    theirs.write(2, &[8, 9])?;
    epoch.sync()?;
    world.barrier();
    epoch.sync()?;
    let mut tail = [0; 3];
    ours.read(1, &mut tail)?;
    assert_eq!((ours.load(0)?, tail), (1 + world.rank() as u32, [0, 8, 9]));
    assert_fails(ours.load(4), RmaRange, "at offset 4 are outside a view of 4 elements");
    assert_fails(ours.write(usize::MAX, &[1, 2]), RmaRange, "outside");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn more_than_a_container_s_shared_memory_can_be_filled(world: SimpleCommunicator) -> Result<()> {
    if !can_share(&world) {
        return Ok(());
    }
    let len = if world.rank() == 0 { 128 << 20 } else { 0 };
    let mut window = Window::<u8>::allocate_shared(&world, len)?;
    window.local()?.fill(1);
    world.barrier();
    assert_eq!(window.lock_all()?.fetch(0, (128 << 20) - 1)?, 1);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3], nodes = [0, 1, 1])]
fn too_much_memory_is_an_error_on_every_rank(world: SimpleCommunicator) -> Result<()> {
    let is_last = world.rank() == world.size() - 1;
    assert_fails(Window::<u8>::allocate(&world, if is_last { 1 << 45 } else { 1 }), NoMem, "cannot get");
    let (class, words) = if is_last { (NoMem, "cannot have") } else { (Arg, "rank 2 gave invalid") };
    assert_fails(Window::<u64>::allocate(&world, if is_last { usize::MAX } else { 1 }), class, words);
    assert_fails(SharedBuffer::<u64>::zeroed(usize::MAX), NoMem, "cannot get");
    Window::<u8>::allocate(&world, 1)?.free()
}

#[rmpi_safe::test(ranks = 2)]
fn an_intercommunicator_makes_no_window(world: SimpleCommunicator) -> Result<()> {
    let inter = SimpleCommunicator::self_comm().create_intercommunicator(
        0,
        Some(world.process_at_rank(1 - world.rank())),
        0,
    )?;
    let returned = Window::from_vec(&inter, vec![1, 2]).unwrap_err();
    assert_eq!((returned.error.class(), returned.buffer), (Comm, vec![1, 2]));
    inter.try_barrier()
}

#[rmpi_safe::test(ranks = [1, 2, 3], nodes = [0, 1])]
fn overlapping_windows_share_their_bytes_but_not_their_locks(world: SimpleCommunicator) -> Result<()> {
    let (left, right) = neighbours(&world);
    let mut buffer = SharedBuffer::<i32>::zeroed(8)?;
    buffer[0] = 5;
    let buffer = buffer.expose();
    let (mut low, mut high) = (Window::over(&world, &buffer, 0..6)?, Window::over(&world, &buffer, 4..8)?);
    let (first, second) = (low.lock(right, LockKind::Exclusive)?, high.lock(right, LockKind::Exclusive)?);
    first.put(right, 4, &[world.rank()])?;
    second.put(right, 1, &[7, 8])?;
    drop((first, second));
    world.barrier();
    assert_eq!(contents(&mut low)?, [5, 0, 0, 0, left, 7]);
    assert_eq!(contents(&mut high)?, [left, 7, 8, 0]);
    assert_fails(low.local(), RmaFlavor, "a window that lies over a buffer");
    assert_fails(low.freeze(), RmaFlavor, "a window that lies over a buffer");

    low.free()?;
    let returned = buffer.reclaim().unwrap_err();
    assert_eq!((returned.error.class(), returned.buffer.view().load(6)?), (Win, 8));
    high.free()?;
    assert_eq!(*returned.buffer.reclaim()?, [5, 0, 0, 0, left, 7, 8, 0]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_range_outside_the_buffer_fails_on_every_rank(world: SimpleCommunicator) -> Result<()> {
    let buffer = SharedBuffer::<u16>::zeroed(4)?.expose();
    let (range, class, words) = if world.rank() == 0 {
        (2..5, Size, "bytes 4..10 are outside")
    } else {
        (0..4, Arg, "rank 0 gave invalid")
    };
    assert_fails(Window::over(&world, &buffer, range), class, words);
    assert_eq!(buffer.reclaim()?.len(), 4);
    Ok(())
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn a_part_outlives_its_owner_s_window_and_buffer(world: SimpleCommunicator) -> Result<()> {
    let buffer = SharedBuffer::<u8>::zeroed(1 << 20)?.expose();
    buffer.view().store(500_000, 9)?;
    let windows =
        [Window::over(&world, &buffer, 0..1 << 20)?, Window::from_vec(&world, buffer.view().to_vec())?];
    drop(buffer);
    let windows = (world.rank() == 1).then_some(windows);
    world.barrier();
    for window in windows.into_iter().flatten() {
        assert_eq!(window.lock(0, LockKind::Exclusive)?.fetch(0, 500_000)?, 9);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5], nodes = [0, 1, 0])]
fn every_rank_reads_every_frozen_part_of_its_node(world: SimpleCommunicator) -> Result<()> {
    let mut window = Window::from_vec(&world, vec![world.rank(); world.rank() as usize])?;
    let near: Vec<bool> = (0..world.size()).map(|rank| is_near(&world, rank)).collect();
    for round in 0..20 {
        let table = window.freeze()?;
        for rank in 0..world.size() {
            if near[rank as usize] {
                assert_eq!(table.part(rank)?, vec![rank + round; rank as usize]);
            } else {
                assert_fails(table.part(rank), ErrorClass::RmaShared, "which is on another node");
            }
        }
        assert_fails(table.part(world.size()), ErrorClass::Rank, "outside");
        if (round + world.rank()) % 2 == 0 {
            table.thaw()?
        } else {
            drop(table)
        }
        window.local()?.iter_mut().for_each(|value| *value += 1);
    }
    window.free()
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 0, 1])]
fn a_new_window_is_zeroed_and_apart_from_those_that_some_rank_still_has(
    world: SimpleCommunicator,
) -> Result<()> {
    let pair = world.split_by_color(Color::with_value(world.rank() / 2)).unwrap();
    let mut kept = Vec::new();
    for round in 1..60 {
        let mut window =
            Window::<i32>::allocate(if round % 5 == 0 { &pair } else { &world }, 100 - round as usize)?;
        assert!(window.local()?.iter().all(|&value| value == 0));
        window.local()?.fill(round);
        window.fence()?.close()?;
        if round % 7 == world.rank() {
            kept.push((round, window));
        }
    }
    for (round, window) in kept {
        assert_eq!(window.lock_all()?.fetch(0, 0)?, round);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_hundred_thousand_windows_leave_nothing_behind(world: SimpleCommunicator) -> Result<()> {
    let is_one_node = can_share(&world);
    assert_flat(&world, if is_one_node { 100_000 } else { 10_000 }, |cycle| {
        // Most of the time goes to the pages of the large ones.
        let len = if cycle % 64 == 0 { 800_000 } else { 8 } * usize::from(world.rank() == 0);
        match cycle % 1000 {
            1 => DynamicWindow::<u8>::new(&world)?.attach(vec![0; len]).map(drop)?,
            3 => Window::over(&world, &SharedBuffer::<u8>::zeroed(len)?.expose(), 0..len)?.free()?,
            _ => {
                let make = if is_one_node { Window::<u8>::allocate_shared } else { Window::allocate };
                let window = make(&world, len)?;
                assert_eq!(window.segment(0)?.is_empty(), !is_one_node && world.rank() > 0);
                if cycle % 3 == 0 { window.free()? } else { drop(window) }
            }
        }
        Ok(())
    })
}
