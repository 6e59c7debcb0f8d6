//! rsmpi's send-receives. Each panics as its send and its receive would, or if their communicators differ.

use std::ptr;

use rmpi_core::message::Context;

use super::ANY_TAG;
use super::destination::Destination;
use super::messages::{Messages, Route};
use super::source::Source;
use super::status::Status;
use crate::Tag;
use crate::datatype::{Buffer, BufferMut, Equivalence};
use crate::error::OrPanic;
use crate::topology::Communicator;

#[inline]
#[track_caller]
fn route(destination: &impl Destination, send_tag: Tag, source: &impl Source, receive_tag: Tag) -> Route {
    let (to, from): (&Context, &Context) =
        (destination.as_communicator().as_core(), source.as_communicator().as_core());
    assert!(ptr::eq(to, from), "a send-receive's destination and source belong to different communicators");
    Route::new(destination.destination_rank(), source.source_rank()).with_tags(send_tag, receive_tag)
}

/// Sends one value and receives one, in a way that cannot deadlock.
#[inline]
#[track_caller]
pub fn send_receive_with_tags<M, D, R, S>(
    msg: &M,
    destination: &D,
    sendtag: Tag,
    source: &S,
    receivetag: Tag,
) -> (R, Status)
where
    M: Equivalence,
    D: Destination,
    R: Equivalence,
    S: Source,
{
    source.as_communicator().exchange(route(destination, sendtag, source, receivetag), msg).or_panic()
}

/// [`send_receive_with_tags`], sending with tag 0 and receiving any tag.
#[inline]
#[track_caller]
pub fn send_receive<R, M, D, S>(msg: &M, destination: &D, source: &S) -> (R, Status)
where
    M: Equivalence,
    D: Destination,
    R: Equivalence,
    S: Source,
{
    send_receive_with_tags(msg, destination, 0, source, ANY_TAG)
}

/// Sends `msg` and receives into `buf`, in a way that cannot deadlock.
#[inline]
#[track_caller]
#[doc(alias = "MPI_Sendrecv")]
pub fn send_receive_into_with_tags<M, D, B, S>(
    msg: &M,
    destination: &D,
    sendtag: Tag,
    buf: &mut B,
    source: &S,
    receivetag: Tag,
) -> Status
where
    M: Buffer + ?Sized,
    D: Destination,
    B: BufferMut + ?Sized,
    S: Source,
{
    source
        .as_communicator()
        .exchange_into(route(destination, sendtag, source, receivetag), msg, buf)
        .or_panic()
}

/// [`send_receive_into_with_tags`], sending with tag 0 and receiving any tag.
#[inline]
#[track_caller]
pub fn send_receive_into<M, D, B, S>(msg: &M, destination: &D, buf: &mut B, source: &S) -> Status
where
    M: Buffer + ?Sized,
    D: Destination,
    B: BufferMut + ?Sized,
    S: Source,
{
    send_receive_into_with_tags(msg, destination, 0, buf, source, ANY_TAG)
}

/// Sends what is in `buf` and receives into it, in a way that cannot deadlock.
#[track_caller]
#[doc(alias = "MPI_Sendrecv_replace")]
pub fn send_receive_replace_into_with_tags<B, D, S>(
    buf: &mut B,
    destination: &D,
    sendtag: Tag,
    source: &S,
    receivetag: Tag,
) -> Status
where
    B: BufferMut + ?Sized,
    D: Destination,
    S: Source,
{
    source
        .as_communicator()
        .exchange_in_place(route(destination, sendtag, source, receivetag), buf)
        .or_panic()
}

/// [`send_receive_replace_into_with_tags`], sending with tag 0 and receiving any tag.
#[track_caller]
pub fn send_receive_replace_into<B, D, S>(buf: &mut B, destination: &D, source: &S) -> Status
where
    B: BufferMut + ?Sized,
    D: Destination,
    S: Source,
{
    send_receive_replace_into_with_tags(buf, destination, 0, source, ANY_TAG)
}
