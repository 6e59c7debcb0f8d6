//! Processes that were not started together: spawning a job, and connecting to one.
//!
//! It all works on one node and for one user. Jobs are *connected* while some communicator, window or file holds ranks
//! of both, and the failure of one then ends the other.

use std::ffi::{CString, c_int};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, iter};

use rmpi_core::comm::Comm;
pub use rmpi_core::job::Program;
use rmpi_core::{dynamic, ids, runtime};

use crate::MpiError;
use crate::error::{AtCaller, ErrorClass, On, OrPanic, Result};
use crate::request::OwnedRequest;
use crate::topology::{Communicator, CommunicatorHandle, InterCommunicator, Rank};

fn owning(comm: Comm) -> InterCommunicator {
    InterCommunicator(CommunicatorHandle::owning(comm))
}

/// The address of a [`Port`]. Its text is one short word, which `parse` takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortName(dynamic::PortName);

impl PortName {
    /// The port that a process of this user on this node has [published](Port::publish) as `service`.
    ///
    /// # Errors
    /// `Name` if there is none.
    #[track_caller]
    #[doc(alias = "MPI_Lookup_name")]
    pub fn lookup(service: &str) -> Result<Self> {
        dynamic::PortName::lookup(service).at_caller().map(Self)
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for PortName {
    type Err = crate::error::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self)
    }
}

/// A place at which this process can [accept](Processes::accept) connections. It has no file.
#[derive(Debug)]
pub struct Port(dynamic::Port);

impl Port {
    /// Opens a port with a name of its own. Clients that connect before it accepts wait in a queue.
    ///
    /// # Errors
    /// `Port` if the job spans nodes, or no socket can be had.
    #[track_caller]
    #[doc(alias = "MPI_Open_port")]
    pub fn open() -> Result<Self> {
        dynamic::Port::open().at_caller().map(Self)
    }

    /// What a client connects to.
    pub fn name(&self) -> PortName {
        PortName(self.0.name())
    }

    /// Lets every process of this user on this node [look up](PortName::lookup) the port as `service`.
    ///
    /// # Errors
    /// `Service` if some port is published so already, or `service` has more than 80 bytes.
    #[track_caller]
    #[doc(alias = "MPI_Publish_name")]
    pub fn publish(&mut self, service: &str) -> Result<()> {
        self.0.publish(service).at_caller()
    }

    /// Undoes [`publish`](Self::publish).
    ///
    /// # Errors
    /// `Service` if the port is not published as `service`.
    #[track_caller]
    #[doc(alias = "MPI_Unpublish_name")]
    pub fn unpublish(&mut self, service: &str) -> Result<()> {
        self.0.unpublish(service).at_caller()
    }

    /// Closes it, as dropping does. Its names are unpublished, and every call that waits at it fails.
    #[doc(alias = "MPI_Close_port")]
    pub fn close(self) {}
}

/// Calls that join a communicator's group to one of another job. All are collective, read their last arguments only
/// on the rank `root`, and fail on all ranks or on none.
///
/// ```
/// use rmpi_safe::prelude::*;
/// use rmpi_safe::processes::Program;
///
/// #[rmpi_safe::main(ranks = 2)]
/// fn main(world: SimpleCommunicator) -> Result<()> {
///     let other = match world.parent() {
///         Some(parent) => parent,
///         None => world.spawn_job(0, [Program::builder().path(std::env::current_exe()?).ranks(3).build()])?,
///     };
///     assert_eq!(world.size() + other.remote_size(), 5);
///     other.disconnect()
/// }
/// ```
pub trait Processes: Communicator {
    /// Starts `programs` as one job, and returns when all of its ranks have initialized. They get the other end from
    /// [`parent`](Communicator::parent).
    ///
    /// They print through the root and die with it. The root's process waits for them when it exits.
    ///
    /// # Errors
    /// `Spawn` if a program cannot be started, a rank ends before it initializes, or this job spans nodes.
    #[track_caller]
    #[doc(alias("MPI_Comm_spawn", "MPI_Comm_spawn_multiple"))]
    fn spawn_job(
        &self,
        root: Rank,
        programs: impl IntoIterator<Item = Program>,
    ) -> Result<InterCommunicator> {
        let comm = self.as_core();
        comm.spawn(ids::Rank(root), programs.into_iter().collect()).wait().on(comm).at_caller().map(owning)
    }

    /// Starts [`spawn_job`](Self::spawn_job).
    #[track_caller]
    fn start_spawn_job(
        &self,
        root: Rank,
        programs: impl IntoIterator<Item = Program>,
    ) -> Result<OwnedRequest<InterCommunicator>> {
        let spawn = self.as_core().spawn(ids::Rank(root), programs.into_iter().collect());
        OwnedRequest::of(self.as_core(), spawn.map(owning).start()).at_caller()
    }

    /// Waits for a group to [`connect`](Self::connect) to `port`.
    ///
    /// # Errors
    /// `Port` if the groups cannot reach each other.
    #[track_caller]
    #[doc(alias = "MPI_Comm_accept")]
    fn accept<'a>(&self, root: Rank, port: impl Into<Option<&'a Port>>) -> Result<InterCommunicator> {
        let comm = self.as_core();
        comm.accept(ids::Rank(root), port.into().map(|port| &port.0)).wait().on(comm).at_caller().map(owning)
    }

    /// Starts [`accept`](Self::accept). It goes on if the request is dropped, and fails if the port is closed.
    #[track_caller]
    fn start_accept<'a>(
        &self,
        root: Rank,
        port: impl Into<Option<&'a Port>>,
    ) -> Result<OwnedRequest<InterCommunicator>> {
        let accept = self.as_core().accept(ids::Rank(root), port.into().map(|port| &port.0));
        OwnedRequest::of(self.as_core(), accept.map(owning).start()).at_caller()
    }

    /// Waits for the group that has opened `port` to [`accept`](Self::accept), for at most `patience` if that is given.
    ///
    /// # Errors
    /// `Port` if no such port is open, it is closed meanwhile or is another user's, the time runs out, this job spans
    /// nodes, or the groups cannot reach each other.
    #[track_caller]
    #[doc(alias = "MPI_Comm_connect")]
    fn connect(
        &self,
        root: Rank,
        port: impl Into<Option<PortName>>,
        patience: impl Into<Option<Duration>>,
    ) -> Result<InterCommunicator> {
        let connect =
            self.as_core().connect(ids::Rank(root), port.into().map(|port| port.0), patience.into());
        connect.wait().on(self.as_core()).at_caller().map(owning)
    }

    /// Starts [`connect`](Self::connect).
    #[track_caller]
    fn start_connect(
        &self,
        root: Rank,
        port: impl Into<Option<PortName>>,
        patience: impl Into<Option<Duration>>,
    ) -> Result<OwnedRequest<InterCommunicator>> {
        let connect =
            self.as_core().connect(ids::Rank(root), port.into().map(|port| port.0), patience.into());
        OwnedRequest::of(self.as_core(), connect.map(owning).start()).at_caller()
    }
}

impl<C: Communicator + ?Sized> Processes for C {}

/// An intercommunicator of this process and the one that makes the same call at the other end of `socket`, on which
/// nothing must be under way.
///
/// Both get `None` unless they run on one node for the same user. Either way nothing is left on the socket.
///
/// # Errors
/// `Io` if the socket fails or carries something else.
#[track_caller]
#[doc(alias = "MPI_Comm_join")]
pub fn join(socket: &mut (impl Read + Write + Send)) -> Result<Option<InterCommunicator>> {
    Ok(dynamic::join(runtime::self_comm().at_caller()?, socket).at_caller()?.map(owning))
}

/// rsmpi's spawn, whose error has no room for the cause. So the root prints that.
#[track_caller]
pub(crate) fn spawn_commands(
    comm: &Comm,
    root: Rank,
    commands: &[Command],
    counts: &[c_int],
) -> Result<InterCommunicator, MpiError> {
    assert_eq!(commands.len(), counts.len(), "each command needs one number of processes");
    let mut programs = Vec::new();
    for (command, &count) in commands.iter().zip(counts) {
        for word in iter::once(command.get_program()).chain(command.get_args()) {
            CString::new(word.as_bytes())?;
        }
        assert!(count >= 0, "cannot spawn {count} processes");
        programs.push(Program::like(command, count as usize));
    }
    match comm.spawn(ids::Rank(root), programs).wait() {
        Err(error) if error.class() == ErrorClass::Spawn => {
            if comm.rank() == ids::Rank(root) {
                eprintln!("rmpi: {error}");
            }
            let total = counts.iter().fold(0, |total: Rank, &count| total.saturating_add(count));
            Err(MpiError::Spawn(total, total))
        }
        outcome => Ok(owning(outcome.on(comm).or_panic())),
    }
}
