//! Puts and gets: their buffers, datatypes, ranges and requests.

use std::sync::Arc;

use rmpi_safe::datatype::{Field, Primitive};
use rmpi_safe::error::ErrorClass::{self, Buffer, Count, Disp, RmaRange, RmaSync, Truncate, Type};
use rmpi_safe::point_to_point::PROC_NULL;
use rmpi_safe::window::Shaped;

use super::*;
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [1, 2, 3], nodes = [0, 1])]
fn any_length_arrives_at_any_offset_and_nothing_else_changes(world: SimpleCommunicator) -> Result<()> {
    let (left, right) = neighbours(&world);
    let data =
        |rank: Rank, len| (0..len).map(|index| (index % 250 + 1 + rank as usize) as u8).collect::<Vec<_>>();
    on_each_kind(&world, &[0u8; 70_000], |window| {
        let mut expected = vec![0; 70_000];
        for (at, len) in [(0, 0), (1, 1), (3, 4), (9, 8), (20, 7), (33, 16), (100, 4097), (5000, 65_000)] {
            let (mut epoch, mut back) = (window.fence()?, vec![0; len]);
            epoch.put(right, at, &data(world.rank(), len))?;
            epoch.next()?;
            epoch.get(right, at, &mut back)?;
            epoch.close()?;
            expected[at..at + len].copy_from_slice(&data(left, len));
            assert!(back == data(world.rank(), len) && contents(window)? == expected);
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn an_access_is_checked_against_the_target_s_range(world: SimpleCommunicator) -> Result<()> {
    on_each_kind(&world, &[3i32; 100][..if world.rank() == 0 { 100 } else { 0 }], |window| {
        let epoch = window.lock_all()?;
        let message = "put of 4 elements at offset 98 is outside rank 0's window of 100 elements";
        assert_fails(epoch.put(0, 98, &[0; 4]), RmaRange, message);
        assert_fails(epoch.get(1, 0, &mut [0]), RmaRange, "get of 1 element at offset 0 is outside rank 1's");
        assert_fails(epoch.accumulate(0, 99, &[1, 1], Op::Sum), RmaRange, "accumulate of 2 elements");
        assert_fails(epoch.compare_and_swap(0, 100, 0, 1), RmaRange, "compare-and-swap of 1 element");
        assert_fails(epoch.put(0, 1 << 62, &[0]), RmaRange, "outside");
        assert_fails(epoch.put(0, usize::MAX, &[0, 0]), Disp, "at offset -1 is before the start");
        assert_fails(
            epoch.put(2, 0, &[0]),
            ErrorClass::Rank,
            "put names rank 2, which is outside the window's 2 ranks",
        );
        assert_fails(epoch.get(-1, 0, &mut [0; 0]), ErrorClass::Rank, "rank -1");
        epoch.put(1, 1000, &[0; 0])?;
        // A rank without memory is an origin like any other.
        assert_eq!(epoch.fetch_and_op(0, 99, 0, Op::Sum)?, 3);
        assert_eq!(epoch.rget(0, 0, [0; 100])?.wait()?, [3; 100]);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 1)]
fn a_transfer_to_no_rank_does_nothing(world: SimpleCommunicator) -> Result<()> {
    let window = Window::from_vec(&world, vec![1u32])?;
    let (epoch, mut values) = (window.lock(PROC_NULL, LockKind::Exclusive)?, [5, 6]);
    epoch.put(None, 99, &values)?;
    epoch.get(PROC_NULL, 99, &mut values)?;
    epoch.accumulate(None, 0, &Selection::<u32>::indices([1])?.on(&values), Op::Sum)?;
    assert_eq!((epoch.fetch_and_op(None, 0, 8, Op::Sum)?, epoch.compare_and_swap(None, 0, 9, 0)?), (8, 9));
    assert_eq!(epoch.rget(None, 0, values)?.test().unwrap()?, [5, 6]);
    epoch.flush(PROC_NULL)?;
    assert_fails(epoch.put(0, 0, &[2]), RmaSync, "rank 0, which this epoch does not include");
    epoch.close()?;
    assert_eq!(window.into_vec()?, [1]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2], nodes = [0, 1])]
fn datatypes_scatter_and_gather_on_either_side(world: SimpleCommunicator) -> Result<()> {
    // More runs than one system call takes, and more bytes than one stage holds.
    const COUNT: usize = 5000;
    let right = neighbours(&world).1;
    let (thirds, halves) = (Selection::<u64>::strided(COUNT, 1, 3)?, Selection::<u64>::strided(COUNT, 1, 2)?);
    let source: Vec<u64> = (1..=3 * COUNT as u64).collect();
    let spread = |step: usize, values: &mut dyn Iterator<Item = u64>| -> Vec<u64> {
        (0..3 * COUNT).map(|index| if index % step == 0 { values.next().unwrap_or(0) } else { 0 }).collect()
    };
    let (dense, sparse) = (|| source.iter().copied().take(COUNT), || source.iter().copied().step_by(3));
    on_each_kind(&world, &[0; 3 * COUNT], |window| {
        let epoch = window.lock_all()?;
        let whole = || epoch.rget(right, 0, vec![0; 3 * COUNT])?.wait();
        epoch.put(right, halves.on(0), &source[..COUNT])?;
        assert_eq!(whole()?, spread(2, &mut dense()));
        epoch.put(right, halves.on(0), &thirds.on(&source))?;
        assert_eq!(whole()?, spread(2, &mut sparse()));
        assert!(epoch.rget(right, halves.on(0), vec![0; COUNT])?.wait()?.into_iter().eq(sparse()));
        let both = epoch.rget(right, halves.on(0), thirds.on(vec![0; 3 * COUNT]))?.wait()?;
        assert_eq!(both.into_inner(), spread(3, &mut sparse()));
        epoch.put(right, 0, &thirds.on(&source))?;
        let mut back = vec![0; 3 * COUNT];
        epoch.get(right, 0, &mut halves.on(&mut back))?;
        assert_eq!(back, spread(2, &mut sparse()));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn the_range_is_that_of_the_datatype_s_true_bounds(world: SimpleCommunicator) -> Result<()> {
    let int_at = |displacement| {
        rmpi_safe::datatype::OwnedDatatype::structure([Field {
            displacement,
            length: 1,
            datatype: Primitive::I32.into(),
        }])
    };
    let (before, after, other) = (int_at(-4)?, int_at(4)?, 1 - world.rank());
    on_each_kind(&world, &[7], |window| {
        let epoch = window.lock_all()?;
        assert_eq!(epoch.rget(other, Shaped::new(1, 1, &before), [0])?.wait()?, [7]);
        assert_fails(
            epoch.get(other, Shaped::new(0, 1, &before), &mut [0]),
            RmaRange,
            "get of bytes -4..0 is outside",
        );
        assert_fails(
            epoch.put(other, Shaped::new(0, 1, &after), &[0]),
            RmaRange,
            "put of bytes 4..8 is outside",
        );
        epoch.accumulate(other, 0, &Shaped::new([10, 20], 1, &after), Op::Replace)?;
        assert_eq!(epoch.fetch(other, 0)?, 20);
        assert_fails(
            epoch.put(other, 0, &Shaped::new([10], 1, &after)),
            Buffer,
            "bytes 4..8 of a buffer of 4",
        );
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 1)]
fn the_two_sides_must_match_as_a_send_and_a_receive_do(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<i32>::allocate(&world, 8)?;
    let (epoch, pair) = (window.lock_all()?, Selection::<i32>::indices([0, 2])?);
    assert_fails(
        epoch.put(0, pair.on(0), &[1, 2, 3]),
        Truncate,
        "moves 12 bytes to where there is room for 8",
    );
    assert_fails(epoch.get(0, pair.on(0), &mut [0]), Truncate, "moves 8 bytes to where there is room for 4");
    assert_fails(epoch.put(0, Shaped::new(0, 1, Primitive::F32.layout()), &[1]), Type, "cannot move i32");
    let overlapping = Selection::<i32>::strided(1, 2, 0)?.repeated(2, 1)?;
    assert_fails(epoch.put(0, overlapping.on(0), &[1, 2, 3, 4]), Type, "overlap");
    assert_fails(
        epoch.put(0, Shaped::new(0, usize::MAX, Primitive::I32.layout()), &[1]),
        Count,
        "address space",
    );
    assert_fails(pair.of(&[1, 2]), Buffer, "of a buffer of 8 bytes");
    assert_fails(Selection::<i32>::indices([usize::MAX]), Disp, "no slice has");
    let vast = Selection::<i32>::strided(2, 1, 1 << 50)?.repeated(2, 1)?;
    assert_fails(epoch.put(0, vast.on(0), &[1, 2, 3, 4]), RmaRange, "outside");
    assert_fails(epoch.accumulate(0, vast.on(0), &[1, 2, 3, 4], Op::Sum), RmaRange, "outside");
    assert_fails(epoch.get(0, 0, &mut vast.on(Own(0..1 << 51))), RmaRange, "outside");
    epoch.put(0, pair.on(1), &[9])?;
    assert_eq!(epoch.rget(0, overlapping.on(0), [5; 5])?.wait()?, [0, 9, 9, 0, 5]);
    epoch.close()?;
    assert_eq!(window.into_vec()?, [0, 9, 0, 0, 0, 0, 0, 0]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3], nodes = [0, 1, 1])]
fn the_origin_may_be_a_range_of_the_own_part(world: SimpleCommunicator) -> Result<()> {
    let ((left, right), own) = (neighbours(&world), world.rank());
    let ends = Selection::<i32>::indices([0, 2])?;
    on_each_kind(&world, &[own, 10, 20 + own, 0, 0, 0, 0, 0, 1, 1], |window| {
        let epoch = window.fence()?;
        epoch.put(right, 3, &Own(0..2))?;
        epoch.get(right, ends.on(0), &mut Own(5..7))?;
        epoch.get_accumulate(right, 8, &ends.on(Own(0..3)), &mut [0; 2], Op::Sum)?;
        assert_fails(epoch.put(right, 0, &Own(9..11)), RmaRange, "put of 2 elements at offset 9 is outside");
        assert_fails(epoch.put(right, 0, &ends.on(Own(0..2))), Buffer, "of a buffer of 8 bytes");
        epoch.close()?;
        assert_eq!(
            contents(window)?,
            [own, 10, 20 + own, left, 10, right, 20 + right, 0, 1 + left, 21 + left]
        );
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn requests_give_their_buffers_back_while_the_target_stays_outside_mpi(
    world: SimpleCommunicator,
) -> Result<()> {
    let (window, is_near) =
        (Window::from_vec(&world, vec![1u64, 2, 0, 0])?, is_near(&world, 1 - world.rank()));
    if world.rank() == 1 {
        // A view drives no progress.
        let epoch = window.lock_all()?;
        while epoch.view(1)?.load(3)? == 0 {
            std::thread::yield_now();
        }
        return Ok(());
    }
    let epoch = window.lock_all()?;
    let mut gets = RequestSet::from_iter([epoch.rget(1, 0, vec![0])?, epoch.rget(1, 1, vec![0])?]);
    gets.insert(world.start_send(0, 0, vec![3u64])?);
    // Only on one node is a get complete from the start.
    assert_eq!(if is_near { gets.test_all().unwrap() } else { gets.wait_all() }?, [[1], [2], [3]]);
    assert_eq!(world.receive_from::<u64>(0, 0)?.0, 3);

    let shared: Arc<[u64]> = Arc::new([7]);
    assert!(Arc::ptr_eq(&epoch.rput(1, 2, Arc::clone(&shared))?.test().unwrap()?, &shared));
    let sum = epoch.raccumulate(1, 2, Box::<[u64]>::from([10]), Op::Sum)?;
    let swap = epoch.rget_accumulate(1, 2, [0], SharedBuffer::zeroed(1)?, Op::Replace)?;
    let returned = epoch.rget(1, 4, vec![8, 9]).unwrap_err();
    assert_eq!((returned.error.class(), returned.buffer), (RmaRange, vec![8, 9]));
    epoch.put(1, 3, &[1])?;
    epoch.close()?;
    assert_eq!((sum.wait()?[0], swap.wait()?.1[0]), (10, 17));
    Ok(())
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 2])]
fn a_flush_before_a_message_delivers_a_put_to_its_receiver(world: SimpleCommunicator) -> Result<()> {
    let (window, (left, right)) = (Window::from_vec(&world, vec![-1])?, neighbours(&world));
    let epoch = window.lock_all()?;
    for turn in (world.rank()..300).step_by(3) {
        if turn > 0 {
            world.receive_from::<u8>(left, 0)?;
        }
        assert_eq!(epoch.rget(0, 0, [0])?.wait()?, [turn - 1]);
        epoch.rput(0, 0, [turn])?.wait()?;
        epoch.flush(0)?;
        world.send_to((turn < 299).then_some(right), 0, &0u8)?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn of_two_ranks_that_put_flush_and_get_one_sees_the_other(world: SimpleCommunicator) -> Result<()> {
    const ROUNDS: usize = 20_000;
    let window = Window::<u64>::allocate(&world, ROUNDS + 1)?;
    let (epoch, own, other) = (window.lock_all()?, world.rank(), 1 - world.rank());
    let mut seen = vec![0u64; ROUNDS];
    for (round, seen) in seen.iter_mut().enumerate() {
        world.barrier();
        epoch.put(own, round, &[1])?;
        epoch.flush(own)?;
        epoch.get(other, round, std::slice::from_mut(seen))?;
    }
    assert!(!world.all_reduce(seen, SystemOperation::max())?.contains(&0));
    Ok(())
}
