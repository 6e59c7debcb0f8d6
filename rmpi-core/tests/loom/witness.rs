//! Ordinary memory, for a protocol to guard.

use loom::cell::Cell;

/// A number that threads share. Loom fails the model if a write is not ordered against every other access.
#[derive(Default)]
pub(crate) struct Witness(Cell<u32>);

#[expect(unsafe_code)]
// SAFETY: loom runs one thread at a time, and panics before an access that would race.
unsafe impl Sync for Witness {}

impl Witness {
    pub(crate) fn get(&self) -> u32 {
        self.0.get()
    }

    pub(crate) fn set(&self, value: u32) {
        self.0.set(value);
    }
}
