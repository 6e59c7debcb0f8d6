//! The locks that make accesses atomic, and that keep a sieved write from undoing another rank's.
//!
//! A sieved write reads a range, changes some bytes and writes all back. So nobody may write there meanwhile, and
//! yet a file whose views have no holes should pay for no lock. Every handle that writes is in one of two states:
//!
//! - **Careful**: it holds the range of each write, exclusively if it sieves.
//! - **Careless**: it holds the flag [`CARELESS`], and has waited for the sieved writes that began before that.
//!
//! A handle sieves only if, once it has its range, nobody holds the flag. These are the file system's locks, so
//! this also holds between separate opens, and between jobs. No holder of a range waits for anything but the disk.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::view::FILE_LIMIT;
use crate::error::Result;
use crate::mutex::lock;
use crate::os::disk::{DiskFile, Hold};

const DATA: Range<usize> = 0..FILE_LIMIT;
const CARELESS: Range<usize> = FILE_LIMIT..FILE_LIMIT + 1;
/// Rank 0 holds this while a file is opened, and the others look whether they can tell.
pub(super) const PROBE: Range<usize> = FILE_LIMIT + 2..FILE_LIMIT + 3;

#[derive(Debug, Default)]
pub(super) struct Exclusion {
    is_careless: AtomicBool,
    /// The file system does not tell one handle's threads apart.
    holder: Mutex<()>,
}

/// A range that is held until this is dropped.
pub(super) struct Held<'a> {
    disk: &'a DiskFile,
    range: Range<usize>,
    _holder: MutexGuard<'a, ()>,
}

impl Exclusion {
    /// Waits for a range that is not empty.
    pub(super) fn hold<'a>(
        &'a self,
        disk: &'a DiskFile,
        range: Range<usize>,
        hold: Hold,
    ) -> Result<Held<'a>> {
        let holder = lock(&self.holder);
        disk.hold(&range, if disk.is_readable { hold } else { Hold::Exclusive })?;
        Ok(Held { disk, range, _holder: holder })
    }

    /// Call it before each write that holds nothing.
    #[inline]
    pub(super) fn become_careless(&self, disk: &DiskFile) -> Result<()> {
        // Acquire pairs with the release below, after which no earlier sieved write is left.
        if self.is_careless.load(Ordering::Acquire) {
            return Ok(());
        }
        match disk.try_hold(&CARELESS, Hold::Shared) {
            Ok(true) => drop(self.hold(disk, DATA, Hold::Shared)?),
            // Some program, perhaps this one, has locked the whole file. Nobody sieves until it lets go.
            Ok(false) => return Ok(()),
            // Where there are no locks nobody sieves.
            Err(_) => {}
        }
        self.is_careless.store(true, Ordering::Release);
        Ok(())
    }

    /// Call it when no write is under way, and all later ones will hold their ranges.
    pub(super) fn become_careful(&self, disk: &DiskFile) {
        if self.is_careless.swap(false, Ordering::Relaxed) {
            // A flag that stays only keeps others from sieving.
            _ = disk.hold(&CARELESS, Hold::Nothing);
        }
    }
}

impl Held<'_> {
    /// Whether an exclusive holder may sieve.
    pub(super) fn permits_sieving(&self) -> Result<bool> {
        Ok(self.disk.is_readable && !self.disk.is_held_elsewhere(&CARELESS)?)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // If the file system cannot be reached, the next call says so.
        _ = self.disk.hold(&self.range, Hold::Nothing);
    }
}
