//! Finding out which of several requests are complete, without taking their outcomes.
//!
//! Each call lists its requests with a key for each, and answers with the keys of those whose
//! [`wait`](Request::wait) returns at once. It looks at every request listed; a [`RequestSet`](super::RequestSet)
//! does not. To wait for all, wait for each in turn: every wait drives all operations.

use super::engine::Engine;
use super::exchange::Exchange;
use super::operation::Work;
use super::request::Request;

impl Request {
    /// Whether [`wait`](Self::wait) would find the operation complete. It drives no progress.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.id().is_none_or(|id| {
            Engine::running()
                .inspect(|exchange| matches!(exchange.protocol.operations.work(id), Work::Done(_)))
        })
    }

    /// Like [`is_complete`](Self::is_complete), and makes one pass of progress before it says no.
    #[inline]
    pub fn is_complete_after_pass(&self) -> bool {
        self.is_complete() || Self::test_all([self])
    }

    /// Like [`wait_any`](Self::wait_any), and gives the keys of all that are complete by then.
    #[track_caller]
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some<'a, K, I>(requests: impl Fn() -> I) -> Vec<K>
    where
        I: IntoIterator<Item = (K, &'a Self)>,
    {
        let first = Self::wait_any(&requests);
        let keys = Self::test_some(requests());
        if keys.is_empty() { first.into_iter().collect() } else { keys }
    }

    /// The key of the first request that is complete after one pass of progress.
    #[doc(alias("MPI_Testany", "MPI_Request_get_status_any"))]
    pub fn test_any<'a, K>(requests: impl IntoIterator<Item = (K, &'a Self)>) -> Option<K> {
        complete_after_pass(requests).next()
    }

    /// The keys of all requests that are complete after one pass of progress.
    #[doc(alias("MPI_Testsome", "MPI_Request_get_status_some"))]
    pub fn test_some<'a, K>(requests: impl IntoIterator<Item = (K, &'a Self)>) -> Vec<K> {
        complete_after_pass(requests).collect()
    }

    /// Whether all requests are complete after one pass of progress.
    #[doc(alias("MPI_Testall", "MPI_Request_get_status_all"))]
    pub fn test_all<'a>(requests: impl IntoIterator<Item = &'a Self>) -> bool {
        Self::progress();
        requests.into_iter().all(Self::is_complete)
    }

    /// Has a send go on from a copy of its data, so that its buffer is free although it is not complete.
    pub(super) fn copy_source(&self) {
        let Some(id) = self.id() else { return };
        let attempt = |exchange: &mut Exchange| {
            let is_lent = exchange.awaits_wire(id);
            if !is_lent && let Work::Send(sending) = exchange.protocol.operations.work(id) {
                sending.let_go();
            }
            !is_lent
        };
        // Another thread may have put it on the wire since it started.
        while !Engine::running().change_quietly(attempt) {
            std::thread::yield_now();
        }
    }
}

fn complete_after_pass<'a, K>(
    requests: impl IntoIterator<Item = (K, &'a Request)>,
) -> impl Iterator<Item = K> {
    Request::progress();
    requests.into_iter().filter_map(|(key, request)| request.is_complete().then_some(key))
}

impl AsRef<Self> for Request {
    #[inline]
    fn as_ref(&self) -> &Self {
        self
    }
}
