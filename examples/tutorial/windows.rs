//! The book's "Windows and epochs".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    fences(&world)?;
    neighbours(&world)?;
    tickets(&world)?;
    bank(&world)
}

// ANCHOR: fences
fn fences(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let mut window = Window::<i32>::allocate(world, world.size() as usize)?;

    let epoch = window.fence()?;
    epoch.put(0, rank as usize, &[rank * rank])?;
    epoch.close()?;

    if rank == 0 {
        println!("squares: {:?}", &*window.local()?);
    }
    window.free()
}
// ANCHOR_END: fences

/* ANCHOR: fences_prints
squares: [0, 1, 4, 9]
ANCHOR_END: fences_prints */

// ANCHOR: neighbours
fn neighbours(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let left = (rank > 0).then_some(rank - 1);
    let right = (rank + 1 < world.size()).then_some(rank + 1);
    let partners: Vec<Rank> = left.into_iter().chain(right).collect();
    // This rank's cell, between places for its neighbours' cells.
    let mut row = Window::from_vec(world, vec![0, 10 + rank, 0])?;

    let exposure = row.post(&partners)?;
    let epoch = row.start(&partners)?;
    epoch.put(left, 2, &Own(1..2))?;
    epoch.put(right, 0, &Own(1..2))?;
    epoch.close()?;
    exposure.wait()?;

    println!("rank {rank} has {:?}", &*row.local()?);
    row.free()
}
// ANCHOR_END: neighbours

/* ANCHOR: neighbours_prints
rank 0 has [0, 10, 11]
rank 1 has [10, 11, 12]
rank 2 has [11, 12, 13]
rank 3 has [12, 13, 0]
ANCHOR_END: neighbours_prints */

// ANCHOR: tickets
fn tickets(world: &SimpleCommunicator) -> Result<()> {
    let counter = Window::<u64>::allocate(world, if world.rank() == 0 { 1 } else { 0 })?;

    // Whichever rank is free takes the next of 100 tasks.
    let epoch = counter.lock_all()?;
    let mut done = 0;
    while epoch.fetch_and_op(0, 0, 1, Op::Sum)? < 100 {
        done += 1;
    }
    epoch.close()?;

    if let Some(done) = world.reduce(0, done, Op::Sum)? {
        println!("{done} tasks are done");
    }
    counter.free()
}
// ANCHOR_END: tickets

/* ANCHOR: tickets_prints
100 tasks are done
ANCHOR_END: tickets_prints */

// ANCHOR: bank
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[derive(Clone, Copy, Debug, Default, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Account {
    balance: f64,
    payments: u64,
}

fn bank(world: &SimpleCommunicator) -> Result<()> {
    let mut accounts = Window::<Account>::allocate(world, 1)?;

    let epoch = accounts.lock(0, LockKind::Exclusive)?;
    let mut account = [Account::default()];
    epoch.get(0, 0, &mut account)?;
    account[0].balance += 2.5;
    account[0].payments += 1;
    epoch.put(0, 0, &account)?;
    epoch.close()?;

    world.barrier(); // Now every rank has paid.
    if world.rank() == 0 {
        println!("{:?}", accounts.local()?[0]);
    }
    accounts.free()
}
// ANCHOR_END: bank

/* ANCHOR: bank_prints
Account { balance: 10.0, payments: 4 }
ANCHOR_END: bank_prints */
