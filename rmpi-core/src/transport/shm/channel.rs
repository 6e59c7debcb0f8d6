//! The memory of the two rings between a pair of ranks, and frames read and written in place there.
//!
//! Invariants:
//! - **Sole ends**: the job has one [`Duplex`] at each end of a pair of channels, so the ring's rules on
//!   places and shuttles hold and each end may make references to its place.
//! - **Lasting**: the mapping is `'static`, so the pointers stay valid.
//! - **In bounds**: the ring hands out only places inside its geometry, which is the channel's.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use zerocopy::FromBytes;

use crate::os::memory::{Mapping, Shared, page_size, shared_struct};
use crate::stores::{Gauge, Stores};
use crate::sync::ring::{Consumer, Geometry, Payload, Place, Producer, Shuttle, Shuttles, Words};
use crate::transport::Header;

/// The longest payload that travels in the same cache line as its header.
pub(crate) const INLINE: usize = 32;
const LINE: usize = 64;
const SHUTTLE_LEN: usize = 16 << 10;
/// How much of an answer is fetched along with its slot. A copy that is longer sets the processor's own prefetcher going.
const FETCHED: usize = 1 << 10;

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

/// The sizes of a channel's parts, in whole pages. The head gets its memory before the rest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// The control word and the slots.
    pub(super) head: usize,
    /// The ring of longer payloads, which the shuttles follow.
    body: usize,
    shuttles: usize,
}

impl Shape {
    /// Rings shrink as the node fills, so that those into one rank stay within a few megabytes. Those of a small job
    /// exceed a core's own cache, since a line is much cheaper to write again once its reader has evicted it.
    pub(super) fn for_node(ranks: usize) -> Self {
        let share = |total: usize, least, most| {
            (total / ranks.next_power_of_two()).clamp(least, most).max(page_size())
        };
        let body = share(4 << 20, 16 << 10, 2 << 20);
        let shuttles = (body / 8 / SHUTTLE_LEN).min(Shuttles::MOST.into());
        Self { head: share(128 << 10, 4 << 10, 16 << 10), body, shuttles }
    }

    /// Whether its ring stays in the reader's cache, which makes writing it three times as slow.
    pub(super) fn is_small(self) -> bool {
        self.body < 1 << 20
    }

    /// That of a channel between two jobs. It has no shuttles, so it works without the channel that goes back.
    pub(super) fn for_guests() -> Self {
        Self { head: page_size(), body: 256 << 10, shuttles: 0 }
    }

    pub(super) fn len(self) -> usize {
        self.head + self.body + (self.shuttles * SHUTTLE_LEN).next_multiple_of(page_size())
    }

    /// How many of its bytes need memory for a payload of `len`, and the least payload for which those do not do.
    pub(super) fn needs(self, len: usize) -> (usize, usize) {
        if len <= INLINE { (self.head, INLINE + 1) } else { (self.len(), self.geometry().max_len() + 1) }
    }

    pub(super) fn geometry(self) -> Geometry {
        let slots = ((self.head - size_of::<Control>()) / LINE) as u32;
        Geometry {
            slots,
            bytes: self.body as u32,
            align: LINE as u32,
            shuttles: self.shuttles as u32,
            shuttle_len: SHUTTLE_LEN as u32,
        }
    }
}

pub(super) struct Channel {
    control: &'static Control,
    slots: &'static [Slot],
    body: NonNull<u8>,
    /// Those that this channel's writer has first.
    shuttles: NonNull<u8>,
}

// SAFETY: the memory belongs to the process (Lasting), and the ring orders all access to it (Sole ends).
unsafe impl Send for Channel {}

impl Channel {
    pub(super) fn new(mapping: &'static Mapping, offset: usize, shape: Shape) -> Self {
        Self {
            control: mapping.get(offset),
            slots: mapping.slice(offset + size_of::<Control>(), shape.geometry().slots as usize),
            body: mapping.bytes(offset + shape.head, shape.body),
            shuttles: mapping.bytes(offset + shape.head + shape.body, shape.shuttles * SHUTTLE_LEN),
        }
    }
}

impl Words for Channel {
    const INLINE: usize = INLINE;
    const BATCH: u32 = 8;

    #[inline(always)]
    fn stamp(&self, slot: usize) -> &AtomicU64 {
        &self.slots[slot].stamp
    }

    #[inline(always)]
    fn released(&self) -> &AtomicU64 {
        &self.control.released
    }
}

/// The shuttle that has left last, and where an answer in it is likely to start.
struct Lent(Shuttle, *const [u8]);

// SAFETY: as for `Channel`.
unsafe impl Send for Lent {}

/// This rank's ends of both channels between it and one peer.
pub(super) struct Duplex {
    outward: Channel,
    producer: Producer,
    inward: Channel,
    consumer: Consumer,
    shuttles: Shuttles,
    gauge: Gauge,
    lent: Option<Lent>,
}

impl Duplex {
    /// The transport makes one for each peer, and no other (Sole ends).
    pub(super) fn new(outward: Channel, inward: Channel, shape: Shape) -> Self {
        let (geometry, gauge) = (shape.geometry(), Gauge::default());
        let (producer, consumer) = (Producer::new(geometry), Consumer::new(geometry));
        Self { outward, producer, inward, consumer, shuttles: Shuttles::new(geometry), gauge, lent: None }
    }

    /// Gives an end that has not been used its memory, which must have the same shape.
    pub(super) fn set_outward(&mut self, channel: Channel) {
        self.outward = channel;
    }

    /// Like [`set_outward`](Self::set_outward).
    pub(super) fn set_inward(&mut self, channel: Channel) {
        self.inward = channel;
    }

    /// The header and the payload at a place of one of the two channels.
    #[inline(always)]
    fn frame(&self, channel: &Channel, place: Place) -> (*mut Header, *mut [u8]) {
        let slot = &channel.slots[place.slot];
        let payload = match place.payload {
            Payload::InSlot => slot.inline.get().cast(),
            Payload::Run(offset) => channel.body.as_ptr().wrapping_add(offset),
            Payload::Shuttle(shuttle) => {
                let home = if shuttle.is_ours() { &self.outward } else { &self.inward };
                home.shuttles.as_ptr().wrapping_add(shuttle.index() * SHUTTLE_LEN)
            }
        };
        (slot.header.get(), std::ptr::slice_from_raw_parts_mut(payload, place.len))
    }

    /// Sends a frame whose `len` bytes of payload `fill` writes, if there is room.
    #[inline(always)]
    pub(super) fn write(&mut self, header: Header, len: usize, fill: impl FnOnce(&mut [u8], Stores)) -> bool {
        let Some(place) = self.producer.reserve(&self.outward, len, &mut self.shuttles) else { return false };
        let (header_at, payload) = self.frame(&self.outward, place);
        if let Payload::Shuttle(shuttle) = place.payload {
            self.lent = Some(Lent(shuttle, std::ptr::slice_from_raw_parts(payload.cast(), len.min(FETCHED))));
        }
        // A shuttle's lines are ours already.
        let gauged = if let Payload::Run(_) = place.payload { len } else { 0 };
        // SAFETY: the place is ours until we publish it (Sole ends), and valid (In bounds, Lasting).
        unsafe {
            // The reader polls the slot's line, so we touch that last and all at once.
            fill(&mut *payload, self.gauge.begin(gauged));
            self.gauge.end(gauged);
            header_at.write(header);
        }
        self.producer.publish(&self.outward, place);
        true
    }

    #[inline(always)]
    pub(super) fn expect_to_send(&mut self) {
        self.producer.expect_to_send(&self.outward);
    }

    /// See [`Gauge::is_far`].
    pub(super) fn is_far(&mut self) -> bool {
        self.gauge.is_far()
    }

    /// The oldest frame that has come, if there is one.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<Unread<'_>> {
        let place = self.consumer.peek(&self.inward)?;
        Some(Unread { duplex: self, place })
    }
}

/// A frame that is still in its ring.
pub(super) struct Unread<'a> {
    duplex: &'a mut Duplex,
    place: Place,
}

impl Unread<'_> {
    /// Reads ahead, if the frame has come in the shuttle that left last.
    ///
    /// No address here comes from the slot. So a processor that has guessed the frame's arrival sends for these lines
    /// while the slot's is still on its way.
    #[inline(always)]
    pub(super) fn fetch_answer(&self) {
        if let (Payload::Shuttle(shuttle), &Some(Lent(lent, start))) = (self.place.payload, &self.duplex.lent)
            && shuttle == lent
        {
            for offset in (0..start.len()).step_by(LINE) {
                // SAFETY: the whole shuttle is part of our place (Sole ends), and valid (In bounds).
                unsafe { start.cast::<u8>().add(offset).read_volatile() };
            }
        }
    }

    #[inline(always)]
    pub(super) fn expect_to_answer(&mut self) {
        self.duplex.expect_to_send();
    }

    #[inline(always)]
    pub(super) fn is_inline(&self) -> bool {
        self.place.payload == Payload::InSlot
    }

    #[inline(always)]
    pub(super) fn contents(&self) -> (&Header, &[u8]) {
        let (header, payload) = self.duplex.frame(&self.duplex.inward, self.place);
        // SAFETY: the place is ours until `release`, which ends the borrow (Sole ends), and valid (In bounds).
        unsafe { (&*header, &*payload) }
    }

    /// Returns whether the writer has gained room.
    #[inline(always)]
    pub(super) fn release(self) -> bool {
        let Duplex { inward, consumer, shuttles, .. } = self.duplex;
        consumer.release(inward, self.place, shuttles)
    }
}
