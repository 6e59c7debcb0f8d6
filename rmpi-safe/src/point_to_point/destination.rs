//! rsmpi's sends.
#![expect(unsafe_code, reason = "requests borrow, and rsmpi declares the ready mode unsafe")]

use rmpi_core::ids;
use rmpi_core::message::SendMode;

use crate::Tag;
use crate::datatype::{Buffer, lower};
use crate::error::{On, OrPanic, Source};
use crate::request::{Request, Scope};
use crate::topology::{AsCommunicator, Communicator, Process, Rank};

#[inline]
#[track_caller]
fn send<D: Destination + ?Sized, Buf: Buffer + ?Sized>(to: &D, mode: SendMode, buf: &Buf, tag: Tag) {
    let (context, rank) = (to.as_communicator().as_core(), ids::Rank(to.destination_rank()));
    context.send(rank, ids::Tag(tag), mode, lower(buf)).on(context).or_panic();
}

#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
fn start<'a, D, Sc, Buf>(to: &D, mode: SendMode, scope: Sc, buf: &'a Buf, tag: Tag) -> Request<'a, Buf, Sc>
where
    D: Destination + ?Sized,
    Sc: Scope<'a>,
    Buf: Buffer + ?Sized,
{
    let (context, rank) = (to.as_communicator().as_core(), ids::Rank(to.destination_rank()));
    // SAFETY: the buffer is borrowed for the request's `'a`.
    Request::reading(
        scope,
        buf,
        #[cfg_attr(not(debug_assertions), inline(always))]
        |buf| (context.origin(), unsafe { context.start_send(rank, ids::Tag(tag), mode, lower(buf)) }),
    )
}

/// The four calls of one mode: blocking and immediate, each with a tag and with tag 0.
macro_rules! sends {
    (
        $(#[doc = $doc:literal])+ $mode:ident, $alias:literal, $immediate_alias:literal,
        $plain:ident, $tagged:ident, $immediate:ident, $immediate_tagged:ident
        $(, $unsafe:tt because $safety:literal)?
    ) => {
        $(#[doc = $doc])+
        $(#[doc = concat!("\n# Safety\n", $safety)])?
        #[inline]
        #[track_caller]
        #[doc(alias = $alias)]
        $($unsafe)? fn $tagged<Buf: Buffer + ?Sized>(&self, buf: &Buf, tag: Tag) {
            send(self, SendMode::$mode, buf, tag);
        }

        #[doc = concat!("[`", stringify!($tagged), "`](Self::", stringify!($tagged), ") with tag 0.")]
        $(#[doc = concat!("\n# Safety\n", $safety)])?
        #[inline]
        #[track_caller]
        $($unsafe)? fn $plain<Buf: Buffer + ?Sized>(&self, buf: &Buf) {
            send(self, SendMode::$mode, buf, 0);
        }

        #[doc = concat!("Starts a [`", stringify!($tagged), "`](Self::", stringify!($tagged), ").")]
        $(#[doc = concat!("\n# Safety\n", $safety)])?
        #[cfg_attr(not(debug_assertions), inline(always))]
        #[track_caller]
        #[doc(alias = $immediate_alias)]
        $($unsafe)? fn $immediate_tagged<'a, Sc, Buf>(&self, scope: Sc, buf: &'a Buf, tag: Tag) -> Request<'a, Buf, Sc>
        where
            Buf: 'a + Buffer + ?Sized,
            Sc: Scope<'a>,
        {
            start(self, SendMode::$mode, scope, buf, tag)
        }

        #[doc = concat!("Starts a [`", stringify!($plain), "`](Self::", stringify!($plain), ").")]
        $(#[doc = concat!("\n# Safety\n", $safety)])?
        #[cfg_attr(not(debug_assertions), inline(always))]
        #[track_caller]
        $($unsafe)? fn $immediate<'a, Sc, Buf>(&self, scope: Sc, buf: &'a Buf) -> Request<'a, Buf, Sc>
        where
            Buf: 'a + Buffer + ?Sized,
            Sc: Scope<'a>,
        {
            start(self, SendMode::$mode, scope, buf, 0)
        }
    };
}

/// A process that messages can be sent to.
///
/// # Panics
/// Every call panics if the rank is out of range, the tag is negative, or MPI has been finalized.
pub trait Destination: AsCommunicator {
    /// Its rank.
    fn destination_rank(&self) -> Rank;

    sends! {
        /// Sends `buf`. It returns when the buffer is free again, which for a long message is after its receive
        /// has started.
        Standard, "MPI_Send", "MPI_Isend",
        send, send_with_tag, immediate_send, immediate_send_with_tag
    }

    sends! {
        /// Sends `buf` without waiting for the receiver. It panics if the attached buffer has no room: see
        /// [`Universe::set_buffer_size`](crate::environment::Universe::set_buffer_size).
        Buffered, "MPI_Bsend", "MPI_Ibsend",
        buffered_send, buffered_send_with_tag, immediate_buffered_send, immediate_buffered_send_with_tag
    }

    sends! {
        /// Sends `buf`, and returns when its receive has started.
        Synchronous, "MPI_Ssend", "MPI_Issend",
        synchronous_send, synchronous_send_with_tag, immediate_synchronous_send, immediate_synchronous_send_with_tag
    }

    sends! {
        /// Sends `buf` to a receive that has already started.
        Ready, "MPI_Rsend", "MPI_Irsend",
        ready_send, ready_send_with_tag, immediate_ready_send, immediate_ready_send_with_tag,
        unsafe because "MPI demands that the receive has started. In rmpi this is a standard send, and always safe."
    }
}

impl Destination for Process<'_> {
    #[inline]
    fn destination_rank(&self) -> Rank {
        self.rank()
    }
}
