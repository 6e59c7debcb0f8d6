//! How a process learns that it is a rank: one environment variable, and the descriptors that it names.
//!
//! A rank's own subprocesses inherit the variable but not the descriptors, and find its seat taken.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::{env, fmt};

use super::roster::{Roster, Stage};
use crate::error::Result;
use crate::ids::Seat;
use crate::os::inherit::Heirloom;
use crate::{ensure, error};

/// The name of the variable.
pub(super) const VARIABLE: &str = "RMPI_JOB";

/// Names the layout of the ticket and the roster, which a launcher and its ranks must agree on.
const FORMAT: &str = "v1";

/// Where other launchers put the number of processes that they started.
const FOREIGN_SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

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
        let Some(text) = env::var_os(VARIABLE) else { return refuse_foreign_launcher().map(|()| None) };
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

/// Each of a foreign launcher's processes would otherwise take itself for the whole job.
fn refuse_foreign_launcher() -> Result<()> {
    for name in FOREIGN_SIZES {
        let size = env::var(name).ok().and_then(|size| size.parse::<usize>().ok()).unwrap_or(1);
        ensure!(
            size <= 1,
            Spawn,
            "another launcher (mpiexec or srun) started this program as one of {size} processes, says {name}: \
             that needs the feature `system-mpi`; on one machine, start it with rmpirun"
        );
    }
    Ok(())
}

/// Whether a launcher started this process as a rank. Ask before initializing.
///
/// # Errors
/// If the launcher is not rmpi's, or belongs to an incompatible version.
pub fn is_rank() -> Result<bool> {
    Ok(Ticket::find()?.is_some())
}
