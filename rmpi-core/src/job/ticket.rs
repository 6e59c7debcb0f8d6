//! How a process learns that it is a rank: one environment variable, and the descriptors that it names.
//!
//! A rank's own subprocesses inherit the variable but not the descriptors, and find its seat taken.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::{env, fmt};

use super::foreign;
use super::roster::{Roster, Stage};
use crate::error;
use crate::error::Result;
use crate::ids::Seat;
use crate::os::inherit::Heirloom;

/// The name of the variable.
pub(super) const VARIABLE: &str = "RMPI_JOB";

/// Names the layout of the ticket and the roster, which a launcher and its ranks must agree on.
const FORMAT: &str = "v1";

/// The variable's value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub(super) seat: Seat,
    pub(super) size: usize,
    /// The place of this rank's program among the job's.
    pub(super) program: usize,
    /// The number of ranks that run that program.
    pub(super) program_size: usize,
    pub(super) file: Heirloom,
    pub(super) lifeline: Heirloom,
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seat, size, program, program_size, file, lifeline } = self;
        write!(f, "{FORMAT},{},{size},{program},{program_size},{file},{lifeline}", seat.0)
    }
}

impl Ticket {
    fn parse(text: &str) -> Option<Self> {
        let fields: Vec<&str> = text.split(',').collect();
        let [FORMAT, seat, size, program, program_size, file, lifeline] = fields[..] else { return None };
        let ticket = Self {
            seat: Seat(seat.parse().ok()?),
            size: size.parse().ok()?,
            program: program.parse().ok()?,
            program_size: program_size.parse().ok()?,
            file: file.parse().ok()?,
            lifeline: lifeline.parse().ok()?,
        };
        (ticket.seat.index() < ticket.size).then_some(ticket)
    }

    /// This process's ticket and its job's roster, if it was started as a rank and has not yet joined.
    pub(super) fn find() -> Result<Option<(Self, Roster)>> {
        let Some(text) = env::var_os(VARIABLE) else { return Ok(None) };
        let ticket = text.to_str().and_then(Self::parse).ok_or_else(|| {
            error!(Spawn, "{VARIABLE}={text:?} was not set by a launcher of this version of rmpi")
        })?;
        let claimed = ticket.file.claim().map_err(|cause| error!(Spawn, "cannot join the job: {cause}"))?;
        if let Some(fd) = claimed {
            return Ok(Some((ticket, Roster::open(fd.into(), ticket.size)?)));
        }
        // Either a wrapper has closed our descriptors, as Python's `subprocess` does, or a rank started us.
        let Some(file) = ticket.file.reopen(File::options().read(true).write(true)) else { return Ok(None) };
        let roster = Roster::open(OwnedFd::from(file).into(), ticket.size)?;
        Ok((roster.stage(ticket.seat) == Stage::Expected).then_some((ticket, roster)))
    }
}

/// Whether `mpiexec` or `srun` started this process as a rank. rmpi's own launcher may run within such a job.
pub(super) fn is_foreign_rank() -> Result<bool> {
    Ok(env::var_os(VARIABLE).is_none() && foreign::is_rank()?)
}

/// Whether a launcher started this process as a rank. Ask before initializing.
///
/// # Errors
/// If the launcher belongs to an incompatible version, or needs the feature `system-mpi`.
pub fn is_rank() -> Result<bool> {
    Ok(is_foreign_rank()? || Ticket::find()?.is_some())
}
