//! The launcher's thread that carries output, so that a reader who stalls cannot keep a job from ending.

use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::output::{PIPE_CAPACITY, Sink, Stream, Tap};
use crate::error;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::os::poller::Poller;
use crate::os::signal;

/// How long an unfinished line of the rank that reads the terminal is held back. It may be a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);

/// The poller's key for the end of the job. A tap's is its index.
const END: u64 = u64::MAX;

/// The watch's handle on the thread, which passes on what is left and ends when this is dropped.
pub(super) struct Carrier {
    poller: Arc<Poller>,
    taps: Sender<Tap>,
    count: u64,
    _end: PipeWriter,
}

impl Carrier {
    /// If output is lost, the thread says why in `failure` and then writes to `alarm`.
    pub(super) fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        sink: Sink<'scope>,
        failure: &'scope OnceLock<Error>,
        mut alarm: PipeWriter,
    ) -> Result<Self> {
        let (poller, (end, _end), (taps, arrivals)) =
            (Arc::new(Poller::new()?), io::pipe()?, mpsc::channel());
        poller.add(&end, END)?;
        let buffer = vec![0; PIPE_CAPACITY];
        let mut route =
            Route { poller: Arc::clone(&poller), arrivals, taps: Vec::new(), buffer, sink, _end: end };
        let carry = move || {
            if let Err(cause) = route.carry() {
                failure.get_or_init(|| error!(Io, "cannot write the ranks' output: {cause}"));
                // The job may be over already.
                let _ = alarm.write(&[0]);
            }
        };
        signal::while_blocked(|| {
            thread::Builder::new().name("rmpi-output".into()).spawn_scoped(scope, carry)
        })?;
        Ok(Self { poller, taps, count: 0, _end })
    }

    /// Takes on a rank's standard output and error.
    pub(super) fn add(&mut self, rank: Rank, pipes: [PipeReader; 2]) -> io::Result<()> {
        for (pipe, stream) in pipes.into_iter().zip([Stream::Stdout, Stream::Stderr]) {
            self.poller.add(&pipe, self.count)?;
            self.count += 1;
            // A thread that has failed has raised the alarm.
            let _ = self.taps.send(Tap::new(rank, stream, pipe));
        }
        Ok(())
    }
}

/// The thread's own.
struct Route<'a> {
    poller: Arc<Poller>,
    arrivals: Receiver<Tap>,
    /// Two for each rank, until they end.
    taps: Vec<Option<Tap>>,
    buffer: Vec<u8>,
    sink: Sink<'a>,
    _end: PipeReader,
}

impl Route<'_> {
    fn carry(&mut self) -> io::Result<()> {
        let (interactive, mut prompt_due) = (io::stdin().is_terminal(), None::<Instant>);
        loop {
            let keys =
                self.poller.wait(prompt_due.map(|time| time.saturating_duration_since(Instant::now())))?;
            for key in keys {
                if key == END {
                    self.taps.extend(self.arrivals.iter().map(Some));
                    return (0..self.taps.len()).try_for_each(|index| self.close(index));
                }
                if self.pump(key as usize)? && key < 2 && interactive {
                    prompt_due.get_or_insert_with(|| Instant::now() + PROMPT_DELAY);
                }
            }
            if prompt_due.take_if(|time| *time <= Instant::now()).is_some() {
                for tap in self.taps.iter_mut().take(2).flatten() {
                    tap.flush(self.sink).or_else(unless_unwanted)?;
                }
            }
        }
    }

    /// Returns whether the tap is in the middle of a line.
    fn pump(&mut self, index: usize) -> io::Result<bool> {
        // A pipe is in the poller a moment before its tap is sent.
        let missing = (index + 1).saturating_sub(self.taps.len());
        self.taps.extend(self.arrivals.iter().take(missing).map(Some));
        let Some(tap) = &mut self.taps[index] else { return Ok(false) };
        match tap.pump(&mut self.buffer, self.sink) {
            Ok(Some(_)) => return Ok(tap.is_in_mid_line()),
            Ok(None) => {}
            Err(cause) => unless_unwanted(cause)?,
        }
        // Closing the pipe also shows the rank that its reader has gone.
        self.close(index).map(|()| false)
    }

    fn close(&mut self, index: usize) -> io::Result<()> {
        let Some(mut tap) = self.taps[index].take() else { return Ok(()) };
        self.poller.remove(&tap)?;
        tap.drain(&mut self.buffer, self.sink).or_else(unless_unwanted)
    }
}

/// Losing output fails the job, unless the reader did not want it.
fn unless_unwanted(cause: io::Error) -> io::Result<()> {
    if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) }
}
