//! The ways in which a job fails.

use std::io::Write;
use std::time::Duration;

use crate::error::Error;
use crate::ids::Rank;
use crate::os::signal;

/// The first cause of a job's failure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A rank exited with a status other than 0.
    #[error("rank {0} exited with status {1}")]
    Exited(Rank, u8),
    /// A signal killed a rank.
    #[error("rank {0} was killed by {name}", name = signal_name(*.1))]
    Killed(Rank, i32),
    /// A rank aborted the job with this code.
    #[error("rank {0} aborted the job with code {1}")]
    Aborted(Rank, i32),
    /// A rank panicked with this message, which it has printed itself.
    #[error("rank {0} panicked")]
    Panicked(Rank, String),
    /// A rank gave up with this error.
    #[error("rank {0} failed: {1}")]
    Failed(Rank, String),
    /// A rank joined the job and exited with status 0 before it had finalized.
    #[error("rank {0} exited without finalizing")]
    Unfinalized(Rank),
    /// A rank exited with status 0 and never joined a job that needed it.
    #[error("rank {0} exited without joining the job")]
    Absent(Rank),
    /// The launcher got this signal, and a rank died of it.
    #[error("the job was ended by {}", signal_name(*.0))]
    Interrupted(i32),
    /// No rank could ever go on. The text is a table of what each waited for.
    #[error("deadlock: no rank can ever go on{0}")]
    Deadlock(String),
    /// The job ran for longer than it was allowed to. The text is a table of what each rank was doing.
    #[error("the job was ended after its time limit of {0:?}{1}")]
    TimedOut(Duration, String),
    /// A job to which a rank was connected failed, with this status and for this reason.
    #[error("a connected job failed: {1}")]
    Connected(u8, String),
    /// The program with this name does not exist.
    #[error("cannot start {0}: no such program")]
    NoProgram(String),
    /// The launcher could not do its work.
    #[error(transparent)]
    Launcher(#[from] Error),
}

impl Failure {
    /// The exit status that stands for this failure, by the conventions of shells and of Rust.
    pub fn status(&self) -> u8 {
        match *self {
            Self::Exited(_, status) | Self::Connected(status, _) => status,
            Self::Killed(_, signal) | Self::Interrupted(signal) => 128u8.wrapping_add(signal as u8),
            // A status has eight bits, and a multiple of 256 must not read as success.
            Self::Aborted(_, code) if code == 0 || code as u8 != 0 => code as u8,
            Self::Panicked(..) => 101,
            Self::TimedOut(..) => 124,
            Self::NoProgram(_) => 127,
            _ => 1,
        }
    }

    pub(super) fn print(&self) {
        // One write keeps the line whole. There is nowhere to report that it failed.
        let _ = std::io::stderr().write_all(format!("rmpi: {self}\n").as_bytes());
    }

    /// The same failure, as that of a connected job.
    pub(super) fn passed_on(&self) -> Self {
        match self {
            Self::Connected(..) => self.clone(),
            _ => Self::Connected(self.status(), self.to_string()),
        }
    }

    /// Prints the failure and ends this process with its [`status`](Self::status).
    pub fn exit(&self) -> ! {
        self.print();
        if let Self::Interrupted(signal) = *self {
            // A shell leaves its loop or script only if the child died of the signal itself.
            signal::raise(signal);
        }
        std::process::exit(self.status().into())
    }
}

fn signal_name(signal: i32) -> String {
    signal::name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}
