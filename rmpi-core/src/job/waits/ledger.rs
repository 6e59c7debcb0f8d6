//! The part of the job's file in which the detector asks and the ranks answer.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use super::entry::Entry;
use crate::error::Result;
use crate::ids::Seat;
use crate::job::{ANSWERS_OFFSET, LAST_WORDS_OFFSET, LEDGER_OFFSET, MAX_RANKS, Member};
use crate::mutex::lock;
use crate::os::memory::{Mapping, SharedFile, shared_struct};
use crate::os::signal;
use crate::os::threads::Process;

/// The room for one rank's entries. Those that do not fit are left out.
const ANSWER_LEN: usize = (LAST_WORDS_OFFSET - ANSWERS_OFFSET) as usize / MAX_RANKS;

shared_struct! {
    struct Header {
        /// The open `Question`, or 0.
        question: AtomicU32,
        /// Set by a rank that gets SIGQUIT.
        table_wanted: AtomicU32,
    }
}

shared_struct! {
    struct Row {
        /// 0 until the rank has joined.
        pid: AtomicU32,
        /// How many of its threads sleep on its doorbell.
        sleepers: AtomicU32,
        /// The last question that it has answered, how many of its threads have, and the length of their text.
        question: AtomicU32,
        answers: AtomicU32,
        len: AtomicU32,
    }
}

/// One occasion on which the ranks are asked what they wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Question(pub(super) NonZeroU32);

/// One process's view of the ledger.
pub(super) struct Ledger<'a> {
    file: &'a SharedFile,
    mapping: Mapping,
}

impl<'a> Ledger<'a> {
    /// Whoever is first finds it empty.
    pub(super) fn open(file: &'a SharedFile, size: usize) -> Result<Self> {
        let len = size_of::<Header>() + size * size_of::<Row>();
        file.commit(LEDGER_OFFSET, len)?;
        Ok(Self { file, mapping: file.map(LEDGER_OFFSET, len)? })
    }

    fn header(&self) -> &Header {
        self.mapping.get(0)
    }

    fn row(&self, seat: Seat) -> &Row {
        self.mapping.get(size_of::<Header>() + seat.index() * size_of::<Row>())
    }

    pub(super) fn process(&self, seat: Seat) -> Option<Process> {
        NonZeroU32::new(self.row(seat).pid.load(Ordering::Relaxed)).map(|pid| Process(pid.get()))
    }

    pub(super) fn sleepers(&self, seat: Seat) -> u32 {
        self.row(seat).sleepers.load(Ordering::Relaxed)
    }

    /// Whether a rank has had SIGQUIT since the last call.
    pub(super) fn is_table_wanted(&self) -> bool {
        self.header().table_wanted.swap(0, Ordering::Relaxed) != 0
    }

    /// Ring every doorbell after this.
    pub(super) fn ask(&self, question: Question) {
        self.header().question.store(question.0.get(), Ordering::Relaxed);
        // Pairs with the fence with which a thread arms its doorbell, whose heavy half does not reach a launcher.
        fence(Ordering::SeqCst);
    }

    pub(super) fn close_question(&self) {
        self.header().question.store(0, Ordering::Relaxed);
    }

    /// How many of `seat`'s threads have answered.
    pub(super) fn answers(&self, seat: Seat, question: Question) -> u32 {
        // Both acquires pair with the releases in `Witness::answer`.
        let row = self.row(seat);
        if row.question.load(Ordering::Acquire) == question.0.get() {
            row.answers.load(Ordering::Acquire)
        } else {
            0
        }
    }

    pub(super) fn entries(&self, seat: Seat, question: Question) -> Vec<Entry> {
        if self.answers(seat, question) == 0 {
            return Vec::new();
        }
        let mut text = vec![0; ANSWER_LEN.min(self.row(seat).len.load(Ordering::Acquire) as usize)];
        let len = self.file.read_at(answer_offset(seat), &mut text);
        String::from_utf8_lossy(&text[..len]).lines().filter_map(Entry::from_line).collect()
    }
}

fn answer_offset(seat: Seat) -> u64 {
    ANSWERS_OFFSET + (seat.index() * ANSWER_LEN) as u64
}

/// A rank's side of the ledger.
pub(crate) struct Witness {
    ledger: Ledger<'static>,
    seat: Seat,
    /// The last question that a thread has begun to answer.
    begun: AtomicU32,
    /// Held while the rank's row and text change.
    pen: Mutex<()>,
}

impl Witness {
    /// Enters this process in the ledger. From now on SIGQUIT asks for the table.
    pub(crate) fn enrol(member: &'static Member) -> Result<&'static Self> {
        let (ledger, seat) = (Ledger::open(member.file(), member.seats().len())?, member.seat());
        ledger.row(seat).pid.store(std::process::id(), Ordering::Relaxed);
        let witness: &Self = Box::leak(Box::new(Self { ledger, seat, begun: 0.into(), pen: Mutex::new(()) }));
        signal::flag_quit(&witness.ledger.header().table_wanted);
        member.ensure_watched()?;
        Ok(witness)
    }

    /// Counts the calling thread as one that will answer, for as long as it is in `sleep`.
    pub(crate) fn while_asleep(&self, sleep: impl FnOnce()) {
        let sleepers = &self.ledger.row(self.seat).sleepers;
        sleepers.fetch_add(1, Ordering::Relaxed);
        sleep();
        sleepers.fetch_sub(1, Ordering::Relaxed);
    }

    /// The open question. A thread that has armed its doorbell either finds one here or is woken for it.
    pub(crate) fn question(&self) -> Option<Question> {
        NonZeroU32::new(self.ledger.header().question.load(Ordering::Relaxed)).map(Question)
    }

    /// True for just one thread, which speaks for the rank as a whole.
    pub(crate) fn is_first_at(&self, question: Question) -> bool {
        self.begun.fetch_max(question.0.get(), Ordering::Relaxed) < question.0.get()
    }

    /// Adds one thread's entries.
    pub(crate) fn answer(&self, question: Question, entries: &[Entry]) {
        let (_pen, row) = (lock(&self.pen), self.ledger.row(self.seat));
        if self.question() != Some(question) {
            return;
        }
        let answers = self.ledger.answers(self.seat, question);
        let (start, mut text) =
            (if answers == 0 { 0 } else { row.len.load(Ordering::Relaxed) as usize }, String::new());
        for line in entries.iter().map(Entry::to_line) {
            if start + text.len() + line.len() <= ANSWER_LEN {
                text += &line;
            }
        }
        let written = self.ledger.file.write_at(answer_offset(self.seat) + start as u64, text.as_bytes());
        row.len.store((start + written) as u32, Ordering::Release);
        row.answers.store(answers + 1, Ordering::Release);
        row.question.store(question.0.get(), Ordering::Release);
    }
}
