//! Flow control, and the bounds that it and the rings put on memory.

use rmpi_safe::prelude::*;

use super::Task;
use crate::footprint::{Footprint, peak_resident_bytes, resident_bytes};

/// What a rank promises to buffer for all its peers together.
const BUFFER_SPACE: u64 = 32 << 20;

#[rmpi_safe::test(ranks = [2, 5])]
fn a_flood_is_held_back_until_it_is_received(world: SimpleCommunicator) -> Result<()> {
    // Either flood would take several times the space that its sender is promised.
    for (len, count) in [(1, 600_000 / world.size() as u32), (25_000, 2000 / world.size() as u32)] {
        let sender = Task::of_rank(&world, 1);
        let mut message = vec![0u32; len];
        if world.rank() == 1 {
            for number in 0..count {
                message.fill(number);
                world.send_to(0, 0, &message)?;
            }
            world.send_to(0, 1, &0u8)?;
        } else if world.rank() == 0 {
            let before = resident_bytes()?;
            // Probing drives progress, which buffers all that comes.
            let mut still = 0;
            while still < 200 {
                assert!(world.try_probe_from(1, 1)?.is_none(), "the whole flood was sent");
                still = if sender.is_asleep() { still + 1 } else { 0 };
            }
            let (grown, share) =
                (resident_bytes()?.saturating_sub(before), BUFFER_SPACE / world.size() as u64);
            assert!(grown < 2 * share, "the receiver grew by {grown} bytes, but promised {share}");
            for number in 0..count {
                world.receive_from_into(1, 0, &mut message)?;
                assert_eq!((message[0], message[len - 1]), (number, number));
            }
            world.receive_from::<u8>(1, 1)?;
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 64)]
fn a_large_job_holds_a_few_megabytes_a_rank(world: SimpleCommunicator) -> Result<()> {
    let (sent, mut received) = (vec![world.rank(); 5000], vec![0; 5000]);
    let before = Footprint::measure(&world)?.private_bytes;
    for distance in 1..world.size() {
        let source = (world.rank() + world.size() - distance) % world.size();
        world.exchange_into(
            Route::new((world.rank() + distance) % world.size(), source),
            &sent,
            &mut received,
        )?;
        assert!(received.iter().all(|&rank| rank == source));
    }
    let after = Footprint::measure(&world)?;
    assert!(after.shared_bytes < 64 * (5 << 20) && after.private_bytes < before + (8 << 20), "{after:?}");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn scattered_data_moves_without_a_copy_of_the_whole(world: SimpleCommunicator) -> Result<()> {
    const COUNT: usize = 3 << 20;
    // The sender picks two of every three, and the receiver spreads them over every other place.
    let picked = Selection::<u32>::strided(COUNT / 2, 2, 3)?;
    let spread = Selection::<u32>::strided(COUNT, 1, 2)?;
    let mut values: Vec<u32> = (0..2 * COUNT as u32).collect();
    // The ring gets its memory first, as that does not depend on the message.
    for piece in values.chunks_mut(2 << 10).take(400) {
        if world.rank() == 0 {
            world.send_to(1, 0, piece)?;
        } else {
            world.receive_from_into(0, 0, piece)?;
        }
    }
    let before = peak_resident_bytes()?;
    if world.rank() == 0 {
        world.send_to(1, 0, &picked.of(&values)?)?;
    } else {
        world.receive_from_into(0, 0, &mut spread.of_mut(&mut values)?)?;
        let expected = |index: u32| [index / 2 * 3 + index % 2, 2 * index + 1];
        assert!(values.chunks(2).zip(0..).all(|(pair, index)| pair == expected(index)));
    }
    let grown = peak_resident_bytes()?.saturating_sub(before);
    assert!(grown < COUNT as u64, "a message of {} bytes took {grown} more", 4 * COUNT);
    Ok(())
}
