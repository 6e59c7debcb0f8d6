//! The book's "Dynamic windows".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    regions(&world)
}

// ANCHOR: regions
fn regions(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let window = DynamicWindow::<i32>::new(world)?;
    let region = window.attach(vec![0; world.size() as usize])?;
    let first: RemoteAddress<i32> = world.broadcast(0, region.address())?;

    let epoch = window.lock_all()?;
    epoch.put(0, first.offset(rank as isize), &[10 + rank])?;
    epoch.flush(0)?;
    world.barrier(); // Now all puts have arrived.

    let elements = region.detach();
    if rank == 0 {
        println!("the region held {elements:?}");
    }
    world.barrier(); // Now the address is stale.

    if rank == 1 {
        println!("a late access fails with {:?}", epoch.fetch(0, first).unwrap_err().class());
    }
    epoch.close()?;
    window.free()
}
// ANCHOR_END: regions

/* ANCHOR: regions_prints
the region held [10, 11, 12, 13]
a late access fails with RmaRange
ANCHOR_END: regions_prints */
