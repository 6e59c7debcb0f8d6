//! One rank's share of the input: an equal range of all files' bytes, and the words that start in it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rmpi_safe::error::{Error, ErrorClass, Result};

pub(crate) type Counts = HashMap<Box<[u8]>, u64>;

/// The size of each file, or 0 if only reading it can tell.
pub(crate) fn sizes(files: &[PathBuf]) -> Result<Vec<u64>> {
    let size = |path| fs::metadata(path).map(|file| if file.is_file() { file.len() } else { 0 });
    files.iter().map(|path| size(path).map_err(|cause| unreadable(path, cause))).collect()
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorClass::Io, format_args!("cannot read {}: {cause}", path.display()))
}

/// Counts the words of one rank's share. Rank 0 also reads the files of unknown size, such as pipes.
pub(crate) fn count(files: &[PathBuf], sizes: &[u64], rank: u64, ranks: u64) -> Result<Counts> {
    let step = sizes.iter().sum::<u64>().div_ceil(ranks);
    let (mut counts, mut before) = (Counts::new(), 0);
    for (path, &size) in files.iter().zip(sizes) {
        let [start, end] = [rank, rank + 1].map(|rank| (rank * step).saturating_sub(before).min(size));
        let range = if size == 0 && rank == 0 { 0..u64::MAX } else { start..end };
        if !range.is_empty() {
            count_range(path, range, &mut counts).map_err(|cause| unreadable(path, cause))?;
        }
        before += size;
    }
    Ok(counts)
}

fn count_range(path: &Path, range: Range<u64>, counts: &mut Counts) -> io::Result<()> {
    // The byte before the range tells whether a word starts with it.
    let (mut file, mut position) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), range.start.saturating_sub(1));
    if position > 0 {
        file.seek(SeekFrom::Start(position))?;
    }
    let mut run = Vec::new();
    while position < range.end && read_run(&mut file, &mut run)? {
        // Some editors start a file with a byte order mark.
        let word = run.strip_prefix("\u{feff}".as_bytes()).filter(|_| position == 0).unwrap_or(&run);
        if position >= range.start && !word.is_empty() {
            match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => drop(counts.insert(word.into(), 1)),
            }
        }
        position += run.len() as u64 + 1;
    }
    Ok(())
}

/// Reads the bytes up to the next white space, and skips that one. Returns false at the end of the file.
fn read_run(file: &mut impl BufRead, run: &mut Vec<u8>) -> io::Result<bool> {
    run.clear();
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            return Ok(!run.is_empty());
        }
        let space = bytes.iter().position(|byte| matches!(byte, b' ' | b'\t'..=b'\r'));
        let len = space.unwrap_or(bytes.len());
        run.extend_from_slice(&bytes[..len]);
        file.consume(len + usize::from(space.is_some()));
        if space.is_some() {
            return Ok(true);
        }
    }
}
