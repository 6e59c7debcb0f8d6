//! Owned requests that are completed together.

use rmpi_core::message;

use super::owned::OwnedRequest;
use crate::error::{AtCaller, Result};

/// [`OwnedRequest`]s that report in the order of their completion, each in constant time.
///
/// A request is reported with its key, which counts from zero. The key of a reported request is used again.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| -> Result<()> {
/// let mut requests = (0..3).map(|tag| world.start_receive::<f64>(0, tag)).collect::<Result<RequestSet<_>>>()?;
/// world.send_to(0, 2, &0.5)?;
/// let (key, outcome) = requests.wait_any().unwrap();
/// assert_eq!((key, outcome?.0), (2, 0.5));
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct RequestSet<T: 'static>(message::RequestSet<OwnedRequest<T>>);

#[track_caller]
fn report<T>((key, request): (usize, OwnedRequest<T>)) -> (usize, Result<T>) {
    (key, request.wait())
}

/// A loop keeps the user's line in errors, which a closure would not.
#[track_caller]
fn report_each<T: 'static>(
    complete: impl Iterator<Item = (usize, OwnedRequest<T>)>,
) -> Vec<(usize, Result<T>)> {
    let mut reports = Vec::new();
    for member in complete {
        reports.push(report(member));
    }
    reports
}

impl<T> RequestSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self(message::RequestSet::default())
    }

    /// How many requests have not been reported.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether all have been.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a request, and returns its key.
    pub fn insert(&mut self, request: OwnedRequest<T>) -> usize {
        self.0.insert(request)
    }

    /// Takes a request back, complete or not.
    pub fn remove(&mut self, key: usize) -> Option<OwnedRequest<T>> {
        self.0.remove(key)
    }

    /// Waits for one request. `None` if the set is empty.
    #[track_caller]
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any(&mut self) -> Option<(usize, Result<T>)> {
        Some(report(self.0.wait_any()?))
    }

    /// Waits for one request, and reports all that are complete by then.
    #[track_caller]
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some(&mut self) -> Vec<(usize, Result<T>)> {
        report_each(self.0.wait_some())
    }

    /// Waits for all requests, and gives their results in the order of their keys.
    ///
    /// # Errors
    /// The first in that order. The requests after it are dropped.
    #[track_caller]
    #[doc(alias = "MPI_Waitall")]
    pub fn wait_all(&mut self) -> Result<Vec<T>> {
        let wait = || self.0.drain().map(OwnedRequest::outcome).collect::<Result<_>>();
        message::on_behalf_of(std::panic::Location::caller(), wait).at_caller()
    }

    /// One request that is complete, if there is one.
    #[track_caller]
    #[doc(alias = "MPI_Testany")]
    pub fn test_any(&mut self) -> Option<(usize, Result<T>)> {
        Some(report(self.0.test_any()?))
    }

    /// The requests that are complete.
    #[track_caller]
    #[doc(alias = "MPI_Testsome")]
    pub fn test_some(&mut self) -> Vec<(usize, Result<T>)> {
        report_each(self.0.test_some())
    }

    /// What [`wait_all`](Self::wait_all) gives, if all requests are complete.
    #[track_caller]
    #[doc(alias = "MPI_Testall")]
    pub fn test_all(&mut self) -> Option<Result<Vec<T>>> {
        if self.0.test_all() { Some(self.wait_all()) } else { None }
    }

    /// The keys of the requests that are complete, after one pass of progress. All stay in the set.
    #[doc(alias("MPI_Request_get_status_any", "MPI_Request_get_status_some"))]
    pub fn complete_keys(&self) -> Vec<usize> {
        message::Request::test_some(self.0.iter().map(|(key, request)| (key, request.as_ref())))
    }

    /// Whether all requests are complete, after one pass of progress. All stay in the set.
    #[doc(alias = "MPI_Request_get_status_all")]
    pub fn is_complete(&self) -> bool {
        message::Request::test_all(self.0.iter().map(|(_, request)| request.as_ref()))
    }
}

impl<T> Default for RequestSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<OwnedRequest<T>> for RequestSet<T> {
    fn extend<I: IntoIterator<Item = OwnedRequest<T>>>(&mut self, requests: I) {
        for request in requests {
            self.insert(request);
        }
    }
}

impl<T> FromIterator<OwnedRequest<T>> for RequestSet<T> {
    fn from_iter<I: IntoIterator<Item = OwnedRequest<T>>>(requests: I) -> Self {
        let mut set = Self::new();
        set.extend(requests);
        set
    }
}
