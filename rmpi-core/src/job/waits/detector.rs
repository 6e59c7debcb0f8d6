//! Finding that no rank can ever go on, and asking the ranks what they wait for.
//!
//! The job *stands still* if every thread of every rank sleeps in a way that only another of those threads could end.
//! The detector looks at all threads, then at what they sleep in, and then at all threads again. If none has run
//! meanwhile there was a moment at which all slept, and that moment lasts for ever. The argument needs nothing from
//! the engine, so it holds for every kind of wait, for a program's own locks and channels, and for async runtimes.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::ledger::{Ledger, Question};
use super::table::{self, Account};
use crate::error;
use crate::error::Result;
use crate::ids::Seat;
use crate::job::roster::{Roster, Stage};
use crate::job::{Failure, Member};
use crate::os::signal;
use crate::os::threads::{Activity, Process, Thread};

/// The time between two checks.
const PERIOD: Duration = Duration::from_millis(200);

/// How long the ranks may take to answer, and how much longer for each rank.
const ANSWER_TIME: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(5));

/// Set when a launcher gets SIGQUIT. A rank sets a word in the ledger.
static TABLE_WANTED: AtomicU32 = AtomicU32::new(0);

/// Watches one job.
pub(in crate::job) struct Detector<'a> {
    roster: &'a Roster,
    ledger: Ledger<'a>,
    /// The world rank in each seat.
    ranks: Vec<usize>,
    /// Whether the job has ranks on other machines, which could wake these.
    is_partial: bool,
    due: Instant,
    next_question: NonZeroU32,
    /// The rank that could go on at the last check, and so is the one to look at first.
    lively: Seat,
}

impl<'a> Detector<'a> {
    pub(in crate::job) fn new(roster: &'a Roster) -> Result<Self> {
        let (ledger, due) = (Ledger::open(roster.file(), roster.size())?, Instant::now() + PERIOD);
        let ranks = (0..roster.size()).collect();
        Ok(Self {
            roster,
            ledger,
            ranks,
            is_partial: false,
            due,
            next_question: NonZeroU32::MIN,
            lively: Seat(0),
        })
    }

    /// Has SIGQUIT to this process ask for the table, as it does to a rank.
    pub(in crate::job) fn heed_quit() {
        signal::flag_quit(&TABLE_WANTED);
    }

    /// When [`check`](Self::check) next has something to do.
    pub(in crate::job) fn due(&self) -> Instant {
        self.due
    }

    /// Fails if the job is deadlocked, and prints the table after a SIGQUIT.
    pub(in crate::job) fn check(&mut self) -> Result<(), Failure> {
        if Instant::now() < self.due {
            return Ok(());
        }
        if self.ledger.is_table_wanted() | (TABLE_WANTED.swap(0, Ordering::Relaxed) != 0) {
            self.print_table();
        }
        if self.stands_still() {
            // Being woken ends a wait for a change that rings no doorbell, such as a put's.
            let (table, is_final) = self.inquire(Self::stands_still);
            if is_final {
                return Err(Failure::Deadlock(table));
            }
        }
        self.due = Instant::now() + PERIOD;
        Ok(())
    }

    /// What each rank is doing, with a line break before each row.
    pub(in crate::job) fn table(&mut self) -> String {
        self.inquire(|_| true).0
    }

    fn print_table(&mut self) {
        // A test's harness would hold back what the printing macros write until the test is over.
        let _ =
            io::stderr().write_all(format!("rmpi: what the ranks are doing:{}\n", self.table()).as_bytes());
    }

    fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        (0..self.roster.size() as u32).map(Seat)
    }

    /// Whether the job stands still with some thread in a call of ours.
    fn stands_still(&mut self) -> bool {
        if self.is_partial || self.seats().all(|seat| self.ledger.sleepers(seat) == 0) {
            return false;
        }
        // In a job that is only slow, this is all that happens.
        let lively = self.dormant_threads(self.lively).map_or(Err(self.lively), |_| self.look_twice());
        lively.map_err(|seat| self.lively = seat).is_ok()
    }

    /// Fails with a rank that may be able to go on.
    fn look_twice(&self) -> Result<(), Seat> {
        let look = || self.seats().map(|seat| self.sleeping_threads(seat).ok_or(seat));
        let before = look().collect::<Result<Vec<_>, _>>()?;
        for (seat, (process, threads)) in self.seats().zip(&before) {
            process.depends_only_on(self.roster.file(), threads).then_some(()).ok_or(seat)?;
        }
        for ((seat, before), after) in self.seats().zip(&before).zip(look()) {
            (before.1 == after?.1).then_some(()).ok_or(seat)?;
        }
        Ok(())
    }

    /// A rank's threads, if all of them sleep.
    fn sleeping_threads(&self, seat: Seat) -> Option<(Process, Vec<Thread>)> {
        let process = self.ledger.process(seat)?;
        let threads = process.threads()?;
        threads.iter().all(|thread| thread.activity == Activity::Asleep).then_some((process, threads))
    }

    /// The same, if only the job could wake them.
    fn dormant_threads(&self, seat: Seat) -> Option<(Process, Vec<Thread>)> {
        self.sleeping_threads(seat)
            .filter(|(process, threads)| process.depends_only_on(self.roster.file(), threads))
    }

    /// Gives the table, and whether all sleepers have answered in time and `is_settled` has held after that.
    fn inquire(&mut self, is_settled: fn(&mut Self) -> bool) -> (String, bool) {
        let question = Question(self.next_question);
        self.next_question = self.next_question.saturating_add(1);
        let activities: Vec<_> = self.seats().map(|seat| self.activity(seat)).collect();
        let can_answer = |seat: &Seat| activities[seat.index()] != Some(Activity::Stopped);
        let expected: Vec<_> =
            self.seats().filter(can_answer).map(|seat| (seat, self.ledger.sleepers(seat))).collect();

        self.ledger.ask(question);
        self.seats().for_each(|seat| self.roster.doorbell(seat).ring());
        let deadline = Instant::now() + ANSWER_TIME.0 + ANSWER_TIME.1 * self.roster.size() as u32;
        let is_complete = loop {
            thread::sleep(Duration::from_millis(5));
            let has_answered =
                |&(seat, sleepers): &(Seat, u32)| self.ledger.answers(seat, question) >= sleepers;
            let is_complete = expected.iter().all(has_answered) && is_settled(self);
            if is_complete || Instant::now() > deadline {
                break is_complete;
            }
        };
        let account = |(seat, activity): (Seat, _)| Account {
            rank: self.ranks[seat.index()],
            entries: self.ledger.entries(seat, question),
            otherwise: self.state(seat, activity),
        };
        let table = table::render(&self.seats().zip(activities).map(account).collect::<Vec<_>>());
        self.ledger.close_question();
        (table, is_complete)
    }

    /// That of a rank's most active thread.
    fn activity(&self, seat: Seat) -> Option<Activity> {
        self.ledger.process(seat)?.threads()?.iter().map(|thread| thread.activity).min()
    }

    /// What there is to say of a rank that waits in none of our calls.
    fn state(&self, seat: Seat, activity: Option<Activity>) -> &'static str {
        match (self.roster.stage(seat), activity) {
            (Stage::Expected, _) => "has not initialized MPI",
            (_, Some(Activity::Stopped)) => "is stopped",
            (Stage::Finalized, _) => "has finalized",
            (_, Some(Activity::Running)) => "is running",
            (_, Some(Activity::Asleep)) => "sleeps or waits outside MPI",
            (_, None) => "gives no answer",
        }
    }
}

/// Starts a thread that does for the ranks of this node what a launcher of ours would.
pub(in crate::job) fn watch_from_within(member: &'static Member, roster: &'static Roster) -> Result<()> {
    let ranks: Vec<usize> = member.seats().iter().map(|peer| peer.index()).collect();
    let mut detector = Detector { is_partial: ranks.len() < member.size(), ranks, ..Detector::new(roster)? };
    let watch = move || {
        loop {
            thread::sleep(PERIOD);
            detector.check().unwrap_or_else(|failure| member.fail(&failure));
        }
    };
    let spawned = signal::while_blocked(|| thread::Builder::new().name("rmpi-detector".into()).spawn(watch));
    spawned
        .map(drop)
        .map_err(|cause| error!(Other, "cannot start the thread that looks for deadlocks: {cause}"))
}
