//! What a job holds of the machine.

use std::alloc::System;
use std::fs;
use std::os::unix::fs::MetadataExt;

use cap::Cap;
use rmpi_safe::prelude::*;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// A figure in KiB from one of this process's files in `/proc`.
pub(crate) fn kilobytes(file: &str, key: &str) -> Result<u64> {
    let text = fs::read_to_string(format!("/proc/self/{file}"))?;
    let figure =
        text.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB")?.trim().parse().ok());
    Ok(figure.expect("Linux has this figure"))
}

/// Sums over all ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    /// What has been allocated and not freed.
    pub(crate) heap_kib: u64,
    /// With the stacks, and what the allocator keeps for later.
    pub(crate) private_kib: u64,
    /// Whether or not any rank has touched it.
    pub(crate) shared_kib: u64,
    pub(crate) mappings: u64,
    pub(crate) descriptors: u64,
}

impl Footprint {
    /// Collective.
    pub(crate) fn measure(world: &SimpleCommunicator) -> Result<Self> {
        world.try_barrier()?;
        let open: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.path()).collect();
        let is_shared =
            |path: &&_| fs::read_link(path).is_ok_and(|to| to.starts_with("/memfd:rmpi (deleted)"));
        let shared_kib = fs::metadata(open.iter().find(is_shared).expect("a job has its file"))?.blocks() / 2;
        let mappings = fs::read_to_string("/proc/self/maps")?.matches("memfd:rmpi").count();
        let own = [
            HEAP.allocated() as u64 >> 10,
            kilobytes("status", "RssAnon:")?,
            mappings as u64,
            open.len() as u64,
        ];
        let [heap_kib, private_kib, mappings, descriptors] = world.all_reduce(own, Op::Sum)?;
        Ok(Self { heap_kib, private_kib, shared_kib, mappings, descriptors })
    }
}
