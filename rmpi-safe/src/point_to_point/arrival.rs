//! Receiving values that do not exist yet.
//!
//! Invariant **Whole**: memory becomes a `T` only after a message has covered all of `T`'s datatype, and the
//! bytes that this leaves out are zero. `Equivalence` promises that the value is then valid.
#![expect(unsafe_code)]

use std::mem::MaybeUninit;

use rmpi_core::comm::Comm;
use rmpi_core::message::{self, Context};
use rmpi_core::{ensure, error, ids};

use super::status::Status;
use crate::datatype::{ElementsMut, Equivalence, reserve_to_receive};
use crate::error::{self as errors, On, OrPanic, Origin, Source};
use crate::request::Stationary;

/// Room for one value.
pub(super) struct Slot<T>(MaybeUninit<T>);

impl<T: Equivalence> Slot<T> {
    #[inline]
    pub(super) fn new() -> Self {
        Self(MaybeUninit::zeroed())
    }

    #[inline]
    pub(super) fn buffer(&mut self) -> ElementsMut<'_> {
        // SAFETY: the datatype names bytes of one `T`, and they are zeroed and borrowed exclusively.
        unsafe { ElementsMut::from_raw(self.0.as_mut_ptr().cast(), 1, T::equivalent_layout()) }
    }

    /// The value, if it came whole.
    ///
    /// # Safety
    /// `status` is that of a receive into [`buffer`](Self::buffer).
    #[inline]
    pub(super) unsafe fn filled(self, status: message::Status) -> errors::Result<(T, Status)> {
        let (layout, message::Status { source, tag, len, cancelled }) = (T::equivalent_layout(), status);
        ensure!(!cancelled, Request, "the receive was cancelled, so it has no value");
        ensure!(
            source != ids::Rank::NULL,
            Rank,
            "a receive from PROC_NULL has no value: receive into a buffer"
        );
        ensure!(
            len == layout.size(),
            Count,
            "a message of {len} bytes from rank {source} with tag {tag} is too short for one {layout}"
        );
        // SAFETY: Whole.
        Ok((unsafe { self.0.assume_init() }, Status(status)))
    }
}

/// Receives one value.
#[inline]
#[track_caller]
pub(super) fn value<T: Equivalence>(
    context: &Context,
    source: ids::Rank,
    tag: ids::Tag,
) -> errors::Result<(T, Status)> {
    let mut slot = Slot::new();
    let status = context.receive(source, tag, slot.buffer())?;
    // SAFETY: it is that receive's status.
    unsafe { slot.filled(status) }
}

/// Receives a matched message as one value.
#[track_caller]
pub(super) fn matched_value<T: Equivalence>(message: message::Message) -> errors::Result<(T, Status)> {
    let mut slot = Slot::new();
    let status = message.receive(slot.buffer())?;
    // SAFETY: it is that receive's status.
    unsafe { slot.filled(status) }
}

/// Receives a message as however many values it has.
#[inline]
#[track_caller]
pub(super) fn vector<T: Equivalence>(
    context: &Context,
    source: ids::Rank,
    tag: ids::Tag,
) -> errors::Result<(Vec<T>, Status)> {
    let (mut values, mut count) = (Vec::new(), 0);
    // SAFETY: only the last buffer is used, and a receive that succeeds has written all of it (Whole).
    unsafe {
        let status = context.receive_placed(source, tag, |status| {
            room_for(status, &mut values).inspect(|room| count = room.count())
        })?;
        values.set_len(count);
        Ok((values, Status(status)))
    }
}

/// Receives a matched message as however many values it has.
#[track_caller]
pub(super) fn matched_vector<T: Equivalence>(message: message::Message) -> errors::Result<(Vec<T>, Status)> {
    let mut values = Vec::new();
    // SAFETY: the buffer is used here alone, and a receive that succeeds has written all of it (Whole).
    unsafe {
        let room = room_for(message.status(), &mut values)?;
        let count = room.count();
        let status = message.receive(room)?;
        values.set_len(count);
        Ok((values, Status(status)))
    }
}

/// Room for the values of a message, in the spare capacity of an empty vector.
///
/// # Safety
/// The buffer is only written, and not after the vector has been touched again.
#[inline]
pub(super) unsafe fn room_for<'a, T: Equivalence>(
    status: message::Status,
    values: &mut Vec<T>,
) -> errors::Result<ElementsMut<'a>> {
    let (layout, message::Status { source, tag, len, .. }) = (T::equivalent_layout(), status);
    let count = layout.count_in(len).ok_or_else(|| {
        error!(
            Count,
            "a message of {len} bytes from rank {source} with tag {tag} is no whole number of {layout}"
        )
    })?;
    reserve_to_receive(values, count)?;
    // SAFETY: there is room for `count` values, and the caller vouches for the buffer's use.
    Ok(unsafe { ElementsMut::from_raw(values.as_mut_ptr().cast(), count, layout) })
}

/// A receive of one value that has started. Dropping it cancels the receive.
#[must_use = "dropping it cancels the receive"]
pub struct ReceiveFuture<T> {
    /// Declared first, so that the receive ends before its slot does.
    request: message::Request,
    slot: Stationary<Slot<T>>,
    origin: Origin,
}

impl<T: Equivalence> ReceiveFuture<T> {
    pub(super) fn start(comm: &Comm, source: ids::Rank, tag: ids::Tag) -> errors::Result<Self> {
        let mut slot = Stationary::new(Box::new(Slot::new()));
        // SAFETY: the slot is not touched until the request has been completed or dropped.
        let request = unsafe { comm.start_receive(source, tag, slot.get_mut().buffer()) }.on(comm)?;
        Ok(Self { request, slot, origin: comm.origin() })
    }

    /// Waits for the value.
    ///
    /// # Panics
    /// If the message is not exactly one `T`.
    #[track_caller]
    pub fn get(mut self) -> (T, Status) {
        let status = self.request.wait().on(&self.origin).or_panic();
        // SAFETY: it is that receive's status.
        unsafe { self.slot.into_box().filled(status) }.on(&self.origin).or_panic()
    }

    /// What [`get`](Self::get) gives if the value has come, or else the future.
    #[track_caller]
    pub fn r#try(self) -> Result<(T, Status), Self> {
        if self.request.is_complete_after_pass() { Ok(self.get()) } else { Err(self) }
    }
}
