//! rsmpi's collectives in which all ranks have the same role.

use rmpi_core::collective::Collective;

use super::lowering::{all_gather, all_to_all, each, each_mut, even, even_mut, reduce_scatter, reduction};
use super::narrowing::run_reduction;
use super::{run, start};
use crate::datatype::{Buffer, BufferMut, PartitionedBuffer, PartitionedBufferMut, lower, lower_mut};
use crate::operation::Operation;
use crate::request::{Request, Scope, StaticScope};
use crate::topology::Communicator;

/// Collectives without a root. Every rank of the communicator must make the same calls in the same order.
///
/// # Panics
/// Each call panics where [`Collectives::collective`](super::Collectives::collective) gives an error.
pub trait CommunicatorCollectives: Communicator {
    /// Returns once every rank has called it.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Barrier")]
    fn barrier(&self) {
        run(self.as_core(), || Ok(Collective::Barrier));
    }

    /// Fills `recvbuf` with every rank's `sendbuf`, in the order of the ranks.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Allgather")]
    fn all_gather_into<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
    {
        run(self.as_core(), || Ok(all_gather(sendbuf, even_mut(self.as_core(), recvbuf))));
    }

    /// Fills part `i` of `recvbuf` with rank `i`'s `sendbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Allgatherv")]
    fn all_gather_varcount_into<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: PartitionedBufferMut + ?Sized,
    {
        run(self.as_core(), || Ok(all_gather(sendbuf, each_mut(recvbuf)?)));
    }

    /// Divides both buffers equally among the ranks. Part `j` of rank `i`'s `sendbuf` becomes part `i` of
    /// rank `j`'s `recvbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Alltoall")]
    fn all_to_all_into<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
    {
        run(self.as_core(), || {
            Ok(all_to_all(even(self.as_core(), sendbuf), even_mut(self.as_core(), recvbuf)))
        });
    }

    /// Like [`all_to_all_into`](Self::all_to_all_into), with parts of any length.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Alltoallv")]
    fn all_to_all_varcount_into<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: PartitionedBuffer + ?Sized,
        R: PartitionedBufferMut + ?Sized,
    {
        run(self.as_core(), || Ok(all_to_all(each(sendbuf)?, each_mut(recvbuf)?)));
    }

    /// Combines every rank's `sendbuf`, element by element, into every rank's `recvbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Allreduce")]
    fn all_reduce_into<S, R, O>(&self, sendbuf: &S, recvbuf: &mut R, op: O)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
        O: Operation,
    {
        run_reduction(self.as_core(), lower(sendbuf), recvbuf, |send, receive| {
            reduction(send, receive, &op).map(Collective::AllReduce)
        });
    }

    /// Combines every rank's `sendbuf` and divides the result equally among the ranks.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Reduce_scatter_block")]
    fn reduce_scatter_block_into<S, R, O>(&self, sendbuf: &S, recvbuf: &mut R, op: O)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
        O: Operation,
    {
        run_reduction(self.as_core(), lower(sendbuf), recvbuf, |send, receive| {
            reduction(send, receive, &op).map(reduce_scatter)
        });
    }

    /// Combines the `sendbuf` of this rank and all lower ones into `recvbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Scan")]
    fn scan_into<S, R, O>(&self, sendbuf: &S, recvbuf: &mut R, op: O)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
        O: Operation,
    {
        run_reduction(self.as_core(), lower(sendbuf), recvbuf, |send, receive| {
            reduction(send, receive, &op).map(Collective::Scan)
        });
    }

    /// Combines the `sendbuf` of all lower ranks into `recvbuf`, which stays as it is on rank 0.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Exscan")]
    fn exclusive_scan_into<S, R, O>(&self, sendbuf: &S, recvbuf: &mut R, op: O)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
        O: Operation,
    {
        run_reduction(self.as_core(), lower(sendbuf), recvbuf, |send, receive| {
            reduction(send, receive, &op).map(Collective::ExclusiveScan)
        });
    }

    /// Starts a [`barrier`](Self::barrier).
    #[track_caller]
    #[doc(alias = "MPI_Ibarrier")]
    fn immediate_barrier(&self) -> Request<'static, ()> {
        // SAFETY: a barrier borrows nothing.
        Request::reading(StaticScope, &(), |()| unsafe { start(self.as_core(), || Ok(Collective::Barrier)) })
    }

    /// Starts [`all_gather_into`](Self::all_gather_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iallgather")]
    fn immediate_all_gather_into<'a, S, R, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || Ok(all_gather(sendbuf, even_mut(self.as_core(), recvbuf))))
        })
    }

    /// Starts [`all_gather_varcount_into`](Self::all_gather_varcount_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iallgatherv")]
    fn immediate_all_gather_varcount_into<'a, S, R, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + PartitionedBufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || Ok(all_gather(sendbuf, each_mut(recvbuf)?)))
        })
    }

    /// Starts [`all_to_all_into`](Self::all_to_all_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ialltoall")]
    fn immediate_all_to_all_into<'a, S, R, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || {
                Ok(all_to_all(even(self.as_core(), sendbuf), even_mut(self.as_core(), recvbuf)))
            })
        })
    }

    /// Starts [`all_to_all_varcount_into`](Self::all_to_all_varcount_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ialltoallv")]
    fn immediate_all_to_all_varcount_into<'a, S, R, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + PartitionedBuffer + ?Sized,
        R: 'a + PartitionedBufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || Ok(all_to_all(each(sendbuf)?, each_mut(recvbuf)?)))
        })
    }

    /// Starts [`all_reduce_into`](Self::all_reduce_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iallreduce")]
    fn immediate_all_reduce_into<'a, S, R, O, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
        op: O,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        O: 'a + Operation,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || {
                reduction(lower(sendbuf), lower_mut(recvbuf), &op).map(Collective::AllReduce)
            })
        })
    }

    /// Starts [`reduce_scatter_block_into`](Self::reduce_scatter_block_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ireduce_scatter_block")]
    fn immediate_reduce_scatter_block_into<'a, S, R, O, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
        op: O,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        O: 'a + Operation,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || reduction(lower(sendbuf), lower_mut(recvbuf), &op).map(reduce_scatter))
        })
    }

    /// Starts [`scan_into`](Self::scan_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iscan")]
    fn immediate_scan_into<'a, S, R, O, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
        op: O,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        O: 'a + Operation,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || reduction(lower(sendbuf), lower_mut(recvbuf), &op).map(Collective::Scan))
        })
    }

    /// Starts [`exclusive_scan_into`](Self::exclusive_scan_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iexscan")]
    fn immediate_exclusive_scan_into<'a, S, R, O, Sc>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
        op: O,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + Buffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        O: 'a + Operation,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(self.as_core(), || {
                reduction(lower(sendbuf), lower_mut(recvbuf), &op).map(Collective::ExclusiveScan)
            })
        })
    }
}

impl<C: Communicator + ?Sized> CommunicatorCollectives for C {}
