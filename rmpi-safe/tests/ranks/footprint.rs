//! What a rank holds of the machine, for tests that look for leaks.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rmpi_safe::prelude::*;

/// Less than the smallest allocation, leaked in each of 100,000 cycles.
const SLACK_BYTES: u64 = 1 << 20;

fn bytes_in_status(field: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(kilobytes.unwrap().trim().parse::<u64>().unwrap() << 10)
}

pub(crate) fn resident_bytes() -> Result<u64> {
    bytes_in_status("VmRSS:")
}

pub(crate) fn peak_resident_bytes() -> Result<u64> {
    bytes_in_status("VmHWM:")
}

#[derive(Debug)]
pub(crate) struct Footprint {
    /// Without shared memory, whose pages become resident as traffic happens to touch them.
    pub(crate) private_bytes: u64,
    /// What the job's shared file holds, whether or not this rank has it mapped.
    pub(crate) shared_bytes: u64,
    mappings: usize,
    descriptors: usize,
}

impl Footprint {
    /// Collective, so that no rank is in the middle of a cycle.
    pub(crate) fn measure(world: &SimpleCommunicator) -> Result<Self> {
        world.barrier();
        let descriptors: Vec<_> =
            fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.path()).collect();
        let is_shared =
            |path: &&_| fs::read_link(path).is_ok_and(|to| to.to_string_lossy().contains("memfd:rmpi"));
        let footprint = Self {
            private_bytes: bytes_in_status("RssAnon:")?,
            shared_bytes: fs::metadata(descriptors.iter().find(is_shared).unwrap())?.blocks() * 512,
            mappings: fs::read_to_string("/proc/self/maps")?.lines().count(),
            descriptors: descriptors.len(),
        };
        world.barrier();
        Ok(footprint)
    }
}

/// Runs `cycle` with the numbers below `cycles`, and checks that memory, mappings and descriptors do not grow after
/// the first twentieth. Collective.
pub(crate) fn assert_flat(
    world: &SimpleCommunicator,
    cycles: usize,
    mut cycle: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    // Measuring is collective, and the world's collectives get their shared memory only after some use.
    (0..100).for_each(|_| world.barrier());
    (0..cycles / 20).try_for_each(&mut cycle)?;
    let before = Footprint::measure(world)?;
    (cycles / 20..cycles).try_for_each(cycle)?;
    // Across nodes, a window that has been dropped goes only after some more messages.
    for looks_left in (0..100).rev() {
        let after = Footprint::measure(world)?;
        let is_flat = after.private_bytes <= before.private_bytes + SLACK_BYTES
            && after.shared_bytes <= before.shared_bytes + SLACK_BYTES
            && after.mappings <= before.mappings
            && after.descriptors <= before.descriptors;
        assert!(is_flat || looks_left > 0, "the footprint grew from {before:?} to {after:?}");
        if world.all_reduce(is_flat, Op::LogicalAnd)? {
            break;
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
#[should_panic(expected = "the footprint grew")]
fn the_smallest_leak_of_memory_is_noticed(world: SimpleCommunicator) -> Result<()> {
    assert_flat(&world, 100_000, |cycle| {
        std::hint::black_box(Box::leak(Box::new(cycle)));
        Ok(())
    })
}
