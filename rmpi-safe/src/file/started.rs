//! Reads and writes that go on in the background.

use rmpi_core::io::Ended;
use rmpi_core::io::Manner::{self, Collective, Independent};
use rmpi_core::io::Position::{self, At, Own, Shared};
use rmpi_core::message::Pending;

use super::buffer::{Reading, Writing};
use super::{File, Sink, Source};
use crate::datatype::Plain;
use crate::error::{AtCaller, Result};
use crate::request::{OnDrop, OwnedRequest};

/// Each of these moves its pointer at the call, and leaves the rest to a thread of the file's, which needs no help
/// from the program. The request gives the buffer back, or the error of the blocking form. If it is dropped, the
/// access is still finished, and the next `sync` or `close` reports the failure of a write.
///
/// They are also MPI's split collectives: the call is the `_begin`, and the request's `wait` the `_end`. Any number
/// may be under way.
impl<T: Plain> File<T> {
    /// Starts [`read_at`](Self::read_at).
    #[track_caller]
    #[doc(alias = "MPI_File_iread_at")]
    pub fn start_read_at<B>(&self, offset: u64, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(At(offset), Independent, sink)
    }

    /// Starts [`write_at`](Self::write_at).
    #[track_caller]
    #[doc(alias = "MPI_File_iwrite_at")]
    pub fn start_write_at<B>(&self, offset: u64, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(At(offset), Independent, source)
    }

    /// Starts [`read_at_all`](Self::read_at_all).
    #[track_caller]
    #[doc(alias("MPI_File_iread_at_all", "MPI_File_read_at_all_begin", "MPI_File_read_at_all_end"))]
    pub fn start_read_at_all<B>(&self, offset: u64, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(At(offset), Collective, sink)
    }

    /// Starts [`write_at_all`](Self::write_at_all).
    #[track_caller]
    #[doc(alias("MPI_File_iwrite_at_all", "MPI_File_write_at_all_begin", "MPI_File_write_at_all_end"))]
    pub fn start_write_at_all<B>(&self, offset: u64, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(At(offset), Collective, source)
    }

    /// Starts [`read`](Self::read).
    #[track_caller]
    #[doc(alias = "MPI_File_iread")]
    pub fn start_read<B>(&self, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(Own, Independent, sink)
    }

    /// Starts [`write`](Self::write).
    #[track_caller]
    #[doc(alias = "MPI_File_iwrite")]
    pub fn start_write<B>(&self, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(Own, Independent, source)
    }

    /// Starts [`read_all`](Self::read_all).
    #[track_caller]
    #[doc(alias("MPI_File_iread_all", "MPI_File_read_all_begin", "MPI_File_read_all_end"))]
    pub fn start_read_all<B>(&self, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(Own, Collective, sink)
    }

    /// Starts [`write_all`](Self::write_all).
    #[track_caller]
    #[doc(alias("MPI_File_iwrite_all", "MPI_File_write_all_begin", "MPI_File_write_all_end"))]
    pub fn start_write_all<B>(&self, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(Own, Collective, source)
    }

    /// Starts [`read_shared`](Self::read_shared).
    #[track_caller]
    #[doc(alias = "MPI_File_iread_shared")]
    pub fn start_read_shared<B>(&self, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(Shared, Independent, sink)
    }

    /// Starts [`write_shared`](Self::write_shared).
    #[track_caller]
    #[doc(alias = "MPI_File_iwrite_shared")]
    pub fn start_write_shared<B>(&self, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(Shared, Independent, source)
    }

    /// Starts [`read_ordered`](Self::read_ordered), once all ranks have called it and so have their places.
    #[track_caller]
    #[doc(alias("MPI_File_read_ordered_begin", "MPI_File_read_ordered_end"))]
    pub fn begin_read_ordered<B>(&self, sink: B) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        self.read_later(Shared, Collective, sink)
    }

    /// Starts [`write_ordered`](Self::write_ordered), once all ranks have called it and so have their places.
    #[track_caller]
    #[doc(alias("MPI_File_write_ordered_begin", "MPI_File_write_ordered_end"))]
    pub fn begin_write_ordered<B>(&self, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        self.write_later(Shared, Collective, source)
    }

    #[track_caller]
    fn read_later<B>(
        &self,
        position: Position,
        manner: Manner,
        mut sink: B,
    ) -> Result<OwnedRequest<B::Filled<B>>>
    where
        B: Sink<T> + Send + 'static,
    {
        let access = Reading::new(&self.core, position, manner, &mut sink).0.take_shared_pointer();
        self.request(Reading(access).start(sink), B::filled)
    }

    #[track_caller]
    fn write_later<B>(&self, position: Position, manner: Manner, source: B) -> Result<OwnedRequest<B>>
    where
        B: Source<T> + Send + 'static,
    {
        let access = Writing::new(&self.core, position, manner, &source).0.take_shared_pointer();
        self.request(Writing(access).start(source), |source, ()| source)
    }

    #[track_caller]
    fn request<B: Send + 'static, V: Send + 'static, R>(
        &self,
        pending: Pending<Ended<B, V>>,
        combine: fn(B, V) -> R,
    ) -> Result<OwnedRequest<R>> {
        let (request, ended) = pending.into_parts();
        let conclude = move |(), outcome: Result<_>| {
            let (buffer, outcome) = outcome.map(|_| ended().take())?;
            Ok(combine(buffer, outcome?))
        };
        OwnedRequest::start(&self.core, (), OnDrop::Finish, |()| Ok(request), conclude).at_caller()
    }
}
