//! The bookkeeping of a single-producer, single-consumer ring of frames.
//!
//! A frame takes one slot, and a run of bytes in a separate area. This module hands out those places and
//! orders access to them; it never touches their contents.
//!
//! In place of a run, a frame may take a *shuttle*: a buffer that goes back and forth on two rings of opposite
//! directions. A core that has just read some lines can write them without asking another, so an answer in the
//! shuttle that the question came in takes half the time.
//!
//! Most of a short frame's time goes into taking its slot's line back from the consumer. So the producer *warms* a
//! free slot early, with a stamp that announces nothing. A prefetch would not do: processors drop one for a line that
//! they hold, even if only for reading.
//!
//! Invariants:
//! - **Producer's place**: from [`Producer::reserve`] to [`Producer::publish`] only the producer uses a place.
//! - **Consumer's place**: from [`Consumer::peek`] to [`Consumer::release`] only the consumer does.
//! - **One holder**: a shuttle is in one party's [`Shuttles`], or else part of one frame's place.
//! - **Room**: once the consumer has released every frame, the producer sees room for the longest one,
//!   although releases are announced in batches.

use super::primitive::{AtomicU64, Ordering};

/// The words that the two ends share. They start as zero.
pub(crate) trait Words {
    /// Frames up to this length fit in their slot and take no bytes.
    const INLINE: usize;
    /// How many slots the producer warms at once. Their lines then come together, where frames would wait for each.
    const BATCH: u32;

    /// A slot's frame number, shuttle and length. It is all that an idle consumer reads.
    fn stamp(&self, slot: usize) -> &AtomicU64;
    /// How far the consumer has come.
    fn released(&self) -> &AtomicU64;
}

/// The dimensions of a ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) slots: u32,
    /// The size of the byte area: a power of two.
    pub(crate) bytes: u32,
    /// Runs of bytes start at multiples of this power of two.
    pub(crate) align: u32,
    /// How many shuttles each party starts with: at most [`Shuttles::MOST`].
    pub(crate) shuttles: u32,
    pub(crate) shuttle_len: u32,
}

impl Geometry {
    /// The longest frame (Room).
    pub(crate) fn max_len(self) -> usize {
        self.bytes as usize / 4
    }
}

/// Where a frame lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) slot: usize,
    pub(crate) payload: Payload,
    pub(crate) len: usize,
    /// How far it takes the count of bytes.
    taken: u32,
}

/// Where a frame's bytes lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    InSlot,
    /// At this offset of the byte area.
    Run(usize),
    Shuttle(Shuttle),
}

/// A shuttle, as one of the two parties calls it. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shuttle(u8);

impl Shuttle {
    const OURS: u8 = 0x40;
    const THEIRS: u8 = 0x80;
    /// Where a stamp has it. The length is below.
    const SHIFT: u32 = 24;

    /// Whether this party had it first.
    #[inline(always)]
    pub(crate) fn is_ours(self) -> bool {
        self.0 & Self::OURS != 0
    }

    /// Its place among those that the same party had first.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0 % Shuttles::MOST)
    }
}

/// The shuttles that one party holds. The last to come is the first to go, since its lines are the nearest.
#[derive(Debug)]
pub(crate) struct Shuttles {
    held: [Shuttle; 2 * Self::MOST as usize],
    count: u8,
}

impl Shuttles {
    pub(crate) const MOST: u8 = 16;

    /// Each party makes one for its two ends.
    pub(crate) fn new(geometry: Geometry) -> Self {
        assert!(geometry.shuttles <= Self::MOST.into() && geometry.max_len() < 1 << Shuttle::SHIFT);
        let held = std::array::from_fn(|index| Shuttle(Shuttle::OURS | index as u8));
        Self { held, count: geometry.shuttles as u8 }
    }
}

/// Wrapping counts of what has passed an end of the ring.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    frames: u32,
    bytes: u32,
}

/// What both ends compute alike.
#[derive(Debug)]
struct Cursor {
    geometry: Geometry,
    slot: u32,
    passed: Counts,
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn split(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}

impl Cursor {
    fn new(geometry: Geometry) -> Self {
        Self { geometry, slot: 0, passed: Counts::default() }
    }

    /// Counting from one keeps the first frames apart from fresh memory.
    #[inline(always)]
    fn next_number(&self) -> u32 {
        self.passed.frames.wrapping_add(1)
    }

    #[inline(always)]
    fn place<W: Words>(&self, len: usize, shuttle: impl FnOnce() -> Option<Shuttle>) -> Place {
        let Geometry { bytes, align, shuttle_len, .. } = self.geometry;
        let place = Place { slot: self.slot as usize, payload: Payload::InSlot, len, taken: 0 };
        if len <= W::INLINE {
            return place;
        }
        if len <= shuttle_len as usize
            && let Some(shuttle) = shuttle()
        {
            return Place { payload: Payload::Shuttle(shuttle), ..place };
        }
        assert!(len <= self.geometry.max_len());
        let run = (len as u32 + align - 1) & !(align - 1);
        let offset = self.passed.bytes & (bytes - 1);
        // A run never wraps: what is left at the end is skipped.
        let (offset, taken) = if offset + run <= bytes { (offset, run) } else { (0, bytes - offset + run) };
        Place { payload: Payload::Run(offset as usize), taken, ..place }
    }

    #[inline(always)]
    fn pass(&mut self, place: Place) {
        self.passed.frames = self.next_number();
        self.passed.bytes = self.passed.bytes.wrapping_add(place.taken);
        self.slot = if self.slot + 1 == self.geometry.slots { 0 } else { self.slot + 1 };
    }
}

/// The writing end.
#[derive(Debug)]
pub(crate) struct Producer {
    cursor: Cursor,
    /// The consumer's position when we last looked. We look again only when the ring seems full.
    released: Counts,
    /// How many frames had passed at the last [`expect_to_send`](Self::expect_to_send).
    expected_after: u32,
}

impl Producer {
    pub(crate) fn new(geometry: Geometry) -> Self {
        Self { cursor: Cursor::new(geometry), released: Counts::default(), expected_after: 0 }
    }

    /// The place for a frame of `len` bytes, if there is room.
    #[inline(always)]
    pub(crate) fn reserve<W: Words>(
        &mut self,
        words: &W,
        len: usize,
        shuttles: &mut Shuttles,
    ) -> Option<Place> {
        let place = self
            .cursor
            .place::<W>(len, || shuttles.held.get(usize::from(shuttles.count).wrapping_sub(1)).copied());
        if !self.fits(place) {
            // Acquire pairs with the release in `Consumer::release`: its reads are over.
            let (frames, bytes) = split(words.released().load(Ordering::Acquire));
            self.released = Counts { frames, bytes };
            if !self.fits(place) {
                return None;
            }
        }
        if let Payload::Shuttle(_) = place.payload {
            shuttles.count -= 1;
        }
        Some(place)
    }

    #[inline(always)]
    fn fits(&self, place: Place) -> bool {
        let Cursor { geometry, passed, .. } = self.cursor;
        passed.frames.wrapping_sub(self.released.frames) < geometry.slots
            && (place.taken == 0
                || passed.bytes.wrapping_sub(self.released.bytes) + place.taken <= geometry.bytes)
    }

    /// Hands the frame at the place last reserved to the consumer.
    #[inline(always)]
    pub(crate) fn publish<W: Words>(&mut self, words: &W, place: Place) {
        let shuttle = if let Payload::Shuttle(Shuttle(name)) = place.payload { name } else { 0 };
        let stamp = join(self.cursor.next_number(), u32::from(shuttle) << Shuttle::SHIFT | place.len as u32);
        // Release pairs with the acquire in `Consumer::peek`: our writes are visible.
        words.stamp(place.slot).store(stamp, Ordering::Release);
        self.cursor.pass(place);
        if self.cursor.slot.is_multiple_of(W::BATCH) {
            self.warm(words, W::BATCH);
        }
    }

    /// Warms the next slot, at most once after each frame, since a consumer that polls it takes it back.
    #[inline(always)]
    pub(crate) fn expect_to_send(&mut self, words: &impl Words) {
        if self.expected_after != self.cursor.passed.frames {
            self.expected_after = self.cursor.passed.frames;
            self.warm(words, 1);
        }
    }

    /// Warms the next `count` slots, if they are known to be free and the ring does not end before.
    #[inline(always)]
    fn warm(&self, words: &impl Words, count: u32) {
        let Cursor { geometry, slot, passed } = self.cursor;
        if passed.frames.wrapping_sub(self.released.frames).max(slot) + count <= geometry.slots {
            // The consumer will look for a later number in each. It reads nothing on the strength of this one.
            for distance in 0..count as usize {
                words.stamp(slot as usize + distance).store(join(passed.frames, 0), Ordering::Relaxed);
            }
        }
    }
}

/// The reading end.
#[derive(Debug)]
pub(crate) struct Consumer {
    cursor: Cursor,
    announced: Counts,
}

impl Consumer {
    pub(crate) fn new(geometry: Geometry) -> Self {
        Self { cursor: Cursor::new(geometry), announced: Counts::default() }
    }

    /// The place of the oldest frame, if there is one.
    #[inline(always)]
    pub(crate) fn peek<W: Words>(&self, words: &W) -> Option<Place> {
        // Acquire pairs with the release in `Producer::publish`.
        let (number, rest) = split(words.stamp(self.cursor.slot as usize).load(Ordering::Acquire));
        let (name, len) = ((rest >> Shuttle::SHIFT) as u8, rest % (1 << Shuttle::SHIFT));
        let shuttle = || (name != 0).then_some(Shuttle(name ^ (Shuttle::OURS | Shuttle::THEIRS)));
        (number == self.cursor.next_number()).then(|| self.cursor.place::<W>(len as usize, shuttle))
    }

    /// Is done with the place last peeked. Returns whether the producer has gained room, and may need waking.
    #[inline(always)]
    pub(crate) fn release(&mut self, words: &impl Words, place: Place, shuttles: &mut Shuttles) -> bool {
        self.cursor.pass(place);
        if let Payload::Shuttle(shuttle) = place.payload {
            shuttles.held[usize::from(shuttles.count)] = shuttle;
            shuttles.count += 1;
        }
        let Cursor { geometry, passed, .. } = self.cursor;
        // A quarter unannounced, a quarter skipped and a quarter for the frame leave room (Room).
        let due = passed.frames.wrapping_sub(self.announced.frames) >= geometry.slots / 4
            || place.taken > 0 && passed.bytes.wrapping_sub(self.announced.bytes) >= geometry.bytes / 4;
        if due {
            self.announced = passed;
            // Release pairs with the acquire in `Producer::reserve`.
            words.released().store(join(passed.frames, passed.bytes), Ordering::Release);
        }
        due
    }
}
