//! The book's "When it goes wrong". Its argument chooses the mistake.

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 2)]
fn main(world: SimpleCommunicator) -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("wrong_type") => wrong_type(&world),
        Some("wrong_tag") => wrong_tag(&world),
        _ => panic!("the argument is wrong_type or wrong_tag"),
    }
}

// ANCHOR: wrong_type
fn wrong_type(world: &SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        world.send_to(1, 4, &1.5f32)?;
    } else if world.rank() == 1 {
        world.receive_from::<i32>(0, 4)?;
    }
    Ok(())
}
// ANCHOR_END: wrong_type

/* ANCHOR: wrong_type_prints
rmpi: rank 1 failed: rank 0 sent f32 with tag 4, but rank 1 receives i32 (Type) at examples/tutorial/troubleshooting.rs:19:15
ANCHOR_END: wrong_type_prints */

// ANCHOR: wrong_tag
fn wrong_tag(world: &SimpleCommunicator) -> Result<()> {
    let partner = world.rank() ^ 1;
    world.send_to(partner, 6, &1.0)?;
    world.receive_from::<f64>(partner, 7)?;
    Ok(())
}
// ANCHOR_END: wrong_tag

/* ANCHOR: wrong_tag_prints
rmpi: deadlock: no rank can ever go on
  rank 0: a receive with tag 7 on MPI_COMM_WORLD waits for rank 1, at examples/tutorial/troubleshooting.rs:33:11
          has not received a message of 8 bytes from rank 1 with tag 6 on MPI_COMM_WORLD
  rank 1: a receive with tag 7 on MPI_COMM_WORLD waits for rank 0, at examples/tutorial/troubleshooting.rs:33:11
          has not received a message of 8 bytes from rank 0 with tag 6 on MPI_COMM_WORLD
ANCHOR_END: wrong_tag_prints */
