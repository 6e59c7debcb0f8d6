//! The memory that many ranks, or many early messages, take.

use std::time::{Duration, Instant};

use rmpi_safe::prelude::*;

use crate::footprint::{Footprint, kilobytes};

/// What a rank may buffer under a flood.
const FLOOD_LIMIT_KIB: u64 = 64 << 10;

pub(crate) fn crowd(world: &SimpleCommunicator, limit: Option<u64>) -> Result<()> {
    let (rank, size, start) = (world.rank(), world.size(), Instant::now());
    let sent: Vec<_> = (0..size).map(|target| rank * size + target).collect();
    assert!(world.all_to_all(&sent)?.into_iter().eq((0..size).map(|source| source * size + rank)));
    // The collective forwards short parts, and so leaves most pairs of ranks without a ring.
    for distance in 1..size {
        let source = (rank + size - distance) % size;
        assert_eq!(world.exchange::<Rank>(Route::new((rank + distance) % size, source), &rank)?.0, source);
    }
    let (time, footprint) = (start.elapsed(), Footprint::measure(world)?);
    let own = kilobytes("smaps_rollup", "Pss:")?;
    let (mean, most) = (world.all_reduce(own, Op::Sum)? / size as u64, world.all_reduce(own, Op::Max)?);
    if rank == 0 {
        println!("{size} ranks took {time:.2?}; PSS is {mean} KiB on average and {most} KiB at most");
        println!("the job's shared memory is {} KiB a rank", footprint.shared_kib / size as u64);
        assert!(limit.is_none_or(|limit| mean < limit), "that is too much");
    }
    Ok(())
}

pub(crate) fn flood(world: &SimpleCommunicator) -> Result<()> {
    for len in [8, 1 << 10, 100 << 10] {
        // Four times the limit, if a message counts for at least 256 bytes.
        let count = (4 * FLOOD_LIMIT_KIB as usize) * 1024 / len.max(256) / world.size() as usize;
        let (mut message, before) = (vec![0u8; len], kilobytes("status", "VmRSS:")?);
        world.try_barrier()?;
        if world.rank() != 0 {
            for number in 0..count {
                message.fill(number as u8);
                world.send_to(0, 0, &message)?;
            }
            continue;
        }
        // Probing drives progress, which buffers whatever comes.
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(1) {
            world.try_probe_from(ANY_SOURCE, 1)?;
        }
        let (now, peak) = (kilobytes("status", "VmRSS:")?, kilobytes("status", "VmHWM:")?);
        println!(
            "messages of {len} bytes: the receiver went from {before} to {now} KiB; its peak is {peak} KiB"
        );
        assert!(peak < FLOOD_LIMIT_KIB, "that is too much");
        for (source, number) in (1..world.size()).flat_map(|source| (0..count).map(move |n| (source, n))) {
            world.receive_from_into(source, 0, &mut message)?;
            assert_eq!([message[0], message[len - 1]], [number as u8; 2]);
        }
    }
    Ok(())
}
