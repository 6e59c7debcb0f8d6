//! The book's "Your own types".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    fastest(&world)?;
    names(&world)?;
    column(&world)
}

// ANCHOR: fastest
#[derive(Clone, Copy, Debug, Equivalence)]
struct Particle {
    cell: (u8, u8),
    speed: f64,
}

fn fastest(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let mine = Particle { cell: (rank as u8, 0), speed: f64::from(rank % 3) };
    let faster = |a: &Particle, b: &Particle| if b.speed > a.speed { *b } else { *a };
    if let Some(best) = world.reduce(0, mine, ElementOperation::associative(faster))? {
        println!("{best:?}");
    }
    Ok(())
}
// ANCHOR_END: fastest

/* ANCHOR: fastest_prints
Particle { cell: (2, 0), speed: 2.0 }
ANCHOR_END: fastest_prints */

// ANCHOR: names
fn names(world: &SimpleCommunicator) -> Result<()> {
    let name = format!("worker-{}", world.rank());
    if let Some(names) = world.gather_serialized(0, &name)? {
        println!("{names:?}");
    }
    Ok(())
}
// ANCHOR_END: names

/* ANCHOR: names_prints
["worker-0", "worker-1", "worker-2", "worker-3"]
ANCHOR_END: names_prints */

// ANCHOR: column
fn column(world: &SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        // A grid of 3 rows and 4 columns, stored row by row.
        let grid: Vec<i32> = (0..12).collect();
        let column = Selection::strided(3, 1, 4)?;
        world.send_to(1, 0, &column.of(&grid[2..])?)?;
    } else if world.rank() == 1 {
        println!("column 2 is {:?}", world.receive_vec_from::<i32>(0, 0)?.0);
    }
    Ok(())
}
// ANCHOR_END: column

/* ANCHOR: column_prints
column 2 is [2, 6, 10]
ANCHOR_END: column_prints */
