//! The memory of one ring, and frames read and written in place there.
//!
//! Invariants:
//! - **Sole ends**: the job has one [`Writer`] and one [`Reader`] for a channel, so the ring's rules on
//!   places hold and each end may make references to its place.
//! - **Lasting**: the mapping is `'static`, so the pointers stay valid.
//! - **In bounds**: the ring hands out only places inside its geometry, which is the channel's.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use zerocopy::FromBytes;

use crate::os::memory::{Mapping, Shared, page_size, shared_struct};
use crate::sync::ring::{Consumer, Geometry, Place, Producer, Words};
use crate::transport::Header;

/// The longest payload that travels in the same cache line as its header.
pub(super) const INLINE: usize = 32;
const LINE: usize = 64;

#[derive(FromBytes)]
#[repr(C, align(64))]
struct Slot {
    stamp: AtomicU64,
    header: UnsafeCell<Header>,
    inline: UnsafeCell<[u8; INLINE]>,
}

const _: () = assert!(size_of::<Slot>() == LINE);

// SAFETY: an atomic and two cells.
unsafe impl Shared for Slot {}

shared_struct! {
    struct Control {
        released: AtomicU64,
    }
}

/// The sizes of a channel's two parts, which get their memory separately. Both are whole pages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// The control word and the slots.
    pub(super) head: usize,
    /// Longer payloads.
    pub(super) body: usize,
}

impl Shape {
    /// Rings shrink as the node fills, so that those into one rank stay within a few megabytes.
    pub(super) fn for_node(ranks: usize) -> Self {
        let share = |total: usize, least, most| {
            (total / ranks.next_power_of_two()).clamp(least, most).max(page_size())
        };
        Self { head: share(128 << 10, 4 << 10, 16 << 10), body: share(4 << 20, 16 << 10, 512 << 10) }
    }

    pub(super) fn len(self) -> usize {
        self.head + self.body
    }

    pub(super) fn geometry(self) -> Geometry {
        let slots = ((self.head - size_of::<Control>()) / LINE) as u32;
        Geometry { slots, bytes: self.body as u32, inline: INLINE as u32, align: LINE as u32 }
    }
}

struct Channel {
    control: &'static Control,
    slots: &'static [Slot],
    body: NonNull<u8>,
}

// SAFETY: the memory belongs to the process (Lasting), and the ring orders all access to it (Sole ends).
unsafe impl Send for Channel {}

impl Channel {
    fn new(mapping: &'static Mapping, offset: usize, shape: Shape) -> Self {
        Self {
            control: mapping.get(offset),
            slots: mapping.slice(offset + size_of::<Control>(), shape.geometry().slots as usize),
            body: mapping.bytes(offset + shape.head, shape.body),
        }
    }

    #[inline(always)]
    fn frame(&self, place: Place) -> (*mut Header, *mut [u8]) {
        let slot = &self.slots[place.slot];
        let payload = match place.offset {
            None => slot.inline.get().cast(),
            Some(offset) => self.body.as_ptr().wrapping_add(offset),
        };
        (slot.header.get(), std::ptr::slice_from_raw_parts_mut(payload, place.len))
    }
}

impl Words for Channel {
    #[inline(always)]
    fn stamp(&self, slot: usize) -> &AtomicU64 {
        &self.slots[slot].stamp
    }

    #[inline(always)]
    fn released(&self) -> &AtomicU64 {
        &self.control.released
    }
}

/// The sending end of a channel.
pub(super) struct Writer {
    channel: Channel,
    ring: Producer,
}

impl Writer {
    /// The transport makes one for each channel out of its rank, and no other (Sole ends).
    pub(super) fn new(mapping: &'static Mapping, offset: usize, shape: Shape) -> Self {
        Self { channel: Channel::new(mapping, offset, shape), ring: Producer::new(shape.geometry()) }
    }

    /// Sends a frame whose `len` bytes of payload `fill` writes, if there is room.
    #[inline(always)]
    pub(super) fn write(&mut self, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(place) = self.ring.reserve(&self.channel, len) else { return false };
        let (header_at, payload) = self.channel.frame(place);
        // SAFETY: the place is ours until we publish it (Sole ends), and valid (In bounds, Lasting).
        unsafe {
            // The reader polls the slot's line, so we touch that last and all at once.
            fill(&mut *payload);
            header_at.write(header);
        }
        self.ring.publish(&self.channel, place);
        true
    }
}

/// The receiving end of a channel.
pub(super) struct Reader {
    channel: Channel,
    ring: Consumer,
}

impl Reader {
    /// The transport makes one for each channel into its rank, and no other (Sole ends).
    pub(super) fn new(mapping: &'static Mapping, offset: usize, shape: Shape) -> Self {
        Self { channel: Channel::new(mapping, offset, shape), ring: Consumer::new(shape.geometry()) }
    }

    /// The oldest frame, if there is one.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<Unread<'_>> {
        let place = self.ring.peek(&self.channel)?;
        Some(Unread { reader: self, place })
    }
}

/// A frame that is still in its ring.
pub(super) struct Unread<'a> {
    reader: &'a mut Reader,
    place: Place,
}

impl Unread<'_> {
    #[inline(always)]
    pub(super) fn is_inline(&self) -> bool {
        self.place.offset.is_none()
    }

    #[inline(always)]
    pub(super) fn contents(&self) -> (&Header, &[u8]) {
        let (header, payload) = self.reader.channel.frame(self.place);
        // SAFETY: the place is ours until `release`, which ends the borrow (Sole ends), and valid (In bounds).
        unsafe { (&*header, &*payload) }
    }

    /// Returns whether the writer has gained room.
    #[inline(always)]
    pub(super) fn release(self) -> bool {
        self.reader.ring.release(&self.reader.channel, self.place)
    }
}
