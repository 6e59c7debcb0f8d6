//! Windows that lie in the vectors that they are made from.

use std::collections::HashSet;

use rmpi_safe::prelude::*;

use super::{LEAST, numbers, turn_on};

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn a_vector_stays_where_it_is_and_comes_back(world: SimpleCommunicator) -> Result<()> {
    turn_on();
    // Rank 2's is too short to be shared.
    let (rank, size, count) = (world.rank(), world.size(), if world.rank() == 2 { 8 } else { LEAST + 3 });
    let (data, next, previous) = (numbers(count, rank), (rank + 1) % size, (rank + size - 1) % size);
    let first = data.as_ptr();
    let mut window = Window::from_vec(&world, data)?;
    assert_eq!(window.local()?.as_ptr() == first, rank != 2);

    let (epoch, mut got) = (window.fence()?, [0; 3]);
    epoch.get(next, 5, &mut got)?;
    epoch.put(next, 0, &[rank as u64])?;
    epoch.close()?;
    assert_eq!(got, numbers(8, next)[5..]);
    let data = window.into_vec()?;
    assert!(data[0] == previous as u64 && data[1..] == numbers(count, rank)[1..]);
    assert!(rank == 2 || data.as_ptr() == first);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_vector_comes_back_from_a_window_that_cannot_be_made(world: SimpleCommunicator) {
    turn_on();
    if world.rank() == 0 {
        assert!(Window::from_vec(&world, numbers(LEAST, 0)).unwrap_err().buffer == numbers(LEAST, 0));
    } else {
        assert!(Window::from_vec(&world, vec![1u8; LEAST]).unwrap_err().buffer == vec![1; LEAST]);
    }
}

#[rmpi_safe::test(ranks = 2, one_node = "across nodes a dropped window lets go a little later")]
fn a_vector_outlives_its_owners_window_until_all_have_dropped_theirs(
    world: SimpleCommunicator,
) -> Result<()> {
    turn_on();
    let mut places = HashSet::new();
    for _ in 0..30 {
        let data = numbers(LEAST, 0);
        places.insert(data.as_ptr());
        let window = Window::from_vec(&world, data)?;
        if world.rank() == 0 {
            drop(window);
            let other = numbers(LEAST, 1);
            world.barrier();
            world.barrier();
            assert!(other == numbers(LEAST, 1));
            continue;
        }
        world.barrier();
        let (epoch, mut got) = (window.lock_all()?, vec![0; LEAST]);
        epoch.get(0, 0, &mut got)?;
        epoch.put(0, 0, &vec![9; LEAST])?;
        epoch.close()?;
        assert!(got == numbers(LEAST, 0));
        drop(window);
        world.barrier();
    }
    assert!(places.len() < 10, "the vectors have not been freed");
    Ok(())
}
