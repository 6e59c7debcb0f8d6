//! The book's "Collectives".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    primes(&world)?;
    deal(&world)?;
    reductions(&world)?;
    in_place(&world)?;
    teams(&world)
}

// ANCHOR: primes
fn primes(world: &SimpleCommunicator) -> Result<()> {
    // Only rank 0 knows the width of a share. The others pass a placeholder.
    let width = world.broadcast(0, if world.rank() == 0 { 10 } else { 0 })?;

    let first = world.rank() * width;
    let is_prime = |&n: &i32| n > 1 && (2..n).all(|divisor| n % divisor != 0);
    let mine: Vec<i32> = (first..first + width).filter(is_prime).collect();

    if let Some(all) = world.gather_parts(0, &mine)? {
        println!("{all:?}");
    }
    Ok(())
}
// ANCHOR_END: primes

/* ANCHOR: primes_prints
[[2, 3, 5, 7], [11, 13, 17, 19], [23, 29], [31, 37]]
ANCHOR_END: primes_prints */

// ANCHOR: deal
fn deal(world: &SimpleCommunicator) -> Result<()> {
    // Only the root's parts are looked at, so the other ranks pass none.
    let ranks = if world.rank() == 0 { world.size() } else { 0 };
    let parts: Vec<Vec<i32>> = (0..ranks).map(|rank| vec![rank; 2]).collect();
    let dealt: Vec<i32> = world.scatter_parts(0, &parts)?;

    // Each rank has one value for each rank, and gets one from each.
    let outgoing: Vec<i32> = (0..world.size()).map(|to| 10 * world.rank() + to).collect();
    let incoming = world.all_to_all(&outgoing)?;
    println!("rank {} was dealt {dealt:?} and got {incoming:?}", world.rank());
    Ok(())
}
// ANCHOR_END: deal

/* ANCHOR: deal_prints
rank 0 was dealt [0, 0] and got [0, 10, 20, 30]
rank 1 was dealt [1, 1] and got [1, 11, 21, 31]
rank 2 was dealt [2, 2] and got [2, 12, 22, 32]
rank 3 was dealt [3, 3] and got [3, 13, 23, 33]
ANCHOR_END: deal_prints */

// ANCHOR: reductions
fn reductions(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let items = rank + 1;
    let total = world.all_reduce(items, Op::Sum)?;
    let before = world.exclusive_scan(items, Op::Sum)?.unwrap_or(0);
    println!("rank {rank} has items {:?} of {total}", before..before + items);
    Ok(())
}
// ANCHOR_END: reductions

/* ANCHOR: reductions_prints
rank 0 has items 0..1 of 10
rank 1 has items 1..3 of 10
rank 2 has items 3..6 of 10
rank 3 has items 6..10 of 10
ANCHOR_END: reductions_prints */

// ANCHOR: in_place
use rmpi_safe::collective::{AllReduce, InPlace};

fn in_place(world: &SimpleCommunicator) -> Result<()> {
    let mut cells = [1, 2, 3, 4];
    world.collective(AllReduce { send: InPlace, receive: &mut cells[2..], op: Op::Sum })?;
    assert_eq!(cells, [1, 2, 3 * world.size(), 4 * world.size()]);
    Ok(())
}
// ANCHOR_END: in_place

// ANCHOR: teams
fn teams(world: &SimpleCommunicator) -> Result<()> {
    let color = Color::with_value(world.rank() % 2);
    let team = world.try_split(color, 0)?.expect("this rank has a color");
    let members = team.all_gather(world.rank())?;
    println!("rank {} is rank {} of the team {members:?}", world.rank(), team.rank());
    Ok(())
}
// ANCHOR_END: teams

/* ANCHOR: teams_prints
rank 0 is rank 0 of the team [0, 2]
rank 1 is rank 0 of the team [1, 3]
rank 2 is rank 1 of the team [0, 2]
rank 3 is rank 1 of the team [1, 3]
ANCHOR_END: teams_prints */
