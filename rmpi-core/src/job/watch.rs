//! The launcher's loop: it carries output, relays signals, and ends the job at the first failure or deadlock.

use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use super::output::{PIPE_CAPACITY, Sink, Stream, Tap};
use super::roster::{Roster, Stage};
use super::waits::Detector;
use super::{Failure, Launch};
use crate::error;
use crate::error::Result;
use crate::ids::{Rank, Seat};
use crate::os::poller::Poller;
use crate::os::process::{Child, Exit};
use crate::os::signal::Inbox;

/// How long ranks that handle a relayed signal may outlive one that it killed.
const GRACE: Duration = Duration::from_secs(1);

/// How long an unfinished line of the rank that reads the terminal is held back. It may be a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);

/// What a descriptor in the poller belongs to.
#[derive(Clone, Copy)]
enum Source {
    Lifeline,
    Signals,
    /// The child with this index.
    Child(usize),
    /// The tap with this index.
    Tap(usize),
}

impl Source {
    fn key(self) -> u64 {
        match self {
            Self::Lifeline => 0,
            Self::Signals => 1,
            Self::Child(index) => (index as u64) << 2 | 2,
            Self::Tap(index) => (index as u64) << 2 | 3,
        }
    }

    fn of(key: u64) -> Self {
        let index = (key >> 2) as usize;
        [Self::Lifeline, Self::Signals, Self::Child(index), Self::Tap(index)][key as usize & 3]
    }
}

/// A running job, as its launcher sees it. Dropping it kills the ranks.
pub(super) struct Watch<'a> {
    launch: &'a Launch,
    roster: &'a Roster,
    detector: Detector<'a>,
    sink: Sink<'a>,
    poller: Poller,
    /// Wrapped ranks die when the reading end closes.
    lifeline: (PipeReader, PipeWriter),
    inbox: Option<Inbox>,
    /// By rank, until they are reaped.
    children: Vec<Option<Child>>,
    running: usize,
    /// Two for each rank, until they end.
    taps: Vec<Option<Tap>>,
    buffer: Vec<u8>,
    interactive: bool,
    prompt_due: Option<Instant>,
    /// The last signal that was relayed.
    relayed: Option<i32>,
    /// A failure that lets the other ranks run on.
    failure: Option<Failure>,
    /// When the job will be ended, and why.
    deadline: Option<(Instant, Failure)>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(launch: &'a Launch, roster: &'a Roster, sink: Sink<'a>) -> Result<Self> {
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
            sink,
            poller,
            lifeline,
            inbox,
            children: Vec::new(),
            running: 0,
            taps: Vec::new(),
            buffer: vec![0; PIPE_CAPACITY],
            interactive: io::stdin().is_terminal(),
            prompt_due: None,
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
        for (pipe, stream) in pipes.into_iter().flatten().zip([Stream::Stdout, Stream::Stderr]) {
            self.poller.add(&pipe, Source::Tap(self.taps.len()).key()).map_err(cannot_watch)?;
            self.taps.push(Some(Tap::new(Rank::at(index), stream, pipe)));
        }
        // Starting thousands of ranks takes seconds, which a failure should not have to wait for.
        if self.children.len().is_multiple_of(32) { self.turn(Some(Instant::now())) } else { Ok(()) }
    }

    /// Waits for the job to end, unless starting it has failed. No rank is left afterwards.
    pub(super) fn finish(mut self, started: Result<(), Failure>) -> Result<(), Failure> {
        let mut outcome = started;
        while outcome.is_ok() && self.running > 0 {
            let deadline = self.deadline.as_ref().map(|(time, _)| *time);
            outcome =
                self.turn(deadline.into_iter().chain(self.prompt_due).chain([self.detector.due()]).min());
        }
        // Killing all before reaping any lets them die side by side.
        self.children.iter().flatten().for_each(Child::kill);
        self.children.clear();
        for index in 0..self.taps.len() {
            outcome = outcome.and(self.close_tap(index));
        }
        self.failure.map_or(outcome, Err)
    }

    /// Handles what has happened by `until`. An error ends the job.
    fn turn(&mut self, until: Option<Instant>) -> Result<(), Failure> {
        let timeout = until.map(|time| time.saturating_duration_since(Instant::now()));
        for key in self.poller.wait(timeout).map_err(cannot_watch)? {
            match Source::of(key) {
                Source::Lifeline => self.check_roster()?,
                Source::Signals => self.relay_signals(),
                Source::Child(index) => self.bury(index)?,
                Source::Tap(index) => self.carry_output(index)?,
            }
        }
        let now = Instant::now();
        if self.prompt_due.take_if(|time| *time <= now).is_some() {
            for tap in self.taps[..2].iter_mut().flatten() {
                tap.flush(self.sink).or_else(output_error)?;
            }
        }
        match self.deadline.take_if(|(time, _)| *time <= now) {
            Some((_, Failure::TimedOut(limit, _))) => Err(Failure::TimedOut(limit, self.detector.table())),
            Some((_, failure)) => Err(failure),
            None => self.detector.check(),
        }
    }

    fn check_roster(&self) -> Result<(), Failure> {
        self.roster.last_words().or(self.roster.absentee().map(Failure::Absent)).map_or(Ok(()), Err)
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
            (Exit::Status(0), Stage::Finalized) => {}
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

    fn carry_output(&mut self, index: usize) -> Result<(), Failure> {
        let Some(tap) = &mut self.taps[index] else { return Ok(()) };
        match tap.pump(&mut self.buffer, self.sink) {
            Ok(Some(_)) => {
                if index < 2 && self.interactive && tap.is_in_mid_line() {
                    self.prompt_due.get_or_insert_with(|| Instant::now() + PROMPT_DELAY);
                }
                Ok(())
            }
            Ok(None) => self.close_tap(index),
            // Closing the pipe shows the rank that its reader has gone.
            Err(cause) => output_error(cause).and(self.close_tap(index)),
        }
    }

    fn close_tap(&mut self, index: usize) -> Result<(), Failure> {
        let Some(mut tap) = self.taps[index].take() else { return Ok(()) };
        self.poller.remove(&tap).map_err(cannot_watch)?;
        tap.drain(&mut self.buffer, self.sink).or_else(output_error)
    }
}

fn cannot_watch(cause: io::Error) -> Failure {
    error!(Io, "cannot watch the ranks: {cause}").into()
}

/// Losing output fails the job, unless the reader did not want it.
fn output_error(cause: io::Error) -> Result<(), Failure> {
    match cause.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error!(Io, "cannot write the ranks' output: {cause}").into()),
    }
}
