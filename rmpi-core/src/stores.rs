//! How to write memory that another core is to read.
//!
//! An ordinary store must first take its line from the core that read it last. Between cores that share no cache that
//! is several times slower than a streaming store, which goes straight to memory; between those that do, it is
//! several times faster. Ranks move between cores, so a [`Gauge`] keeps timing both.
#![expect(unsafe_code)]

use std::ptr;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

/// A shorter copy does not repay the fence that ends streaming stores.
const SHORTEST: usize = 2 << 10;

/// A timed copy comes after this many bytes, and this many times its own length, at the least.
const INTERVAL: (usize, usize) = (256 << 10, 8);
/// The cost of streaming stores seldom changes, so once it is known only one trial in so many is theirs.
const TRIALS_FOR_STREAMING: usize = 16;

/// A kind of store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stores {
    #[default]
    Cached,
    Streaming,
}

/// Fills `to` with streaming stores, where the processor has those.
///
/// # Safety
/// `from` is valid for reading as many bytes, which are none of `to`'s. No reference is made to them.
#[inline(never)]
pub(crate) unsafe fn stream(from: *const u8, to: &mut [u8]) {
    // SAFETY: the head, the vectors and the tail make up `to`, any bytes are a valid vector, and those are aligned. The
    // fence makes the stores ordinary ones before anything else can touch their memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        let (head, vectors, tail) = to.align_to_mut::<__m128i>();
        let middle = from.add(head.len()).cast::<__m128i>();
        from.copy_to_nonoverlapping(head.as_mut_ptr(), head.len());
        middle.add(vectors.len()).cast::<u8>().copy_to_nonoverlapping(tail.as_mut_ptr(), tail.len());
        for (index, target) in vectors.iter_mut().enumerate() {
            _mm_stream_si128(target, _mm_loadu_si128(middle.add(index)));
        }
        _mm_sfence();
    }
    // SAFETY: the caller's promise.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len());
    }
}

/// glibc leaves longer copies to `rep movsb`, where that is usually quick.
const VECTOR_COPY_BYTES: usize = 2 << 10;

/// Whether the stores of a copy land just ahead of its loads, in another page. AMD's `rep movsb` is then up to 15 times
/// slower. A long `Vec` starts 16 bytes into a page, so that is no rare case.
#[inline(always)]
pub(crate) fn aliases(from: *const u8, to: *const u8, len: usize) -> bool {
    (VECTOR_COPY_BYTES + 1..1 << 20).contains(&len)
        && (1..32).contains(&(to.addr().wrapping_sub(from.addr()) % 4096))
}

/// Copies in pieces that the C library moves with vector instructions.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(never)]
pub(crate) unsafe fn copy_in_pieces(from: *const u8, to: *mut u8, len: usize) {
    for start in (0..len).step_by(VECTOR_COPY_BYTES) {
        // SAFETY: the pieces make up the caller's range.
        unsafe {
            ptr::copy_nonoverlapping(from.add(start), to.add(start), VECTOR_COPY_BYTES.min(len - start))
        }
    }
}

/// A copy that is as quick wherever its two ends lie.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub(crate) unsafe fn copy_apart(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if aliases(from, to, len) {
            copy_in_pieces(from, to, len)
        } else {
            ptr::copy_nonoverlapping(from, to, len)
        }
    }
}

/// Chooses the stores for one writer's copies, by timing each kind now and then.
#[derive(Debug, Default)]
pub(crate) struct Gauge {
    better: Stores,
    /// The bytes since the last timed copy.
    untimed: usize,
    trials: usize,
    /// The latest nanoseconds per KiB of each kind. Their least counts, as an interruption only ever adds time.
    costs: [[u32; 3]; 2],
    /// How often [`is_far`](Self::is_far) has been asked.
    questions: u32,
    started: Option<Instant>,
}

impl Gauge {
    /// The stores for a copy of `len` bytes, which [`end`](Self::end) must follow.
    #[inline(always)]
    pub(crate) fn begin(&mut self, len: usize) -> Stores {
        if len < SHORTEST { Stores::Cached } else { self.begin_long(len) }
    }

    #[inline(never)]
    fn begin_long(&mut self, len: usize) -> Stores {
        self.untimed += len;
        // Trying the worse kind costs more when streaming wins.
        let caution = if self.better == Stores::Cached { 1 } else { 4 };
        if self.untimed < caution * INTERVAL.0.max(INTERVAL.1 * len) {
            return self.better;
        }
        self.untimed = 0;
        self.started = Some(settled_time());
        self.on_trial()
    }

    fn on_trial(&self) -> Stores {
        let is_known = self.better == Stores::Cached && !self.costs[Stores::Streaming as usize].contains(&0);
        let period = if !is_known { 2 } else { TRIALS_FOR_STREAMING };
        if self.trials % period == 1 { Stores::Streaming } else { Stores::Cached }
    }

    /// Whether the reader's core seems to share no cache with this one. Now and then it says no regardless, since a
    /// writer that copies nothing would never learn better.
    pub(crate) fn is_far(&mut self) -> bool {
        self.questions = self.questions.wrapping_add(1);
        self.better == Stores::Streaming && !self.questions.is_multiple_of(16)
    }

    #[inline(always)]
    pub(crate) fn end(&mut self, len: usize) {
        if len >= SHORTEST && self.started.is_some() {
            self.end_trial(len);
        }
    }

    #[cold]
    fn end_trial(&mut self, len: usize) {
        let Some(started) = self.started.take() else { return };
        self.record(
            u32::try_from((settled_time() - started).as_nanos() * 1024 / len as u128).unwrap_or(u32::MAX),
        );
    }

    fn record(&mut self, cost: u32) {
        let latest = &mut self.costs[self.on_trial() as usize];
        *latest = [cost, latest[0], latest[1]];
        self.trials += 1;
        let [cached, streaming] = self.costs.map(|costs| costs.into_iter().fold(u32::MAX, u32::min));
        // Streaming also slows the reader, who then finds nothing in any cache.
        self.better =
            if cached / 2 > streaming && streaming > 0 { Stores::Streaming } else { Stores::Cached };
    }
}

/// The time when all earlier stores have landed.
fn settled_time() -> Instant {
    fence(Ordering::SeqCst);
    Instant::now()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_copies_every_length_at_every_alignment() {
        let from: Vec<u8> = (1..=200).collect();
        for (start, len) in (0..33).flat_map(|start| (0..100).map(move |len| (start, len))) {
            let (mut to, mut expected) = (vec![0; 140], vec![0; 140]);
            // SAFETY: the slices are equally long.
            unsafe { stream(from[3..][..len].as_ptr(), &mut to[start..][..len]) };
            expected[start..][..len].copy_from_slice(&from[3..][..len]);
            assert_eq!(to, expected);
        }
    }

    #[test]
    fn a_copy_is_whole_at_every_distance() {
        let memory: Vec<u8> = (0..16 << 10).map(|index| (index % 251) as u8).collect();
        for (distance, len) in
            (8190..8230).flat_map(|distance| [2048, 2049, 4096, 6000].map(|len| (distance, len)))
        {
            let (mut found, mut expected) = (memory.clone(), memory.clone());
            let (from, to) = found.split_at_mut(distance);
            // SAFETY: both slices are longer than that.
            unsafe { copy_apart(from.as_ptr(), to.as_mut_ptr(), len) };
            expected.copy_within(..len, distance);
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_gauge_follows_lasting_changes_and_ignores_interruptions() {
        let mut gauge = Gauge::default();
        // So many trials, in which ordinary stores cost this much and streaming ones 60.
        let after = |gauge: &mut Gauge, trials, cached| {
            for _ in 0..trials {
                gauge.record(if gauge.on_trial() == Stores::Cached { cached } else { 60 });
            }
            (gauge.better, (0..32).filter(|_| gauge.is_far()).count())
        };
        assert_eq!(after(&mut gauge, 6, 30), (Stores::Cached, 0));
        assert_eq!(after(&mut gauge, 2, 9000), (Stores::Cached, 0));
        assert_eq!(after(&mut gauge, 20, 30), (Stores::Cached, 0));
        assert_eq!(after(&mut gauge, 4, 450), (Stores::Streaming, 30));
        assert_eq!(after(&mut gauge, 2, 30), (Stores::Cached, 0));
    }
}
