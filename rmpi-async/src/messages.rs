//! Sends and receives that are awaited.

use std::convert::identity;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use rmpi_core::error::Site;
use rmpi_core::ids;
use rmpi_core::message::{self, Landing, Reception};
use rmpi_safe::Tag;
use rmpi_safe::datatype::lower;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::internal::{Given, Value, Values};
use rmpi_safe::prelude::*;

use crate::{AsyncComm, Completion};

/// A partner is a rank, or an `Option` of one in which `None` is no rank. A receive may ask for [`ANY_SOURCE`] and
/// [`ANY_TAG`].
///
/// ```
/// use std::time::Duration;
///
/// use rmpi_async::prelude::*;
/// use tokio::time::timeout;
///
/// #[rmpi_async::main(ranks = 2)]
/// async fn main(world: AsyncComm) -> Result<()> {
///     if world.rank() == 0 {
///         return world.send(1, 7, vec![1.0, 2.0]).await.map(drop);
///     }
///     let (values, _) = loop {
///         match timeout(Duration::from_millis(1), world.receive_vec::<f64>(0, 7)).await {
///             Ok(message) => break message?,
///             Err(_) => println!("still waiting"),
///         }
///     };
///     assert_eq!(values, [1.0, 2.0]);
///     Ok(())
/// }
/// ```
impl AsyncComm {
    /// Sends `data`, and gives it back when it is free again. The message still goes if the future is dropped.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Isend")]
    pub fn send<B>(&self, destination: impl Into<Option<Rank>>, tag: Tag, data: B) -> Completion<B>
    where
        B: Buffer + Send + 'static,
    {
        let (destination, core) = (destination.into(), self.blocking().as_core());
        if destination.is_some_and(|rank| core.try_send(ids::Rank(rank), ids::Tag(tag), &lower(&data))) {
            return Completion::ready(Ok(data));
        }
        self.send_in_mode(SendMode::Standard, destination, tag, data)
    }

    /// [`send`](Self::send) in any mode. A receive that is later dropped may complete a synchronous send.
    #[inline]
    #[track_caller]
    #[doc(alias("MPI_Ibsend", "MPI_Issend", "MPI_Irsend"))]
    pub fn send_in_mode<B: Buffer + Send + 'static>(
        &self,
        mode: SendMode,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: B,
    ) -> Completion<B> {
        Completion::from(self.blocking().start_send_in_mode(mode, destination, tag, data))
    }

    /// Receives a message that is exactly one value. Dropping the future leaves the message for another receive.
    #[inline]
    #[track_caller]
    pub fn receive<T: Equivalence + Send + 'static>(
        &self,
        source: Rank,
        tag: Tag,
    ) -> Completion<(T, Status)> {
        Completion::of(self.site(), || self.reception(source, tag, Value::default()), identity)
    }

    /// Receives a message as however many values it has. Dropping the future leaves the message for another receive.
    ///
    /// A long message whose data had begun to move is copied back then, and its next receive copies it in one poll.
    #[inline]
    #[track_caller]
    pub fn receive_vec<T: Equivalence + Send + 'static>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
    ) -> Completion<(Vec<T>, Status)> {
        Completion::of(self.site(), || self.reception(source, tag, Values::default()), identity)
    }

    /// Receives a message into `buffer`, which may be longer, and gives that back. Dropping the future drops the
    /// buffer, and leaves the message for another receive.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Irecv")]
    pub fn receive_into<B: BufferMut + Send + 'static>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        buffer: B,
    ) -> Completion<(B, Status)> {
        Completion::of(self.site(), || self.reception(source, tag, Given(buffer)), identity)
    }

    /// Waits for a message, and leaves it to be received. Another task may then be the one that receives it. Dropping
    /// the future changes nothing.
    #[track_caller]
    pub fn probe(&self, source: impl Into<Option<Rank>>, tag: Tag) -> Completion<Status> {
        let source = ids::Rank::or_null(source);
        let probing = message::Context::probing(self.blocking().as_core().clone(), source, ids::Tag(tag));
        Completion::stopping(self.site(), probing.map(Status::from_raw))
    }

    /// The messages that match, each as [`receive_vec`](Self::receive_vec) gives it.
    ///
    /// ```
    /// use futures_util::StreamExt;
    /// use rmpi_async::prelude::*;
    ///
    /// #[rmpi_async::main(ranks = 3)]
    /// async fn main(world: AsyncComm) -> Result<()> {
    ///     world.send(0, 5, vec![world.rank(); 2]).await?;
    ///     if world.rank() == 0 {
    ///         let mut reports = world.incoming::<Rank>(ANY_SOURCE, 5).take(3);
    ///         while let Some((values, status)) = reports.next().await.transpose()? {
    ///             assert_eq!(values, [status.source_rank(); 2]);
    ///         }
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn incoming<T: Equivalence + Send + 'static>(&self, source: Rank, tag: Tag) -> Incoming<T> {
        Incoming { comm: Some(self.clone()), source, tag, next: None, site: self.site() }
    }

    #[inline(always)]
    fn reception<L: Landing>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        landing: L,
    ) -> Result<Reception<L>> {
        let source = ids::Rank::or_null(source);
        self.blocking().as_core().start_reception(source, ids::Tag(tag), landing)
    }
}

#[cfg(feature = "serde")]
impl AsyncComm {
    /// Sends any value that serde can write, like [`SerializedMessages::send_serialized`]. The message still goes if
    /// the future is dropped.
    #[track_caller]
    pub fn send_serialized<T: serde::Serialize + ?Sized>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        value: &T,
    ) -> Completion<()> {
        Completion::of(
            self.site(),
            || self.blocking().start_send_serialized(destination, tag, value),
            |sent| sent.map(drop),
        )
    }

    /// Receives one such value. Dropping the future leaves the message for another receive.
    #[track_caller]
    pub fn receive_serialized<T: serde::de::DeserializeOwned>(
        &self,
        source: Rank,
        tag: Tag,
    ) -> Completion<(T, Status)> {
        let site = self.site();
        let decode = move |message: Result<_>| {
            site.raise(rmpi_safe::point_to_point::internal::decode_message(message?))
        };
        Completion::of(site, || self.reception(source, tag, Values::default()), decode)
    }
}

/// A stream of the messages from one source with one tag, either of which may be a wildcard.
///
/// A message that is not a whole number of `T` is an item with its error. Any other error, such as that the source has
/// finalized, is the last item.
///
/// # Cancel safety
/// No message is lost if the wait for an item is interrupted, or the stream dropped. Once it has been polled, the
/// stream keeps the next message from other receives until then.
#[must_use = "a stream receives nothing unless it is polled"]
pub struct Incoming<T> {
    /// Absent after the last item.
    comm: Option<AsyncComm>,
    source: Rank,
    tag: Tag,
    next: Option<Completion<(Vec<T>, Status)>>,
    site: Site,
}

impl<T: Equivalence + Send + 'static> Stream for Incoming<T> {
    type Item = Result<(Vec<T>, Status)>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { comm, source, tag, next, site } = self.get_mut();
        let Some(open) = comm else { return Poll::Ready(None) };
        let receive = || Completion::of(*site, || open.reception(*source, *tag, Values::default()), identity);
        let item = ready!(Pin::new(next.get_or_insert_with(receive)).poll(context));
        *next = None;
        if item.as_ref().is_err_and(|error| !matches!(error.class(), ErrorClass::Type | ErrorClass::Count)) {
            *comm = None;
        }
        Poll::Ready(Some(item))
    }
}

impl<T: Equivalence + Send + 'static> FusedStream for Incoming<T> {
    fn is_terminated(&self) -> bool {
        self.comm.is_none()
    }
}

impl<T> fmt::Debug for Incoming<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("source", &self.source)
            .field("tag", &self.tag)
            .finish_non_exhaustive()
    }
}
