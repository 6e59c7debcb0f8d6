//! rsmpi's request, which borrows its buffers.
//!
//! Invariant **Enclosed**: as in `scope`. Invariant **Loan**: a loan's pointer is valid for `'a`, and no
//! reference is made from it until the operation is complete.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::{fmt, thread};

use rmpi_core::message;

use super::scope::{Scope, StaticScope};
use crate::error::{self, On, OrPanic, Origin};
use crate::ffi::MPI_Request;
use crate::point_to_point::Status;
use crate::raw::AsRaw;

/// The object that an operation is on, and the outcome of starting it.
pub(crate) type Started = (Origin, error::Result<message::Request>);

/// An operation and the buffer that it has borrowed. Dropping it ends the operation's use of that.
pub(super) struct Loan<'a, D: ?Sized> {
    request: message::Request,
    data: NonNull<D>,
    subject: Origin,
    lends: PhantomData<&'a D>,
}

// SAFETY: it stands for a `&D` (Loan).
unsafe impl<D: Sync + ?Sized> Send for Loan<'_, D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Sync + ?Sized> Sync for Loan<'_, D> {}

impl<'a, D: ?Sized> Loan<'a, D> {
    #[inline]
    pub(super) fn request(&self) -> &message::Request {
        &self.request
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(super) fn wait(mut self) -> error::Result<(Status, &'a D)> {
        let status = self.request.wait().on(&self.subject)?;
        // SAFETY: the operation is complete (Loan).
        Ok((Status(status), unsafe { self.data.as_ref() }))
    }
}

/// An operation that has started, and borrows its buffers for `'a` within the scope `S`.
///
/// # Panics
/// Waiting or testing panics if the operation has failed. Dropping panics too, unless the thread is panicking
/// already. It does not wait: a send goes on from a copy, and anything else stops.
#[must_use = "a request must be completed"]
#[doc(alias = "MPI_Request")]
pub struct Request<'a, D: ?Sized, S: Scope<'a> = StaticScope> {
    loan: Loan<'a, D>,
    scope: S,
    /// Named by the panics of destructors, which have no caller's line of their own.
    origin: &'static Location<'static>,
    invariant: PhantomData<Cell<&'a ()>>,
}

impl<'a, D: ?Sized, S: Scope<'a>> Request<'a, D, S> {
    /// Runs `start`, which starts an operation that reads `data`, and panics if it fails.
    ///
    /// That operation may use anything that is borrowed for `'a`: the result is completed or dropped in time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn reading(scope: S, data: &'a D, start: impl FnOnce(&D) -> Started) -> Self {
        let (subject, request) = start(data);
        let request = request.on(&subject).or_panic();
        Self::enclose(Loan { request, data: data.into(), subject, lends: PhantomData }, scope)
    }

    /// Like [`reading`](Self::reading), for an operation that writes `data`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn writing(scope: S, data: &'a mut D, start: impl FnOnce(&mut D) -> Started) -> Self {
        let mut data = NonNull::from(data);
        // SAFETY: this is the exclusive borrow again, derived from the pointer so that the pointer outlives it.
        let (subject, request) = start(unsafe { data.as_mut() });
        let request = request.on(&subject).or_panic();
        Self::enclose(Loan { request, data, subject, lends: PhantomData }, scope)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn enclose(loan: Loan<'a, D>, scope: S) -> Self {
        scope.register();
        Self { loan, scope, origin: Location::caller(), invariant: PhantomData }
    }

    /// # Safety
    /// The loan is completed or dropped within `'a`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn into_parts(self) -> (Loan<'a, D>, S) {
        let this = ManuallyDrop::new(self);
        // SAFETY: each field is read once, and the caller takes over from the scope (Enclosed).
        unsafe {
            let parts = (ptr::read(&this.loan), ptr::read(&this.scope));
            parts.1.unregister();
            parts
        }
    }

    /// # Safety
    /// The loan is completed or dropped within `'a`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn into_loan(self) -> Loan<'a, D> {
        // SAFETY: the caller's promise.
        unsafe { self.into_parts() }.0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn finish(self) -> error::Result<(Status, &'a D)> {
        // SAFETY: it is completed or dropped here.
        unsafe { self.into_loan() }.wait()
    }

    /// Completes the request for a destructor. While unwinding it must not wait, as the peer may be waiting too.
    pub(super) fn settle(self) {
        let origin = self.origin;
        if !thread::panicking()
            && let Err(error) = message::on_behalf_of(origin, || self.finish())
        {
            panic!("the request started at {origin} failed: {}", error.at(origin));
        }
    }

    /// Puts together what [`into_raw`](Self::into_raw) took apart.
    ///
    /// # Safety
    /// `request` came from `into_raw` and is used just this once. Its buffers stay borrowed for `'a`.
    #[track_caller]
    pub unsafe fn from_raw(request: MPI_Request, data: &'a D, scope: S) -> Self {
        // SAFETY: `into_raw` forgot the request.
        let request = unsafe { message::Request::from_raw(request.0) };
        Self::enclose(Loan { request, data: data.into(), subject: Origin::NONE, lends: PhantomData }, scope)
    }

    /// Takes the request out of its scope and apart.
    ///
    /// # Safety
    /// The handle goes back to [`from_raw`](Self::from_raw) within `'a`. The operation is complete, or does not
    /// write the data: otherwise no reference to that may exist.
    pub unsafe fn into_raw(self) -> (MPI_Request, &'a D, S) {
        let handle = self.as_raw();
        // SAFETY: the caller's promise.
        let (Loan { request, data, .. }, scope) = unsafe { self.into_parts() };
        mem::forget(request);
        // SAFETY: the caller's promise.
        (handle, unsafe { data.as_ref() }, scope)
    }

    /// Waits for the operation.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    #[doc(alias = "MPI_Wait")]
    pub fn wait(self) -> Status {
        self.finish().or_panic().0
    }

    /// Waits for the operation, and returns its buffer.
    #[inline]
    #[track_caller]
    pub fn wait_for_data(self) -> &'a D {
        self.finish().or_panic().1
    }

    /// Waits for the operation, and returns nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn wait_without_status(self) {
        self.wait();
    }

    /// The status if the operation is complete, or else the request.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Test")]
    pub fn test(self) -> Result<Status, Self> {
        self.test_with_data().map(|(status, _)| status)
    }

    /// Like [`test`](Self::test), with the buffer.
    #[inline]
    #[track_caller]
    pub fn test_with_data(self) -> Result<(Status, &'a D), Self> {
        if self.loan.request.is_complete_after_pass() { Ok(self.finish().or_panic()) } else { Err(self) }
    }

    /// Asks that a send or receive not take place. Complete it all the same, and see [`Status::is_cancelled`].
    #[doc(alias = "MPI_Cancel")]
    pub fn cancel(&self) {
        self.loan.request.cancel();
    }

    /// Moves the request to a scope that ends no later.
    pub fn shrink_scope_to<'b, S2>(self, scope: S2) -> Request<'b, D, S2>
    where
        'a: 'b,
        S2: Scope<'b>,
    {
        let origin = self.origin;
        // SAFETY: the new scope encloses it within `'b`.
        let mut request = Request::enclose(unsafe { self.into_loan() }, scope);
        request.origin = origin;
        request
    }
}

impl<'a, D: ?Sized, S: Scope<'a>> Drop for Request<'a, D, S> {
    #[cold]
    fn drop(&mut self) {
        drop(mem::take(&mut self.loan.request));
        // SAFETY: dropping the core's request has ended the use of the buffers.
        unsafe { self.scope.unregister() };
        let origin = self.origin;
        assert!(thread::panicking(), "the request started at {origin} was dropped without being completed");
    }
}

/// It does not show the data, which the operation may be writing.
impl<'a, D: ?Sized, S: Scope<'a>> fmt::Debug for Request<'a, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("started_at", &format_args!("{}", self.origin))
            .finish_non_exhaustive()
    }
}

// SAFETY: the number is the operation's until the request is consumed.
unsafe impl<'a, D: ?Sized, S: Scope<'a>> AsRaw for Request<'a, D, S> {
    type Raw = MPI_Request;

    fn as_raw(&self) -> MPI_Request {
        MPI_Request(self.loan.request.as_raw())
    }
}

/// Waits for one of the requests, removes it, and returns its index and status. `None` if there are none.
///
/// Each call takes time in proportion to the vector's length. A [`RequestCollection`](super::RequestCollection)
/// takes constant time.
#[track_caller]
#[doc(alias = "MPI_Waitany")]
pub fn wait_any<'a, D: ?Sized, S: Scope<'a>>(
    requests: &mut Vec<Request<'a, D, S>>,
) -> Option<(usize, Status)> {
    let index =
        message::Request::wait_any(|| requests.iter().map(|request| request.loan.request()).enumerate())?;
    Some((index, requests.remove(index).wait()))
}
