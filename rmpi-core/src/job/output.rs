//! Carries the ranks' output to the launcher's, a whole line at a time.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use crate::ids::Rank;

/// A line that grows longer than this is passed on in pieces.
const MAX_LINE: usize = 1 << 20;

/// What a pipe holds unless its writer has enlarged it.
pub(super) const PIPE_CAPACITY: usize = 1 << 16;

/// What becomes of the ranks' standard output and error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    /// The ranks write to the launcher's own. They see a terminal as one, and the order of writes is kept, but
    /// a line that takes several writes may be interrupted.
    #[default]
    Direct,
    /// The launcher passes on whole lines.
    Lines,
    /// The launcher passes on whole lines, each after its rank in brackets.
    Tagged,
}

/// One of a process's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Takes a rank's text: some whole lines or, where it cannot wait for the rest, part of one.
pub(super) type Sink<'a> = &'a mut (dyn FnMut(Rank, Stream, &[u8]) -> io::Result<()> + Send);

/// The launcher's end of one stream of one rank.
#[derive(Debug)]
pub(super) struct Tap {
    rank: Rank,
    stream: Stream,
    pipe: PipeReader,
    unfinished: Vec<u8>,
}

impl Tap {
    pub(super) fn new(rank: Rank, stream: Stream, pipe: PipeReader) -> Self {
        Self { rank, stream, pipe, unfinished: Vec::new() }
    }

    /// Reads once and passes on the lines that are complete. Gives the bytes read, or `None` at the end.
    pub(super) fn pump(&mut self, buffer: &mut [u8], sink: Sink<'_>) -> io::Result<Option<usize>> {
        let text = match self.pipe.read(buffer) {
            Ok(0) => return Ok(None),
            Ok(len) => &buffer[..len],
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Some(0)),
            Err(error) => return Err(error),
        };
        let (lines, rest) =
            text.split_at(text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        if !lines.is_empty() || self.unfinished.len() >= MAX_LINE {
            self.unfinished.extend_from_slice(lines);
            self.flush(sink)?;
        }
        self.unfinished.extend_from_slice(rest);
        Ok(Some(text.len()))
    }

    /// Passes on what a rank that has ended left behind, without waiting for its subprocesses.
    pub(super) fn drain(&mut self, buffer: &mut [u8], sink: Sink<'_>) -> io::Result<()> {
        // Enough for the largest pipe that an unprivileged process can ask for.
        for _ in 0..(1 << 20) / PIPE_CAPACITY {
            if self.pump(buffer, sink)?.is_none_or(|len| len == 0) {
                break;
            }
        }
        self.flush(sink)
    }

    pub(super) fn is_in_mid_line(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Passes on the start of a line without waiting for its end.
    pub(super) fn flush(&mut self, sink: Sink<'_>) -> io::Result<()> {
        let text = std::mem::take(&mut self.unfinished);
        if text.is_empty() { Ok(()) } else { sink(self.rank, self.stream, &text) }
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}

/// The sink that writes to this process's own streams.
#[derive(Debug)]
pub(super) struct Printer {
    tagged: bool,
    /// For each stream, the rank whose tagged line has not ended.
    in_mid_line: [Option<Rank>; 2],
}

impl Printer {
    pub(super) fn new(output: Output) -> Self {
        Self { tagged: output == Output::Tagged, in_mid_line: [None; 2] }
    }

    pub(super) fn print(&mut self, rank: Rank, stream: Stream, text: &[u8]) -> io::Result<()> {
        let mut tagged = Vec::new();
        if self.tagged {
            let in_mid_line = &mut self.in_mid_line[stream as usize];
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                match *in_mid_line {
                    None => write!(tagged, "[{rank}] ")?,
                    Some(other) if other != rank => write!(tagged, "\n[{rank}] ")?,
                    Some(_) => {}
                }
                tagged.extend_from_slice(line);
                *in_mid_line = (!line.ends_with(b"\n")).then_some(rank);
            }
        }
        let text = if self.tagged { &tagged } else { text };
        match stream {
            Stream::Stdout => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(text),
        }
    }
}
