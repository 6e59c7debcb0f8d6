//! Reaching a process of the same user that is not a child, and passing it a descriptor, over a Unix socket.
//!
//! The socket's name is abstract, so it leaves nothing behind. Anybody may connect to such a name, or take it once
//! it is free, so both ends check who the other is.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use super::machine;

/// A socket that waits for connections under a random name, or that of a service.
#[derive(Debug)]
pub(crate) struct Counter {
    listener: UnixListener,
    pub(crate) name: u64,
}

fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("rmpi-{name:016x}"))
}

/// Each user has services of their own.
fn service_address(service: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("rmpi-name-{}-{service}", rustix::process::geteuid().as_raw()))
}

fn is_own_user(stream: &UnixStream) -> io::Result<bool> {
    Ok(socket_peercred(stream)?.uid == rustix::process::geteuid())
}

impl Counter {
    pub(crate) fn open() -> io::Result<Self> {
        let name = machine::random()?;
        Ok(Self { listener: UnixListener::bind_addr(&address(name)?)?, name })
    }

    pub(crate) fn for_service(service: &str) -> io::Result<Self> {
        Ok(Self { listener: UnixListener::bind_addr(&service_address(service)?)?, name: 0 })
    }

    /// Refuses new connections, and makes [`accept`](Self::accept) fail with `InvalidInput` instead of waiting.
    pub(crate) fn close(&self) {
        rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both)
            .expect("a Unix socket can be shut down");
    }

    /// Waits for a process of this user. Others are turned away.
    pub(crate) fn accept(&self) -> io::Result<Connection> {
        loop {
            let (stream, _) = self.listener.accept()?;
            if is_own_user(&stream)? {
                return Ok(Connection(stream));
            }
        }
    }
}

/// A connection to a process of this user.
#[derive(Debug)]
pub(crate) struct Connection(UnixStream);

impl Connection {
    /// Connects to the [`Counter`] with this name.
    pub(crate) fn to(name: u64) -> io::Result<Self> {
        Self::at(&address(name)?)
    }

    pub(crate) fn to_service(service: &str) -> io::Result<Self> {
        Self::at(&service_address(service)?)
    }

    fn at(address: &SocketAddr) -> io::Result<Self> {
        let stream = UnixStream::connect_addr(address)?;
        if !is_own_user(&stream)? {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the socket belongs to another user"));
        }
        Ok(Self(stream))
    }

    pub(crate) fn stream(&mut self) -> &mut UnixStream {
        &mut self.0
    }

    /// Makes a read or write that has to wait for longer fail with `WouldBlock`.
    pub(crate) fn set_patience(&self, time: Option<Duration>) -> io::Result<()> {
        // To the kernel, zero means for ever.
        let time = time.map(|time| time.max(Duration::from_micros(1)));
        self.0.set_read_timeout(time).and(self.0.set_write_timeout(time))
    }
}

#[cfg_attr(not(any(test, feature = "system-mpi")), expect(dead_code))]
impl Connection {
    pub(crate) fn send(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        let (fds, mut space) = ([fd], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Waits for a descriptor, which closes on `exec`.
    pub(crate) fn receive(&self) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        retry_on_intr(|| recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, flags))?;
        let fd = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        fd.ok_or_else(|| io::Error::new(ErrorKind::UnexpectedEof, "no descriptor came"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_descriptor_passes_and_a_closed_connection_is_an_error() -> io::Result<()> {
        let (counter, (mut reader, writer)) = (Counter::open()?, io::pipe()?);
        let connection = Connection::to(counter.name)?;
        counter.accept()?.send(writer.as_fd())?;
        std::fs::File::from(connection.receive()?).write_all(b"!")?;
        let mut byte = [0];
        reader.read_exact(&mut byte)?;
        assert_eq!(&byte, b"!");
        assert_eq!(connection.receive().unwrap_err().kind(), ErrorKind::UnexpectedEof);
        Ok(())
    }
}
