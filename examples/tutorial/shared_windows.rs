//! The book's "Shared and frozen windows".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    table(&world)?;
    views(&world)
}

// ANCHOR: table
fn table(world: &SimpleCommunicator) -> Result<()> {
    let node = world.split_shared(0);
    let len = if node.rank() == 0 { 1_000_000 } else { 0 };
    let mut window = Window::<u64>::allocate_shared(&node, len)?;
    for (n, square) in (0..).zip(window.local()?.iter_mut()) {
        *square = n * n;
    }

    let frozen = window.freeze()?;
    let squares: &[u64] = frozen.part(0)?;
    let n = 1000 * world.rank() as usize;
    println!("rank {} looks up {n}: {}", world.rank(), squares[n]);
    frozen.thaw()?;
    window.free()
}
// ANCHOR_END: table

/* ANCHOR: table_prints
rank 0 looks up 0: 0
rank 1 looks up 1000: 1000000
rank 2 looks up 2000: 4000000
rank 3 looks up 3000: 9000000
ANCHOR_END: table_prints */

// ANCHOR: views
fn views(world: &SimpleCommunicator) -> Result<()> {
    let node = world.split_shared(0);
    let window = Window::<i32>::allocate_shared(&node, 1)?;
    let epoch = window.lock_all()?;

    epoch.view(node.rank())?.store(0, 100 + node.rank())?;
    epoch.sync()?;
    node.barrier();
    epoch.sync()?;
    if node.rank() == 0 {
        println!("the last rank stored {}", epoch.view(node.size() - 1)?.load(0)?);
    }

    epoch.close()?;
    window.free()
}
// ANCHOR_END: views

/* ANCHOR: views_prints
the last rank stored 103
ANCHOR_END: views_prints */
