//! What two roots say to each other over a socket.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use super::errand;
use crate::comm::Rendezvous;
use crate::error;
use crate::error::Result;
use crate::os::handover::{Connection, Counter};

/// Starts every message. Jobs lay out each other's memory, so their versions must be the same.
const GREETING: &str = concat!("rmpi ", env!("CARGO_PKG_VERSION"), "\n");

/// How long a process that has connected may hold up a server by saying nothing.
pub(super) const SILENCE: Duration = Duration::from_secs(10);

pub(super) fn say(stream: &mut impl Write, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[GREETING.as_bytes(), &(message.len() as u32).to_le_bytes(), message].concat())?;
    stream.flush()
}

pub(super) fn hear(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut greeting, mut len, mut message) = ([0; GREETING.len()], [0; 4], Vec::new());
    stream.read_exact(&mut greeting)?;
    if greeting != GREETING.as_bytes() {
        return Err(io::Error::new(ErrorKind::InvalidData, "the other side is not this version of rmpi"));
    }
    stream.read_exact(&mut len)?;
    let len = u32::from_le_bytes(len) as usize;
    if stream.take(len as u64).read_to_end(&mut message)? < len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(message)
}

/// A connection, and the first thing that came over it.
pub(super) type Opened = (Connection, Vec<u8>);

/// Waits for a client that is still there. It fails only if the counter does.
pub(super) fn serve(counter: &Counter, ours: &[u8]) -> io::Result<Opened> {
    let greet = |mut connection: Connection| {
        connection.set_patience(Some(SILENCE))?;
        let theirs = hear(connection.stream())?;
        say(connection.stream(), ours)?;
        // A client whose time has just run out says no more.
        hear(connection.stream())?;
        connection.set_patience(None)?;
        io::Result::Ok((connection, theirs))
    };
    loop {
        if let Ok(opened) = greet(counter.accept()?) {
            return Ok(opened);
        }
    }
}

/// The client's side of [`serve`].
pub(super) fn call(
    mut connection: Connection,
    ours: &[u8],
    patience: Option<Duration>,
) -> io::Result<Opened> {
    connection.set_patience(patience)?;
    say(connection.stream(), ours)?;
    let theirs = hear(connection.stream())?;
    connection.set_patience(None)?;
    say(connection.stream(), &[])?;
    Ok((connection, theirs))
}

type Opener = Box<dyn FnOnce(&[u8]) -> Result<Opened> + Send>;

/// A root's way to another job's.
pub(super) struct Line(Option<State>);

enum State {
    Ahead(Opener),
    Open(Connection),
}

impl Line {
    /// `open` finds the other root and makes the first swap.
    pub(super) fn new(open: impl FnOnce(&[u8]) -> Result<Opened> + Send + 'static) -> Self {
        Self(Some(State::Ahead(Box::new(open))))
    }
}

impl Rendezvous for Line {
    async fn swap(&mut self, ours: Vec<u8>) -> Result<Vec<u8>> {
        let state = self.0.take().expect("no swap follows one that has failed");
        let swap = move || match state {
            State::Ahead(open) => open(&ours),
            State::Open(mut connection) => {
                let theirs = say(connection.stream(), &ours).and_then(|()| hear(connection.stream()));
                Ok((connection, theirs.map_err(|cause| error!(Port, "the other job has hung up: {cause}"))?))
            }
        };
        let (connection, theirs) = errand::run(swap).await?;
        self.0 = Some(State::Open(connection));
        Ok(theirs)
    }
}
