//! Collective writes and reads of a file in the directory for temporary files. Nothing waits for storage.

use std::{env, process};

use rmpi_safe::prelude::*;

use crate::harness::{Case, Harness};

/// Each rank's bytes in one call.
const SIZES: [usize; 3] = [4 << 10, 256 << 10, 4 << 20];
/// The ranks' runs of so many elements take turns in the file. Without a number each rank has one range of it.
const PATTERNS: [(&str, Option<usize>); 3] = [("contiguous", None), ("rows", Some(128)), ("cyclic", Some(1))];

pub(crate) fn run(harness: &Harness) -> Result<()> {
    for (pattern, run) in PATTERNS {
        let names = ["write", "read"].map(|verb| format!("io/{verb}_{pattern}"));
        if names.iter().any(|name| harness.wants(name)) {
            SIZES.into_iter().try_for_each(|bytes| write_and_read(harness, &names, bytes, run))?;
        }
    }
    Ok(())
}

fn write_and_read(
    harness: &Harness,
    [write, read]: &[String; 2],
    bytes: usize,
    run: Option<usize>,
) -> Result<()> {
    let world = &harness.world;
    let (rank, size, len) = (world.rank() as usize, world.size() as usize, bytes / 8);
    let path = env::temp_dir().join(format!("yardstick-{}", world.broadcast(0, process::id())?));
    let mut file = OpenOptions::new()
        .read(true)
        .write(true)
        .create_new(true)
        .delete_on_close(true)
        .open::<f64>(world, path)?;
    file.set_view(match run {
        Some(run) => FileView::interleaved(run, rank, size),
        None => FileView::whole().displacement((rank * bytes) as u64),
    })?;
    let data: Vec<f64> = (0..len).map(|index| (index * size + rank) as f64).collect();
    let mut found = vec![0.0; len];
    file.write_at_all(0, &data)?;
    if harness.wants(write) {
        let case = Case { name: write, bytes, operations: 1 };
        harness.measure(case, |rounds| (0..rounds).try_for_each(|_| file.write_at_all(0, &data)))?;
    }
    if harness.wants(read) {
        let case = Case { name: read, bytes, operations: 1 };
        harness.measure(case, |rounds| (0..rounds).try_for_each(|_| file.read_at_all(0, &mut found)))?;
    }
    file.read_at_all(0, &mut found)?;
    assert!(found == data, "{read} got wrong data");
    file.close()
}
