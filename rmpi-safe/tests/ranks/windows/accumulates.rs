//! Accumulates and compare-and-swap: their operators, and their atomicity.

use std::thread;

use rmpi_safe::datatype::Primitive;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::window::Shaped;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::*;
use crate::failure::assert_fails;

#[derive(Clone, Copy, Debug, PartialEq, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Best {
    value: f64,
    index: i64,
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn each_operator_gives_the_same_alone_in_bulk_and_scattered(world: SimpleCommunicator) -> Result<()> {
    let outcomes = [
        (Op::Sum, 22),
        (Op::Product, 120),
        (Op::Min, 10),
        (Op::Max, 12),
        (Op::LogicalAnd, 1),
        (Op::LogicalOr, 1),
        (Op::LogicalXor, 0),
        (Op::BitwiseAnd, 8),
        (Op::BitwiseOr, 14),
        (Op::BitwiseXor, 6),
        (Op::Replace, 10),
        (Op::NoOp, 12),
    ];
    let (other, scattered) = (1 - world.rank(), Selection::<i16>::strided(50, 1, 2)?);
    on_each_kind(&world, &[0i16; 200], |window| {
        let epoch = window.lock(other, LockKind::Exclusive)?;
        for (op, outcome) in outcomes {
            epoch.put(other, 0, &[12; 200])?;
            let (mut bulk, mut gathered) = ([0; 99], [0; 50]);
            assert_eq!(epoch.fetch_and_op(other, 0, 10, op)?, 12);
            epoch.get_accumulate(other, 1, &[10; 99], &mut bulk, op)?;
            epoch.get_accumulate(other, scattered.on(100), &[10; 50], &mut gathered, op)?;
            assert_eq!((bulk, gathered), ([12; 99], [12; 50]));
            let expected =
                std::array::from_fn(|index| if index < 100 || index % 2 == 0 { outcome } else { 12 });
            assert_eq!(epoch.rget(other, 0, [0; 200])?.wait()?, expected, "{op}");
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [1, 3], nodes = [0, 1, 0])]
fn structs_take_the_operators_that_fit_them(world: SimpleCommunicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    on_each_kind(&world, &[Best { value: -1.0, index: -1 }; 2], |window| {
        let mut epoch = window.fence()?;
        let bids = [f64::from(rank), 5.0].map(|value| Best { value, index: rank.into() });
        epoch.accumulate(0, 0, &bids, Op::MaxLoc)?;
        assert_fails(epoch.accumulate(0, 0, &bids, Op::Sum), ErrorClass::Op, "Sum");
        epoch.next()?;
        assert_eq!(epoch.fetch(0, 0)?, Best { value: (size - 1).into(), index: (size - 1).into() });
        assert_eq!(epoch.fetch(0, 1)?, Best { value: 5.0, index: 0 });
        epoch.close()
    })?;
    let mut forces = Window::<[f32; 3]>::allocate(&world, 1)?;
    forces.fence()?.accumulate(0, 0, &[[1.0, 2.0, 0.5]], Op::Sum)?;
    assert_eq!(forces.lock_all()?.fetch(0, 0)?, [1.0, 2.0, 0.5].map(|force| force * size as f32));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn an_accumulate_that_does_not_fit_changes_nothing(world: SimpleCommunicator) -> Result<()> {
    use ErrorClass::{Count, Type};
    let window = Window::from_vec(&world, vec![1.0f64; 2])?;
    let (epoch, both) = (window.lock_all()?, Selection::<f64>::indices([1, 0])?);
    assert_fails(
        epoch.fetch_and_op(0, 0, 2.0, Op::BitwiseOr),
        ErrorClass::Op,
        "BitwiseOr is not defined on f64",
    );
    assert_fails(epoch.accumulate(0, both.on(0), &[2.0; 2], Op::LogicalOr), ErrorClass::Op, "LogicalOr");
    assert_fails(epoch.accumulate(0, 0, &[2.0; 2], Op::MinLoc), ErrorClass::Op, "MinLoc");
    assert_fails(epoch.accumulate(0, 0, &[2.0], Op::NoOp), ErrorClass::Op, "NoOp needs a call that fetches");
    assert_fails(epoch.accumulate(0, both.on(0), &[2.0; 2], Op::NoOp), ErrorClass::Op, "NoOp needs a call");
    assert_fails(epoch.get_accumulate(0, 0, &[2.0; 2], &mut [0.0], Op::Sum), Count, "operand of 16 bytes");
    assert_fails(
        epoch.accumulate(0, Shaped::new(0, 8, Primitive::U8.layout()), &[2.0], Op::Sum),
        Type,
        "one primitive",
    );
    let mut old = [0.0; 2];
    epoch.get_accumulate(0, 0, &[0.0; 0], &mut old, Op::NoOp)?;
    assert_eq!(old, [1.0; 2]);
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5])]
fn single_bulk_and_scattered_accumulates_lose_no_update(world: SimpleCommunicator) -> Result<()> {
    // Elements of three words straddle the boundaries between locks.
    const LEN: usize = 1500;
    const ROUNDS: u64 = 60;
    let (ones, all) = (vec![[1u64; 3]; LEN], Selection::<u64>::indices((0..3 * LEN).rev())?);
    let hammer = |window: &mut Window<[u64; 3]>| {
        let epoch = window.fence()?;
        let words = Primitive::U64.layout();
        let work = |way| {
            (0..ROUNDS).try_for_each(|_| match way {
                0 => epoch.accumulate(0, 0, &ones, Op::Sum),
                1 => epoch.accumulate(0, all.on(0), &ones, Op::Sum),
                _ => (680..686)
                    .try_for_each(|at| epoch.accumulate(0, Shaped::new(at, 3, words), &ones[..1], Op::Sum)),
            })
        };
        thread::scope(|scope| {
            [0, 1, 2]
                .map(|way| scope.spawn(move || work(way)))
                .into_iter()
                .try_for_each(|way| way.join().unwrap())
        })?;
        epoch.close()?;
        let total = |at| [ROUNDS * world.size() as u64 * if (680..686).contains(&at) { 3 } else { 2 }; 3];
        assert!(contents(window)?.into_iter().eq((0..LEN).map(total)) || world.rank() > 0);
        Ok(())
    };
    on_each_kind(&world, &[[0; 3]; LEN], hammer)?;
    let fine = WindowHints::builder().accumulate_granularity(64).build().into();
    hammer(&mut Window::allocate_with(&world, LEN, &fine)?)
}

#[rmpi_safe::test(ranks = [2, 3, 5])]
fn fetch_and_add_compare_and_swap_and_bulk_sums_share_a_counter(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u32>::allocate(&world, 64)?;
    let (epoch, mut tickets) = (window.lock_all()?, Vec::new());
    for _ in 0..20_000 {
        tickets.push(epoch.fetch_and_op(0, 7, 1, Op::Sum)?);
        let mut expected = 0;
        tickets.push(loop {
            match epoch.compare_and_swap(0, 7, expected, expected + 1)? {
                found if found == expected => break found,
                found => expected = found,
            }
        });
        let mut old = [0; 64];
        epoch.get_accumulate(0, 0, &[1; 64], &mut old, Op::Sum)?;
        tickets.push(old[7]);
    }
    assert!(tickets.is_sorted(), "one origin's accumulates keep their order");
    let mut all = world.all_gather_vec(tickets)?;
    all.sort_unstable();
    assert!(all.into_iter().eq(0..60_000 * world.size() as u32));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_whole_element_is_replaced_and_fetched_atomically(world: SimpleCommunicator) -> Result<()> {
    // Element 409 lies across the first boundary between locks.
    let window = Window::<[u64; 5]>::allocate(&world, 500)?;
    let epoch = window.lock_all()?;
    for round in 0..30_000 {
        let [first, rest @ ..] =
            epoch.fetch_and_op(0, 409, [2 * round + world.rank() as u64; 5], Op::Replace)?;
        assert_eq!(rest, [first; 4]);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5], nodes = [0, 1])]
fn a_rank_sleeps_until_an_accumulate_signals_the_data_before_it(world: SimpleCommunicator) -> Result<()> {
    let (window, (left, right)) = (Window::<i32>::allocate(&world, 2)?, neighbours(&world));
    let epoch = window.lock_all()?;
    for round in 0..40 {
        if world.rank() > 0 || round > 0 {
            let laps = round + i32::from(world.rank() > 0);
            assert_eq!(epoch.wait_until(0, |signals| signals >= laps)?, laps);
            assert_eq!(epoch.rget(world.rank(), 1, [0])?.wait()?, [100 * (laps - 1) + left]);
        }
        if round % 8 == 0 {
            thread::sleep(std::time::Duration::from_millis(2));
        }
        epoch.put(right, 1, &[100 * round + world.rank()])?;
        epoch.accumulate(right, 0, &[1], Op::Sum)?;
    }
    Ok(())
}
