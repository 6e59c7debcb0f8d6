//! The names of services. Each is a socket at which a thread of the publisher's tells the port.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::line::{SILENCE, hear, say};
use super::{PortName, errand};
use crate::error::Result;
use crate::os::handover::{Connection, Counter};
use crate::{ensure, error};

/// A socket's name has 107 bytes, and also says what it is and whose.
const MAX_SERVICE: usize = 80;

/// A name, until this is dropped.
#[derive(Debug)]
pub(super) struct Publication {
    counter: Arc<Counter>,
    thread: Option<JoinHandle<()>>,
}

impl Publication {
    pub(super) fn new(service: &str, port: PortName) -> Result<Self> {
        let len = service.len();
        ensure!(len <= MAX_SERVICE, Service, "a service's name has at most {MAX_SERVICE} bytes, not {len}");
        let counter = Arc::new(Counter::for_service(service).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => error!(Service, "a port is published as {service:?} already"),
            _ => error!(Service, "cannot publish {service:?}: {cause}"),
        })?);
        let theirs = Arc::clone(&counter);
        let answer = move || {
            loop {
                match theirs.accept() {
                    // The asker may have gone.
                    Ok(mut asker) => drop(say(asker.stream(), port.to_string().as_bytes())),
                    Err(cause) if cause.kind() == ErrorKind::InvalidInput => return,
                    // The process is short of descriptors or memory.
                    Err(_) => thread::sleep(Duration::from_millis(10)),
                }
            }
        };
        Ok(Self { counter, thread: Some(errand::start("rmpi-name", answer)?) })
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        self.counter.close();
        // The name is free only when the thread has let go of the socket.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl PortName {
    /// The port that a process of this user on this node has [published](super::Port::publish) as `service`.
    ///
    /// # Errors
    /// `Name` if there is none.
    #[doc(alias = "MPI_Lookup_name")]
    pub fn lookup(service: &str) -> Result<Self> {
        let ask = || -> io::Result<_> {
            let mut connection = Connection::to_service(service)?;
            connection.set_patience(Some(SILENCE))?;
            hear(connection.stream())
        };
        let text = ask().map_err(|cause| match cause.kind() {
            ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset | ErrorKind::InvalidInput => {
                error!(Name, "no port is published as {service:?}")
            }
            _ => error!(Name, "cannot look up {service:?}: {cause}"),
        })?;
        String::from_utf8_lossy(&text).parse()
    }
}
