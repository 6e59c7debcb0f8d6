//! The launcher's loop: it relays signals, and ends the job at the first failure or deadlock.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::carrier::Carrier;
use super::output::Sink;
use super::roster::{Roster, Stage};
use super::waits::Detector;
use super::{Failure, Launch};
use crate::error;
use crate::error::{Error, Result};
use crate::ids::{Rank, Seat};
use crate::os::poller::Poller;
use crate::os::process::{Child, Exit};
use crate::os::signal::Inbox;

/// How long ranks that handle a relayed signal may outlive one that it killed.
const GRACE: Duration = Duration::from_secs(1);

/// What a descriptor in the poller belongs to.
#[derive(Clone, Copy)]
enum Source {
    Lifeline,
    Signals,
    /// The child with this index.
    Child(usize),
}

impl Source {
    fn key(self) -> u64 {
        match self {
            Self::Lifeline => 0,
            Self::Signals => 1,
            Self::Child(index) => index as u64 + 2,
        }
    }

    fn of(key: u64) -> Self {
        match key {
            0 => Self::Lifeline,
            1 => Self::Signals,
            _ => Self::Child(key as usize - 2),
        }
    }
}

/// A running job, as its launcher sees it. Dropping it kills the ranks.
pub(super) struct Watch<'a> {
    launch: &'a Launch,
    roster: &'a Roster,
    detector: Detector<'a>,
    /// Absent if the ranks write for themselves.
    carrier: Option<Carrier>,
    lost_output: &'a OnceLock<Error>,
    poller: Poller,
    /// Wrapped ranks die when the reading end closes.
    lifeline: (PipeReader, PipeWriter),
    inbox: Option<Inbox>,
    /// By rank, until they are reaped.
    children: Vec<Option<Child>>,
    running: usize,
    /// The last signal that was relayed.
    relayed: Option<i32>,
    /// A failure that lets the other ranks run on.
    failure: Option<Failure>,
    /// When the job will be ended, and why.
    deadline: Option<(Instant, Failure)>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(
        launch: &'a Launch,
        roster: &'a Roster,
        scope: &'a Scope<'a, '_>,
        sink: Option<Sink<'a>>,
        lost_output: &'a OnceLock<Error>,
    ) -> Result<Self> {
        let (poller, lifeline) = (Poller::new()?, io::pipe()?);
        poller.add(&lifeline.0, Source::Lifeline.key())?;
        let inbox = launch.relay_signals.then(Inbox::open).transpose()?;
        if let Some(inbox) = &inbox {
            poller.add(inbox, Source::Signals.key())?;
            Detector::heed_quit();
        }
        let deadline =
            |limit| Some((Instant::now().checked_add(limit)?, Failure::TimedOut(limit, String::new())));
        Ok(Self {
            launch,
            roster,
            detector: Detector::new(roster)?,
            carrier: sink
                .map(|sink| Carrier::start(scope, sink, lost_output, lifeline.1.try_clone()?))
                .transpose()?,
            lost_output,
            poller,
            lifeline,
            inbox,
            children: Vec::new(),
            running: 0,
            relayed: None,
            failure: None,
            deadline: launch.timeout.and_then(deadline),
        })
    }

    /// The end of the lifeline that ranks inherit.
    pub(super) fn lifeline(&self) -> BorrowedFd<'_> {
        self.lifeline.1.as_fd()
    }

    /// Takes on the next rank, and its standard output and error if they are piped.
    pub(super) fn adopt(&mut self, child: Child, pipes: Option<[PipeReader; 2]>) -> Result<(), Failure> {
        let index = self.children.len();
        self.poller.add(&child, Source::Child(index).key()).map_err(cannot_watch)?;
        self.children.push(Some(child));
        self.running += 1;
        if let Some((carrier, pipes)) = self.carrier.as_mut().zip(pipes) {
            carrier.add(Rank::at(index), pipes).map_err(cannot_watch)?;
        }
        // Starting thousands of ranks takes seconds, which a failure should not have to wait for.
        if self.children.len().is_multiple_of(32) { self.turn(Some(Instant::now())) } else { Ok(()) }
    }

    /// Waits for the job to end, unless starting it has failed. No rank is left afterwards.
    pub(super) fn finish(mut self, started: Result<(), Failure>) -> Result<(), Failure> {
        let mut outcome = started;
        while outcome.is_ok() && self.running > 0 {
            let deadline = self.deadline.as_ref().map(|(time, _)| *time);
            outcome = self.turn(deadline.into_iter().chain([self.detector.due()]).min());
        }
        // Killing all before reaping any lets them die side by side.
        self.children.iter().flatten().for_each(Child::kill);
        self.children.clear();
        self.failure.map_or(outcome, Err).inspect_err(|failure| self.roster.bequeath(failure))
    }

    /// Handles what has happened by `until`. An error ends the job.
    fn turn(&mut self, until: Option<Instant>) -> Result<(), Failure> {
        let timeout = until.map(|time| time.saturating_duration_since(Instant::now()));
        for key in self.poller.wait(timeout).map_err(cannot_watch)? {
            match Source::of(key) {
                Source::Lifeline => self.check_roster()?,
                Source::Signals => self.relay_signals(),
                Source::Child(index) => self.bury(index)?,
            }
        }
        let now = Instant::now();
        match self.deadline.take_if(|(time, _)| *time <= now) {
            Some((_, Failure::TimedOut(limit, _))) => Err(Failure::TimedOut(limit, self.detector.table())),
            Some((_, failure)) => Err(failure),
            None => self.detector.check(),
        }
    }

    fn check_roster(&self) -> Result<(), Failure> {
        let lost_output = self.lost_output.get().cloned().map(Failure::from);
        self.roster
            .last_words()
            .or(self.roster.absentee().map(Failure::Absent))
            .or(lost_output)
            .map_or(Ok(()), Err)
    }

    fn relay_signals(&mut self) {
        while let Some(caught) = self.inbox.as_ref().and_then(Inbox::take) {
            self.relayed = Some(caught.signal);
            if !caught.from_keyboard {
                self.children.iter().flatten().for_each(|child| child.signal(caught.signal));
            }
        }
    }

    fn bury(&mut self, index: usize) -> Result<(), Failure> {
        let Some(child) = self.children[index].take() else { return Ok(()) };
        self.running -= 1;
        self.poller.remove(&child).map_err(cannot_watch)?;
        let exit = child.reap().map_err(cannot_watch)?;
        // Ctrl-C may have killed the rank before we heard of it.
        self.relay_signals();
        self.check_roster()?;
        let (rank, seat) = (Rank::at(index), Seat(index as u32));
        match (exit, self.roster.stage(seat)) {
            (Exit::Status(0), Stage::Finalized) => self.roster.retire(seat),
            (Exit::Status(0), Stage::Joined) if self.relayed.is_none() => {
                return Err(Failure::Unfinalized(rank));
            }
            (Exit::Status(0), Stage::Joined) => self.end_after_grace(Failure::Unfinalized(rank)),
            (Exit::Status(0), Stage::Expected) if self.launch.must_join => return Err(Failure::Absent(rank)),
            (Exit::Status(0), Stage::Expected) => {
                self.roster.mark_absent(seat);
                self.check_roster()?;
            }
            // Nobody waits for this rank, and the others may still have results to write.
            (Exit::Status(status), Stage::Finalized) => {
                self.roster.retire(seat);
                self.failure.get_or_insert(Failure::Exited(rank, status));
            }
            (Exit::Status(status), _) if self.relayed.is_none() => return Err(Failure::Exited(rank, status)),
            (Exit::Status(status), _) => self.end_after_grace(Failure::Exited(rank, status)),
            (Exit::Signal(signal), _) if self.relayed != Some(signal) => {
                return Err(Failure::Killed(rank, signal));
            }
            (Exit::Signal(signal), _) => self.end_after_grace(Failure::Interrupted(signal)),
        }
        Ok(())
    }

    fn end_after_grace(&mut self, failure: Failure) {
        let time = Instant::now() + GRACE;
        self.failure.get_or_insert_with(|| failure.clone());
        if self.deadline.as_ref().is_none_or(|(deadline, _)| time < *deadline) {
            self.deadline = Some((time, failure));
        }
    }
}

fn cannot_watch(cause: io::Error) -> Failure {
    error!(Io, "cannot watch the ranks: {cause}").into()
}
