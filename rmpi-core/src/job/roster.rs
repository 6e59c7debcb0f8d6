//! The start of the job's file: who has joined, who has finalized, and who ended the job and why.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering};

use super::{Failure, HEAP_OFFSET, LAST_WORDS_OFFSET, MAX_RANKS};
use crate::error::Result;
use crate::ids::{Rank, Seat};
use crate::os::cores::MAX_CORES;
use crate::os::memory::{Mapping, SharedFile, page_size, shared_struct};
use crate::sync::doorbell::Doorbell;
use crate::{ensure, error};

/// Longer messages are cut.
const MAX_LAST_WORDS: usize = 1 << 20;

shared_struct! {
    struct Header {
        heap_used: AtomicU64,
        /// The number of cores that the launcher may use.
        cores: AtomicU32,
        joined: AtomicU32,
        finalized: AtomicU32,
        /// One more than the first rank that exited without joining.
        absent: AtomicU32,
        /// One more than the first rank that set out to end the job. It alone writes the next three.
        speaker: AtomicU32,
        /// Which `Failure` the speaker reports, or 0 until `code`, `text_len` and the text are in place.
        kind: AtomicU32,
        code: AtomicI32,
        text_len: AtomicU32,
        /// How many ranks have settled on each core.
        load: [AtomicU32; MAX_CORES],
    }
}

const ABORTED: u32 = 1;
const PANICKED: u32 = 2;
const FAILED: u32 = 3;
const CONNECTED: u32 = 4;

shared_struct! {
    struct Entry {
        doorbell: AtomicU32,
        /// A `Stage`, as `stage` reads it. It seldom changes, so it does not disturb readers of the doorbell.
        stage: AtomicU32,
        /// Set when the rank has finalized and answers no more frames.
        left: AtomicU32,
    }
}

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Expected,
    Joined,
    Finalized,
}

/// The stage of a rank that has finalized the world and goes on with sessions. It is `Joined` again.
const RESUMED: u32 = 3;
/// That of a rank that has finalized the world and will not go on.
const GONE: u32 = 4;

/// One process's view of the roster.
#[derive(Debug)]
pub(crate) struct Roster {
    file: SharedFile,
    size: usize,
    mapping: Mapping,
}

impl Roster {
    /// The roster of a new job.
    pub(super) fn create(size: usize, cores: usize) -> Result<Self> {
        let file = SharedFile::create()?;
        file.commit(0, Self::len(size)?)?;
        let roster = Self::open(file, size)?;
        roster.header().cores.store(cores as u32, Ordering::Relaxed);
        Ok(roster)
    }

    pub(super) fn open(file: SharedFile, size: usize) -> Result<Self> {
        Ok(Self { mapping: file.map(0, Self::len(size)?)?, file, size })
    }

    fn len(size: usize) -> Result<usize> {
        ensure!(
            (1..=MAX_RANKS).contains(&size),
            Arg,
            "on one node a job has 1 to {MAX_RANKS} ranks, not {size}"
        );
        Ok(size_of::<Header>() + size * size_of::<Entry>())
    }

    fn header(&self) -> &Header {
        self.mapping.get(0)
    }

    #[inline]
    fn entry(&self, seat: Seat) -> &Entry {
        self.mapping.get(size_of::<Header>() + seat.index() * size_of::<Entry>())
    }

    pub(crate) fn file(&self) -> &SharedFile {
        &self.file
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn cores(&self) -> usize {
        self.header().cores.load(Ordering::Relaxed) as usize
    }

    pub(super) fn load(&self) -> &[AtomicU32; MAX_CORES] {
        &self.header().load
    }

    /// See [`Member::reserve`](super::Member::reserve).
    pub(crate) fn reserve(&self, len: u64) -> Result<u64> {
        let fits = |used: &u64| *used <= i64::MAX as u64 - HEAP_OFFSET;
        let grow =
            |used: u64| used.checked_add(len.checked_next_multiple_of(page_size() as u64)?).filter(fits);
        let used = self.header().heap_used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow);
        Ok(HEAP_OFFSET
            + used.map_err(|_| error!(NoMem, "the job has used up its 2^63 bytes of shared addresses"))?)
    }

    #[inline]
    pub(crate) fn doorbell(&self, seat: Seat) -> Doorbell<'_> {
        Doorbell(&self.entry(seat).doorbell)
    }

    #[inline]
    pub(super) fn stage(&self, seat: Seat) -> Stage {
        match self.raw_stage(seat) {
            0 => Stage::Expected,
            1 | RESUMED => Stage::Joined,
            _ => Stage::Finalized,
        }
    }

    #[inline]
    fn raw_stage(&self, seat: Seat) -> u32 {
        // Pairs with the releases in `advance`, `resume` and `retire`.
        self.entry(seat).stage.load(Ordering::Acquire)
    }

    /// Whether `asker` can expect nothing more of `seat`. Once it has resumed, so may any other that still runs.
    #[inline]
    pub(super) fn is_gone_for(&self, seat: Seat, asker: Seat) -> bool {
        match self.raw_stage(seat) {
            GONE => true,
            stage => stage == Stage::Finalized as u32 && self.raw_stage(asker) < RESUMED,
        }
    }

    /// Counts `seat` as having finalized, and as going on.
    pub(super) fn resume(&self, seat: Seat) {
        self.entry(seat).left.store(0, Ordering::Relaxed);
        let was_joined = self.entry(seat).stage.swap(RESUMED, Ordering::Release) == Stage::Joined as u32;
        self.header().finalized.fetch_add(was_joined.into(), Ordering::SeqCst);
    }

    /// Notes that a rank which has finalized or resumed will not go on, and wakes all.
    pub(super) fn retire(&self, seat: Seat) {
        self.entry(seat).stage.store(GONE, Ordering::Release);
        self.seats().for_each(|other| self.doorbell(other).ring());
    }

    /// Whether a rank that has resumed still needs the others, as far as `asker` must care.
    pub(super) fn is_needed(&self, asker: Seat) -> bool {
        self.raw_stage(asker) == GONE && self.seats().any(|seat| self.raw_stage(seat) == RESUMED)
    }

    fn seats(&self) -> impl Iterator<Item = Seat> {
        (0..self.size as u32).map(Seat)
    }

    fn advance(&self, seat: Seat, from: Stage, count: &AtomicU32) -> bool {
        let (stage, from) = (&self.entry(seat).stage, from as u32);
        let advanced = stage.compare_exchange(from, from + 1, Ordering::Release, Ordering::Relaxed).is_ok();
        // Sequentially consistent with `mark_absent` and `absentee`: a rank that joins sees the absentee, or
        // the launcher sees that it has joined.
        count.fetch_add(advanced.into(), Ordering::SeqCst);
        advanced
    }

    /// Takes `seat`, unless another process has.
    pub(super) fn join(&self, seat: Seat) -> bool {
        self.advance(seat, Stage::Expected, &self.header().joined)
    }

    pub(super) fn finalize(&self, seat: Seat) {
        if !self.advance(seat, Stage::Joined, &self.header().finalized) {
            self.retire(seat);
        }
    }

    pub(crate) fn has_finalized(&self, seat: Seat) -> bool {
        self.stage(seat) == Stage::Finalized
    }

    pub(super) fn leave(&self, seat: Seat) {
        // Pairs with the acquire in `has_left`.
        self.entry(seat).left.store(1, Ordering::Release);
    }

    pub(crate) fn has_left(&self, seat: Seat) -> bool {
        self.entry(seat).left.load(Ordering::Acquire) != 0
    }

    pub(crate) fn all_finalized(&self) -> bool {
        // Pairs with the additions in `advance`.
        self.header().finalized.load(Ordering::Acquire) as usize == self.size
    }

    /// Notes that `seat` will never join. That is harmless as long as nobody else does.
    pub(super) fn mark_absent(&self, seat: Seat) {
        let _ = self.header().absent.compare_exchange(0, seat.0 + 1, Ordering::SeqCst, Ordering::SeqCst);
    }

    /// A rank that will never join, once another has.
    pub(super) fn absentee(&self) -> Option<Rank> {
        let absent = self.header().absent.load(Ordering::SeqCst).checked_sub(1)?;
        (self.header().joined.load(Ordering::SeqCst) > 0).then(|| Rank::at(absent as usize))
    }

    fn write_last_words(&self, failure: &Failure) {
        let header = self.header();
        let (kind, code, text) = match failure {
            Failure::Panicked(_, message) => (PANICKED, 0, message.as_str()),
            Failure::Failed(_, error) => (FAILED, 0, error.as_str()),
            Failure::Aborted(_, code) => (ABORTED, *code, ""),
            Failure::Connected(status, cause) => (CONNECTED, (*status).into(), cause.as_str()),
            other => (ABORTED, other.status().into(), ""),
        };
        let text = &text.as_bytes()[..text.len().min(MAX_LAST_WORDS)];
        header.code.store(code, Ordering::Relaxed);
        header.text_len.store(self.file.write_at(LAST_WORDS_OFFSET, text) as u32, Ordering::Relaxed);
        // Pairs with the acquire in `last_words`.
        header.kind.store(kind, Ordering::Release);
    }

    /// Records for other jobs why this one has failed. The launcher calls it when the ranks are gone.
    pub(super) fn bequeath(&self, failure: &Failure) {
        self.header().speaker.store(1, Ordering::Relaxed);
        self.write_last_words(&failure.passed_on());
    }

    /// Records why `seat` ends the job. Returns when the first such record, whoever's it is, is complete.
    pub(super) fn leave_last_words(&self, seat: Seat, failure: &Failure) {
        let header = self.header();
        if header.speaker.compare_exchange(0, seat.0 + 1, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            self.write_last_words(failure);
        }
        // Our exit would have the speaker killed in mid-sentence. If it dies anyway, so do we.
        while header.kind.load(Ordering::Relaxed) == 0 {
            std::thread::yield_now();
        }
    }

    pub(super) fn last_words(&self) -> Option<Failure> {
        let header = self.header();
        let kind = header.kind.load(Ordering::Acquire);
        let rank = Rank::at(header.speaker.load(Ordering::Relaxed).checked_sub(1)? as usize);
        let mut text = vec![0; MAX_LAST_WORDS.min(header.text_len.load(Ordering::Relaxed) as usize)];
        let len = self.file.read_at(LAST_WORDS_OFFSET, &mut text);
        let text = String::from_utf8_lossy(&text[..len]).into_owned();
        match kind {
            ABORTED => Some(Failure::Aborted(rank, header.code.load(Ordering::Relaxed))),
            PANICKED => Some(Failure::Panicked(rank, text)),
            FAILED => Some(Failure::Failed(rank, text)),
            CONNECTED => Some(Failure::Connected(header.code.load(Ordering::Relaxed) as u8, text)),
            _ => None,
        }
    }
}
