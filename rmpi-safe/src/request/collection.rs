//! rsmpi's collection of scoped requests.
//!
//! Invariant **Dropped**: only [`multiple_scope`] owns a collection, so each is dropped within its `'a`.
#![expect(unsafe_code)]

use std::thread;

use rmpi_core::message::{self, RequestSet};

use super::scope::{LocalScope, Scope, scope};
use super::scoped::{Loan, Request};
use crate::error::OrPanic;
use crate::point_to_point::Status;

/// Runs `f` with a [`scope`] and a collection that has room for `reserve` requests before it grows.
///
/// # Panics
/// If `f` returns with requests left in the collection.
///
/// ```
/// use rmpi_safe::traits::*;
///
/// let universe = rmpi_safe::initialize().unwrap();
/// let world = universe.world();
/// let (sent, mut received) = ([1, 2, 3], [0; 3]);
/// rmpi_safe::request::multiple_scope(6, |scope, requests| {
///     for (value, place) in sent.iter().zip(&mut received) {
///         requests.add(world.this_process().immediate_receive_into(scope, place));
///         requests.add(world.this_process().immediate_send(scope, value));
///     }
///     requests.wait_all(&mut Vec::new());
/// });
/// assert_eq!(received, sent);
/// ```
#[inline]
#[track_caller]
pub fn multiple_scope<'a, F, R, D>(reserve: usize, f: F) -> R
where
    D: 'a + ?Sized,
    F: FnOnce(&LocalScope<'a>, &mut RequestCollection<'a, D>) -> R,
{
    let mut requests = RequestCollection { members: RequestSet::with_capacity(reserve), added: 0 };
    let result = scope(|scope| f(scope, &mut requests));
    let left = requests.incomplete();
    assert!(left == 0 || thread::panicking(), "{left} of the collection's requests have not been completed");
    result
}

/// Requests that are completed together. Each is reported once, as its index, its status and its buffer.
///
/// Each report takes constant time, however many requests there are.
///
/// # Panics
/// A call that comes upon a failed operation panics.
pub struct RequestCollection<'a, D: ?Sized> {
    members: RequestSet<Member<'a, D>>,
    added: usize,
}

struct Member<'a, D: ?Sized> {
    index: usize,
    loan: Loan<'a, D>,
}

impl<D: ?Sized> AsRef<message::Request> for Member<'_, D> {
    #[inline]
    fn as_ref(&self) -> &message::Request {
        self.loan.request()
    }
}

impl<'a, D: ?Sized> Member<'a, D> {
    #[inline]
    #[track_caller]
    fn report(self) -> (usize, Status, &'a D) {
        let (status, data) = self.loan.wait().or_panic();
        (self.index, status, data)
    }
}

/// Replaces `result` with the members' reports, in the order in which they were added.
#[inline]
#[track_caller]
fn report_all<'a, D: ?Sized>(
    members: impl Iterator<Item = Member<'a, D>>,
    result: &mut Vec<(usize, Status, &'a D)>,
) {
    result.clear();
    result.reserve(members.size_hint().0);
    for member in members {
        result.push(member.report());
    }
    result.sort_unstable_by_key(|&(index, ..)| index);
}

impl<'a, D: ?Sized> RequestCollection<'a, D> {
    /// How many requests have not been reported.
    #[inline]
    pub fn incomplete(&self) -> usize {
        self.members.len()
    }

    /// Moves a request from its scope to the collection. Its index is the number of those added before it.
    #[inline]
    pub fn add<S: Scope<'a>>(&mut self, req: Request<'a, D, S>) -> usize {
        let index = self.added;
        // SAFETY: the loan goes with the collection at the latest (Dropped).
        self.members.insert(Member { index, loan: unsafe { req.into_loan() } });
        self.added += 1;
        index
    }

    /// Waits for one request. `None` if none is left.
    #[track_caller]
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any(&mut self) -> Option<(usize, Status, &'a D)> {
        Some(self.members.wait_any()?.1.report())
    }

    /// Waits for one request, and replaces `result` with all that are complete by then.
    #[track_caller]
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some(&mut self, result: &mut Vec<(usize, Status, &'a D)>) {
        report_all(self.members.wait_some().map(|(_, member)| member), result);
    }

    /// Waits for all requests, and replaces `result` with them.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Waitall")]
    pub fn wait_all(&mut self, result: &mut Vec<(usize, Status, &'a D)>) {
        report_all(self.members.drain(), result);
    }

    /// One request that is complete, if there is one.
    #[track_caller]
    #[doc(alias = "MPI_Testany")]
    pub fn test_any(&mut self) -> Option<(usize, Status, &'a D)> {
        Some(self.members.test_any()?.1.report())
    }

    /// Replaces `result` with the requests that are complete.
    #[track_caller]
    #[doc(alias = "MPI_Testsome")]
    pub fn test_some(&mut self, result: &mut Vec<(usize, Status, &'a D)>) {
        report_all(self.members.test_some().map(|(_, member)| member), result);
    }

    /// If all requests are complete, replaces `result` with them. Otherwise it clears that and returns false.
    #[track_caller]
    #[doc(alias = "MPI_Testall")]
    pub fn test_all(&mut self, result: &mut Vec<(usize, Status, &'a D)>) -> bool {
        let complete = self.members.test_all();
        result.clear();
        if complete {
            self.wait_all(result);
        }
        complete
    }
}
