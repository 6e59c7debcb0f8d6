//! The listings of the book's reference pages.

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    mixed(&world)?;
    uneven(&world)?;
    grid(&world)?;
    two_sides(&world)?;
    partitioned(&world)?;
    handler(&world)?;
    own_class()?;
    assert_eq!(count_processes()?, world.size());
    Ok(())
}

// ANCHOR: mixed
fn mixed(world: &SimpleCommunicator) -> Result<()> {
    let request = world.start_receive::<f64>(world.rank(), 0)?; // needs no scope
    world.this_process().send(&0.5); // rsmpi's call
    assert_eq!(request.wait()?.0, 0.5);
    Ok(())
}
// ANCHOR_END: mixed

// ANCHOR: uneven
use rmpi_safe::collective::{AllGather, InPlace, Ranges};

/// `MPI_Allgatherv` with `MPI_IN_PLACE`, on 4 ranks.
fn uneven(world: &SimpleCommunicator) -> Result<()> {
    let mut cells = [world.rank(); 6];
    world.collective(AllGather {
        send: InPlace,
        receive: Ranges::consecutive(&mut cells, [1, 2, 0, 3]),
    })?;
    assert_eq!(cells, [0, 1, 1, 3, 3, 3]);
    Ok(())
}
// ANCHOR_END: uneven

// ANCHOR: grid
use rmpi_safe::topology::balance_dimensions;

fn grid(world: &SimpleCommunicator) -> Result<()> {
    let extents = balance_dimensions(world.size(), [0, 0])?;
    let grid = world.create_cartesian_communicator(&extents, &[false, false], false).unwrap();
    println!("rank {} sees {:?}", grid.rank(), grid.neighbor_all_gather(grid.rank())?);
    Ok(())
}
// ANCHOR_END: grid

/* ANCHOR: grid_prints
rank 0 sees [None, Some(2), None, Some(1)]
rank 1 sees [None, Some(3), Some(0), None]
rank 2 sees [Some(0), None, None, Some(3)]
rank 3 sees [Some(1), None, Some(2), None]
ANCHOR_END: grid_prints */

// ANCHOR: two_sides
fn two_sides(world: &SimpleCommunicator) -> Result<()> {
    let parity = world.rank() % 2;
    let side = world.try_split(Color::with_value(parity), 0)?.unwrap();
    // Each side's rank 0 leads, and finds the other leader in the world.
    let both = side.create_intercommunicator(0, Some(world.process_at_rank(1 - parity)), 0)?;
    assert_eq!(both.all_gather(world.rank())?, [1 - parity, 3 - parity]);
    Ok(())
}
// ANCHOR_END: two_sides

// ANCHOR: partitioned
fn partitioned(world: &SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        let mut send = world.partitioned_send(1, 0, vec![0.0; 4000], 4)?;
        send.start()?;
        std::thread::scope(|threads| {
            for index in 0..4 {
                let mut partition = send.partition(index).unwrap();
                threads.spawn(move || {
                    partition.fill(index as f64);
                    partition.ready().unwrap();
                });
            }
        });
        send.wait()?;
    } else if world.rank() == 1 {
        let mut receive = world.partitioned_receive(0, 0, vec![0.0; 4000], 2)?;
        receive.start()?;
        assert_eq!(receive.wait_for(1)?.iter().sum::<f64>(), 5000.0);
        receive.wait()?;
    }
    Ok(())
}
// ANCHOR_END: partitioned

// ANCHOR: handler
fn handler(world: &SimpleCommunicator) -> Result<()> {
    let comm = world.try_duplicate()?;
    comm.set_error_handler(&ErrorHandler::new(|comm: &SimpleCommunicator, error| {
        println!("rank {}: {error}", comm.rank());
    }));
    if comm.rank() == 0 {
        assert!(comm.send_to(7, 0, &1.0).is_err());
    }
    Ok(())
}
// ANCHOR_END: handler

/* ANCHOR: handler_prints
rank 0: destination rank 7 is outside the communicator's 4 ranks
ANCHOR_END: handler_prints */

// ANCHOR: own_class
use rmpi_safe::error::{Error, ErrorClass};

fn own_class() -> Result<()> {
    let mesh = ErrorClass::add()?;
    let torn = mesh.add_code()?;
    torn.set_string("the mesh is torn")?;

    let error = Error::from(torn);
    assert_eq!((error.class(), error.to_string().as_str()), (mesh, "the mesh is torn"));
    Ok(())
}
// ANCHOR_END: own_class

// ANCHOR: count_processes
use rmpi_safe::session::WORLD_SET;

fn count_processes() -> Result<Rank> {
    let session = Session::new()?;
    let all = session.communicator(WORLD_SET, "org.example.count")?;
    all.all_reduce(1, Op::Sum)
}
// ANCHOR_END: count_processes
