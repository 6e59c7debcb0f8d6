//! The book's "Caching with keys".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    call_library(&world)?;
    lifetimes(&world)
}

// ANCHOR: call_library
use std::sync::Arc;

/// The library's own communicator of the ranks of `comm`.
fn private(comm: &impl Communicator) -> Result<Arc<SimpleCommunicator>> {
    static KEY: CommKey<SimpleCommunicator> = CommKey::new();
    KEY.get_or_insert_with(comm, || {
        if comm.rank() == 0 {
            println!("duplicating");
        }
        comm.try_duplicate()
    })
}

fn call_library(world: &SimpleCommunicator) -> Result<()> {
    for _ in 0..3 {
        assert_eq!(private(world)?.all_reduce(1, Op::Sum)?, world.size());
    }
    Ok(())
}
// ANCHOR_END: call_library

/* ANCHOR: call_library_prints
duplicating
ANCHOR_END: call_library_prints */

// ANCHOR: lifetimes
fn lifetimes(world: &SimpleCommunicator) -> Result<()> {
    let key = CommKey::<u32>::builder()
        .on_duplicate(|_original, depth| Ok(Some(depth + 1)))
        .on_delete(|comm, depth| {
            if comm.rank() == 0 {
                println!("deleting depth {depth}");
            }
            Ok(())
        })
        .build();

    let outer = world.try_duplicate()?;
    key.set(&outer, 0)?;
    let inner = outer.try_duplicate()?;
    assert_eq!(key.get_copy(&inner), Some(1));

    drop(key);
    drop(inner);
    drop(outer);
    Ok(())
}
// ANCHOR_END: lifetimes

/* ANCHOR: lifetimes_prints
deleting depth 1
deleting depth 0
ANCHOR_END: lifetimes_prints */
