//! Ports, at which one job accepts and others connect.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::check_one_node;
use super::line::{self, Line};
use super::names::Publication;
use crate::comm::{Comm, Occasion};
use crate::error::{Error, ErrorClass, Result};
use crate::ids::Rank;
use crate::message::Procedure;
use crate::os::handover::{Connection, Counter};
use crate::{ensure, error};

/// The address of a [`Port`]. Its text is one short word, which `parse` takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortName(pub(super) u64);

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rmpi-{:016x}", self.0)
    }
}

impl FromStr for PortName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_prefix("rmpi-").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        number.map(Self).ok_or_else(|| error!(Port, "{text:?} is not the name of a port"))
    }
}

/// A place at which this process can accept connections from jobs of the same user on this node.
///
/// Dropping it closes it: its names are unpublished, and every call that waits at it fails.
#[derive(Debug)]
#[doc(alias = "MPI_Close_port")]
pub struct Port {
    counter: Arc<Counter>,
    names: BTreeMap<String, Publication>,
}

impl Port {
    /// Opens a port with a name of its own. Clients that connect before it accepts wait in a queue.
    ///
    /// # Errors
    /// `Port` if the job spans nodes, or no socket can be had.
    #[doc(alias = "MPI_Open_port")]
    pub fn open() -> Result<Self> {
        check_one_node(ErrorClass::Port)?;
        let counter = Counter::open().map_err(|cause| error!(Port, "cannot open a port: {cause}"))?;
        Ok(Self { counter: Arc::new(counter), names: BTreeMap::new() })
    }

    /// What a client connects to.
    pub fn name(&self) -> PortName {
        PortName(self.counter.name)
    }

    /// Lets every process of this user on this node [look up](PortName::lookup) the port as `service`.
    ///
    /// # Errors
    /// `Service` if some port is published so already, or `service` has more than 80 bytes.
    #[doc(alias = "MPI_Publish_name")]
    pub fn publish(&mut self, service: &str) -> Result<()> {
        self.names.insert(service.to_owned(), Publication::new(service, self.name())?);
        Ok(())
    }

    /// Undoes [`publish`](Self::publish).
    ///
    /// # Errors
    /// `Service` if the port is not published as `service`.
    #[doc(alias = "MPI_Unpublish_name")]
    pub fn unpublish(&mut self, service: &str) -> Result<()> {
        ensure!(self.names.remove(service).is_some(), Service, "this port is not published as {service:?}");
        Ok(())
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.names.clear();
        self.counter.close();
    }
}

impl Comm {
    /// Waits for a group to [`connect`](Self::connect) to the root's port, and joins it to this one. Collective.
    ///
    /// # Errors
    /// On all ranks, `Port` if the port is closed meanwhile or the groups cannot reach each other.
    #[doc(alias = "MPI_Comm_accept")]
    pub fn accept(
        &self,
        root: Rank,
        port: Option<&Port>,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let line = port.map(|port| {
            let (name, counter) = (port.name(), Arc::clone(&port.counter));
            Line::new(move |ours| {
                line::serve(&counter, ours).map_err(|cause| match cause.kind() {
                    ErrorKind::InvalidInput => error!(Port, "the port {name} has been closed"),
                    _ => error!(Port, "cannot accept at {name}: {cause}"),
                })
            })
        });
        self.meet(Occasion::Accept, root, line.ok_or_else(|| error!(Port, "the root must give a port")))
    }

    /// Joins this group to the one that [`accept`](Self::accept)s at the port which the root names. Collective.
    ///
    /// # Errors
    /// On all ranks, `Port` if no such port is open, it is closed meanwhile or another user's, the root's `patience`
    /// runs out, this job spans nodes, or the groups cannot reach each other.
    #[doc(alias = "MPI_Comm_connect")]
    pub fn connect(
        &self,
        root: Rank,
        port: Option<PortName>,
        patience: Option<Duration>,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let line = port.map(|port| {
            Line::new(move |ours| {
                check_one_node(ErrorClass::Port)?;
                let opened =
                    Connection::to(port.0).and_then(|connection| line::call(connection, ours, patience));
                opened.map_err(|cause| refusal(port, patience, cause))
            })
        });
        self.meet(Occasion::Connect, root, line.ok_or_else(|| error!(Port, "the root must name a port")))
    }
}

fn refusal(port: PortName, patience: Option<Duration>, cause: io::Error) -> Error {
    match (cause.kind(), patience) {
        (ErrorKind::ConnectionRefused, _) => error!(Port, "no port {port} is open on this node"),
        (ErrorKind::WouldBlock, Some(time)) => error!(Port, "nobody accepted at {port} within {time:?}"),
        (ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof, _) => {
            error!(Port, "the port {port} has been closed")
        }
        _ => error!(Port, "cannot connect to {port}: {cause}"),
    }
}
