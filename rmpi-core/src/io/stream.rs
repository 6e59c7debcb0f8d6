//! A buffer as the stream of bytes that a file stores for it: packed, and converted to the file's representation.

use std::ops::Range;

use super::representation::Codec;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;

/// The first `len` bytes of a buffer that only grows. They hold whatever they held before.
pub(super) fn front(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}

/// What is written.
pub(super) struct Source<'a> {
    buffer: Buffer<'a>,
    codec: Option<&'a Codec>,
    native: Vec<u8>,
    stored: Vec<u8>,
}

impl<'a> Source<'a> {
    pub(super) fn new(buffer: Buffer<'a>, codec: Option<&'a Codec>) -> Self {
        Self { buffer, codec, native: Vec::new(), stored: Vec::new() }
    }

    /// Whether memory holds the stream as it is, so that a range of any length costs nothing.
    pub(super) fn is_direct(&self) -> bool {
        self.codec.is_none() && self.buffer.layout().is_dense()
    }

    pub(super) fn get(&mut self, range: Range<usize>) -> Result<&[u8]> {
        let Some(codec) = self.codec else { return Ok(packed(self.buffer, range, &mut self.native)) };
        let units = range.start / codec.stored..range.end.div_ceil(codec.stored);
        let native =
            packed(self.buffer, units.start * codec.native..units.end * codec.native, &mut self.native);
        let stored = front(&mut self.stored, units.len() * codec.stored);
        codec.encode(native, stored)?;
        Ok(&stored[range.start % codec.stored..][..range.len()])
    }
}

fn packed<'a>(buffer: Buffer<'a>, range: Range<usize>, stage: &'a mut Vec<u8>) -> &'a [u8] {
    if let Some(bytes) = buffer.as_bytes() {
        return &bytes[range];
    }
    let stage = front(stage, range.len());
    buffer.pack(range.start, stage);
    stage
}

/// What is read into, from front to back.
pub(super) struct Sink<'a> {
    buffer: BufferMut<'a>,
    codec: Option<&'a Codec>,
    /// How many bytes of the stream have come.
    pub(super) filled: usize,
    native: Vec<u8>,
    /// Starts with the bytes of a unit that has come only in part.
    stored: Vec<u8>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(buffer: BufferMut<'a>, codec: Option<&'a Codec>) -> Self {
        Self { buffer, codec, filled: 0, native: Vec::new(), stored: Vec::new() }
    }

    /// Whether memory takes the stream as it is. That is never so for a `bool`.
    pub(super) fn is_direct(&self) -> bool {
        self.codec.is_none() && self.buffer.layout().is_plain()
    }

    fn carried(&self) -> usize {
        self.codec.map_or(0, |codec| self.filled % codec.stored)
    }

    /// Room for the next `len` bytes.
    pub(super) fn room(&mut self, len: usize) -> &mut [u8] {
        let carried = self.carried();
        match self.buffer.as_bytes_mut().filter(|_| self.codec.is_none()) {
            Some(bytes) => &mut bytes[self.filled..][..len],
            None => {
                self.stored.resize(self.stored.len().max(carried + len), 0);
                &mut self.stored[carried..][..len]
            }
        }
    }

    /// Takes the first `len` bytes of the latest [`room`](Self::room).
    pub(super) fn commit(&mut self, len: usize) -> Result<()> {
        if let Some(codec) = self.codec {
            let held = self.carried() + len;
            let units = held / codec.stored;
            let native = front(&mut self.native, units * codec.native);
            codec.decode(&self.stored[..units * codec.stored], native)?;
            self.buffer.unpack(self.filled / codec.stored * codec.native, native);
            self.stored.copy_within(units * codec.stored..held, 0);
        } else if !self.is_direct() {
            self.buffer.unpack(self.filled, &self.stored[..len]);
        }
        self.filled += len;
        Ok(())
    }
}
