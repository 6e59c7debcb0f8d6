//! Partitioned messages.
//!
//! Invariant **Divided**: the core's request is dropped before the elements, and all pointers to those come from one.
//! While it is active, a reference covers one partition: one that the core has lent, or that has arrived.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, mem};

use rmpi_core::comm::{self, Comm};
use rmpi_core::ids;

use super::Status;
use crate::datatype::{Elements, ElementsMut, Equivalence};
use crate::error::{AtCaller, On, Origin, Result, Source};
use crate::request::{OwnedRequest, Stationary};

/// A buffer that is sent many times, and whose equal *partitions* leave one by one as threads finish them.
///
/// It is *active* from [`start`](Self::start) until a wait or test has reported the outcome. In each such run every
/// partition must be marked as ready once. Dropping it never waits, and those that are ready still leave.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| -> Result<()> {
/// let mut send = world.partitioned_send(0, 7, vec![0usize; 6], 3)?;
/// let mut receive = world.partitioned_receive(0, 7, vec![0usize; 6], 2)?;
/// send.start()?;
/// receive.start()?;
/// std::thread::scope(|threads| {
///     for index in 0..3 {
///         let mut partition = send.partition(index).unwrap();
///         threads.spawn(move || {
///             partition.fill(index);
///             partition.ready().unwrap();
///         });
///     }
/// });
/// assert_eq!(receive.wait_for(1)?, [1, 2, 2]);
/// send.wait()?;
/// receive.wait()?;
/// # Ok(()) }).unwrap();
/// ```
#[must_use = "a partitioned request does nothing until it is started"]
pub struct PartitionedSend<T> {
    core: comm::PartitionedSend,
    /// A shared reference can change the elements, so `T` is invariant.
    lends: PhantomData<Cell<T>>,
    elements: Stationary<[T]>,
    origin: Origin,
}

/// A buffer that is received many times, and whose equal partitions can be read as they arrive.
///
/// It is *active* from [`start`](Self::start) until a wait or test has reported the outcome. Dropping it never waits.
#[must_use = "a partitioned request does nothing until it is started"]
pub struct PartitionedReceive<T> {
    core: comm::PartitionedReceive,
    elements: Stationary<[T]>,
    origin: Origin,
}

/// One partition of an active [`PartitionedSend`], as a mutable slice. Dropping it gives it back, not yet ready.
#[must_use = "a partition leaves only once it is marked as ready"]
pub struct Partition<'a, T> {
    send: &'a PartitionedSend<T>,
    index: usize,
    elements: NonNull<[T]>,
}

// SAFETY: it is an exclusive slice, and a reference to the send.
unsafe impl<T: Send + Sync> Send for Partition<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Partition<'_, T> {}

/// What both sides have.
macro_rules! sides {
    ($($side:ident),+) => {$(
        impl<T> $side<T> {
            /// How many partitions there are.
            pub fn partitions(&self) -> usize {
                self.core.partitions()
            }

            /// Whether it has been started and its outcome has not been taken.
            pub fn is_active(&self) -> bool {
                self.core.is_active()
            }

            /// Begins a run.
            ///
            /// # Errors
            /// `Request` if it is active.
            #[track_caller]
            pub fn start(&mut self) -> Result<()> {
                self.core.start().on(&self.origin).at_caller()
            }

            /// The whole buffer.
            ///
            /// # Errors
            /// `Request` if it is active.
            #[track_caller]
            pub fn buffer(&self) -> Result<&[T]> {
                self.core.check_inactive("read the buffer of").on(&self.origin).at_caller()?;
                Ok(self.elements.get())
            }

            /// The whole buffer, to be changed. Fails like [`buffer`](Self::buffer).
            #[track_caller]
            pub fn buffer_mut(&mut self) -> Result<&mut [T]> {
                self.core.check_inactive("change the buffer of").on(&self.origin).at_caller()?;
                Ok(self.elements.get_mut())
            }

            /// Ends it as dropping does, and gives the buffer back.
            pub fn into_buffer(self) -> Vec<T> {
                drop(self.core);
                self.elements.into_box().into()
            }

            /// Where a partition lies.
            fn place(&self, index: usize) -> NonNull<[T]> {
                let all = self.elements.as_ptr();
                let each = all.len() / self.partitions();
                assert!(index < self.partitions(), "the core has checked the index");
                // SAFETY: it is inside the elements.
                NonNull::slice_from_raw_parts(unsafe { all.cast::<T>().add(index * each) }, each)
            }
        }

        #[doc(hidden)]
        impl<T> Source for $side<T> {
            fn origin(&self) -> Origin {
                self.origin
            }
        }

        impl<T> fmt::Debug for $side<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($side))
                    .field("partitions", &self.partitions())
                    .field("active", &self.is_active())
                    .finish_non_exhaustive()
            }
        }
    )+};
}

sides!(PartitionedSend, PartitionedReceive);

// SAFETY: a shared reference lends elements to other threads mutably, like a mutex, and also shares them.
unsafe impl<T: Send + Sync> Sync for PartitionedSend<T> {}

impl<T: Equivalence> PartitionedSend<T> {
    pub(super) fn new(
        comm: &Comm,
        to: (ids::Rank, ids::Tag),
        data: Vec<T>,
        partitions: usize,
    ) -> Result<Self> {
        let elements = Stationary::new(data.into_boxed_slice());
        let all = elements.as_ptr();
        // SAFETY: the layout is that of the elements (Divided).
        let core = unsafe {
            let data = Elements::from_raw(all.as_ptr().cast(), all.len(), T::equivalent_layout());
            comm.partitioned_send(to.0, to.1, data, partitions)
        }?;
        Ok(Self { core, lends: PhantomData, elements, origin: comm.origin() })
    }
}

impl<T> PartitionedSend<T> {
    /// One partition, for this caller alone to fill. Any number of threads may each have some.
    ///
    /// # Errors
    /// `Arg` if there is none such. `Request` if somebody has it, if it is ready, or if the send is inactive.
    #[track_caller]
    pub fn partition(&self, index: usize) -> Result<Partition<'_, T>> {
        self.core.lend(index).on(&self.origin).at_caller()?;
        Ok(Partition { send: self, index, elements: self.place(index) })
    }

    /// Lets a range or a list of partitions leave as they are.
    ///
    /// # Errors
    /// Those of [`partition`](Self::partition) for any of them, and then none leaves.
    #[track_caller]
    #[doc(alias("MPI_Pready_range", "MPI_Pready_list"))]
    pub fn ready(&self, indices: impl IntoIterator<Item = usize>) -> Result<()> {
        self.core.ready(indices).on(&self.origin).at_caller()
    }

    /// Whether all partitions have been marked as ready, or the send is inactive.
    pub fn is_ready(&self) -> bool {
        self.core.is_ready()
    }

    /// Waits until all partitions have left, which long ones do after their receive has started.
    ///
    /// # Errors
    /// `Request` if a partition is not ready, and the send then stays active. `ProcAborted` if the receiver has
    /// finalized.
    #[track_caller]
    pub fn wait(&mut self) -> Result<()> {
        self.outcome().at_caller()
    }

    /// Like [`wait`](Self::wait), but leaves it to the caller to raise an error.
    #[doc(hidden)]
    #[track_caller]
    pub fn outcome(&mut self) -> Result<()> {
        self.core.wait().on(&self.origin)
    }

    /// What [`wait`](Self::wait) gives, if all partitions have left.
    #[track_caller]
    pub fn test(&mut self) -> Option<Result<()>> {
        if self.core.is_complete() { Some(self.wait()) } else { None }
    }

    /// A request that is complete once all partitions are ready and [`wait`](Self::wait) would not block.
    pub fn completion(&self) -> OwnedRequest<()> {
        OwnedRequest::watching(self.core.completion().start())
    }
}

impl<T: Equivalence> PartitionedReceive<T> {
    pub(super) fn new(
        comm: &Comm,
        from: (ids::Rank, ids::Tag),
        buffer: Vec<T>,
        partitions: usize,
    ) -> Result<Self> {
        let elements = Stationary::new(buffer.into_boxed_slice());
        let all = elements.as_ptr();
        // SAFETY: the layout is that of the elements (Divided).
        let core = unsafe {
            let buffer = ElementsMut::from_raw(all.as_ptr().cast(), all.len(), T::equivalent_layout());
            comm.partitioned_receive(from.0, from.1, buffer, partitions)
        }?;
        Ok(Self { core, elements, origin: comm.origin() })
    }
}

impl<T> PartitionedReceive<T> {
    /// One partition, if it has arrived. In an inactive receive all have. Any number of threads may ask at once.
    ///
    /// # Errors
    /// `Arg` if there is none such, and those of [`wait`](Self::wait) as soon as they are known.
    #[track_caller]
    #[doc(alias = "MPI_Parrived")]
    pub fn arrived(&self, index: usize) -> Result<Option<&[T]>> {
        let has_arrived = self.core.has_arrived(index).on(&self.origin).at_caller()?;
        // SAFETY: it has arrived, and the next start needs `&mut self` (Divided).
        Ok(has_arrived.then(|| unsafe { self.place(index).as_ref() }))
    }

    /// Waits for one partition. Fails like [`arrived`](Self::arrived).
    #[track_caller]
    pub fn wait_for(&self, index: usize) -> Result<&[T]> {
        self.outcome_for(index).at_caller()
    }

    /// Like [`wait_for`](Self::wait_for), but leaves it to the caller to raise an error.
    #[doc(hidden)]
    #[track_caller]
    pub fn outcome_for(&self, index: usize) -> Result<&[T]> {
        self.core.wait_for(index).on(&self.origin)?;
        // SAFETY: as in `arrived`.
        Ok(unsafe { self.place(index).as_ref() })
    }

    /// Waits until all partitions have arrived. An inactive receive gives an empty status at once.
    ///
    /// # Errors
    /// `Truncate`, `Count` or `Type` if the sender's buffer is longer, shorter or of another type; its partitions
    /// are consumed, and this buffer is unchanged. `ProcAborted` if the sender has finalized.
    #[track_caller]
    pub fn wait(&mut self) -> Result<Status> {
        self.outcome().at_caller()
    }

    /// Like [`wait`](Self::wait), but leaves it to the caller to raise an error.
    #[doc(hidden)]
    #[track_caller]
    pub fn outcome(&mut self) -> Result<Status> {
        self.core.wait().map(Status).on(&self.origin)
    }

    /// What [`wait`](Self::wait) gives, if that needs no waiting.
    #[track_caller]
    pub fn test(&mut self) -> Option<Result<Status>> {
        if self.core.is_complete() { Some(self.wait()) } else { None }
    }

    /// A request that is complete once [`wait_for`](Self::wait_for) would not block.
    pub fn arrival(&self, index: usize) -> OwnedRequest<()> {
        OwnedRequest::watching(self.core.completion(Some(index)).start())
    }

    /// A request that is complete once [`wait`](Self::wait) would not block.
    pub fn completion(&self) -> OwnedRequest<()> {
        OwnedRequest::watching(self.core.completion(None).start())
    }
}

impl<T> Partition<'_, T> {
    /// Its place among the partitions.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Lets it leave.
    #[track_caller]
    #[doc(alias = "MPI_Pready")]
    pub fn ready(self) -> Result<()> {
        let (send, index) = (self.send, self.index);
        mem::forget(self);
        // SAFETY: the loan was ours, and its slice is gone.
        unsafe { send.core.ready_lent(index) }.on(&send.origin).at_caller()
    }
}

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: it is lent for as long as this lives (Divided).
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for Partition<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the loan is ours.
        unsafe { self.send.core.give_back(self.index) }
    }
}

impl<T: fmt::Debug> fmt::Debug for Partition<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
