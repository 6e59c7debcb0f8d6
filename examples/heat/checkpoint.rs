//! A file of a header and the whole plate, row by row, which is therefore the same for any number of ranks.

use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::plate::Plate;

const MAGIC: [u8; 8] = *b"rmpiheat";
const HEADER_BYTES: u64 = size_of::<Header>() as u64;

#[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    size: [u64; 2],
    step: u64,
    checksum: u64,
}

/// Replaces the file at `path`. Whenever the job may crash, that is a whole checkpoint: the old or the new. Collective.
pub(crate) fn save(plate: &mut Plate, path: &Path) -> Result<()> {
    let (size, is_first) = (plate.size.map(|cells| cells as u64), plate.grid.rank() == 0);
    let header = Header { magic: MAGIC, size, step: plate.step, checksum: checksum(plate)? };
    let partial = path.with_added_extension("partial");

    let file = File::<Header>::create(&plate.grid, &partial)?;
    if is_first {
        file.write(&[header])?;
    }
    let file = file.with_view(view(plate))?;
    file.write_all(&plate.tile.within(&plate.tile)?.on(&*plate.cells.local()?))?;
    // This returns when all ranks' data is on the disk.
    file.close()?;

    if is_first {
        fs::rename(&partial, path).with_context(|| format!("cannot rename {partial:?} to {path:?}"))?;
        fs::File::open(path::absolute(path)?.with_file_name(""))?.sync_all()?;
    }
    // Nobody may start the next file before this one has its name.
    Ok(plate.grid.try_barrier()?)
}

/// Sets the plate to the checkpoint at `path`, if there is such a file. Collective.
pub(crate) fn restore(plate: &mut Plate, path: &Path) -> Result<()> {
    let file = match File::<Header>::open(&plate.grid, path) {
        Err(error) if error.class() == ErrorClass::NoSuchFile => return Ok(()),
        opened => opened?,
    };
    let (bytes, mut header) = (file.size()?, [Header::new_zeroed()]);
    ensure!(bytes >= HEADER_BYTES, "{path:?} has only {bytes} bytes, which is too few for a checkpoint");
    file.read_all(&mut header)?;
    let [Header { magic, size: [its_height, its_width], step, checksum: expected }] = header;
    let [height, width] = plate.size.map(|cells| cells as u64);
    let whole = HEADER_BYTES + height * width * size_of::<f64>() as u64;
    ensure!(magic == MAGIC, "{path:?} is not a checkpoint of this program");
    ensure!(
        [its_height, its_width] == [height, width],
        "{path:?} has a plate of {its_width} by {its_height} cells, not {width} by {height}"
    );
    ensure!(bytes == whole, "{path:?} has {bytes} bytes, but a whole checkpoint has {whole}");

    let file = file.with_view(view(plate))?;
    file.read_all(&mut plate.tile.within(&plate.tile)?.on(&mut *plate.cells.local()?))?;
    plate.step = step;
    ensure!(checksum(plate)? == expected, "{path:?} is damaged: its checksum is wrong");
    Ok(file.close()?)
}

/// This rank's tile within the file.
fn view(plate: &Plate) -> FileView<f64> {
    FileView::subarray(plate.tile.on_plate(plate.size)).displacement(HEADER_BYTES)
}

/// A sum over the cells, so it does not matter which rank has which.
fn checksum(plate: &mut Plate) -> Result<u64> {
    let array = plate.cells.local()?;
    let hash = |([row, column], index): ([usize; 2], usize)| {
        u64::from(crc32fast::hash([plate.step, row as u64, column as u64, array[index].to_bits()].as_bytes()))
    };
    Ok(plate.grid.all_reduce(plate.tile.cells().map(hash).sum::<u64>(), SystemOperation::sum())?)
}
