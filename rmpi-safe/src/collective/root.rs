//! rsmpi's collectives in which one rank has a role of its own.

use std::process::Command;

use rmpi_core::collective::{Collective, Parts, PartsMut};
use rmpi_core::comm::Comm;
use rmpi_core::ids;

use super::lowering::{Rooted, each, each_mut, even, even_mut};
use super::narrowing::run_reduction;
use super::{run, start};
use crate::MpiError;
use crate::datatype::{
    Buffer, BufferMut, Elements, ElementsMut, PartitionedBuffer, PartitionedBufferMut, lower, lower_mut,
};
use crate::operation::Operation;
use crate::processes::spawn_commands;
use crate::request::{Request, Scope};
use crate::topology::{AsCommunicator, Communicator, InterCommunicator, Process, Rank};

#[inline]
fn core(process: &(impl Root + ?Sized)) -> &Comm {
    process.as_communicator().as_core()
}

#[inline]
fn root(process: &(impl Root + ?Sized)) -> Rooted<'_> {
    Rooted { comm: core(process), root: process.root_rank(), as_root: true }
}

#[inline]
fn other(process: &(impl Root + ?Sized)) -> Rooted<'_> {
    Rooted { as_root: false, ..root(process) }
}

/// A process as the root of a collective. The root itself makes the calls that end in `_root`.
///
/// On an intercommunicator the process is one of the other group, and a call that ends in `_root` makes its caller
/// the root. [`Collectives`](super::Collectives) can name the root of a broadcast there too.
///
/// # Panics
/// Each call panics if it is not the one for this rank, and where
/// [`Collectives::collective`](super::Collectives::collective) gives an error.
pub trait Root: AsCommunicator {
    /// The root's rank.
    fn root_rank(&self) -> Rank;

    /// Copies the root's `buffer` into every other rank's.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Bcast")]
    fn broadcast_into<Buf>(&self, buffer: &mut Buf)
    where
        Buf: BufferMut + ?Sized,
    {
        run(core(self), || {
            Ok(Collective::Broadcast { root: ids::Rank(self.root_rank()), buffer: lower_mut(buffer) })
        });
    }

    /// Sends `sendbuf` to the root, which calls [`gather_into_root`](Self::gather_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Gather")]
    fn gather_into<S>(&self, sendbuf: &S)
    where
        S: Buffer + ?Sized,
    {
        run(core(self), || other(self).gather(lower(sendbuf), PartsMut::Even(ElementsMut::empty())));
    }

    /// Fills `recvbuf` with every rank's `sendbuf`, in the order of the ranks.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Gather")]
    fn gather_into_root<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
    {
        run(core(self), || root(self).gather(lower(sendbuf), even_mut(core(self), recvbuf)));
    }

    /// Sends `sendbuf` to the root, which calls
    /// [`gather_varcount_into_root`](Self::gather_varcount_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Gatherv")]
    fn gather_varcount_into<S>(&self, sendbuf: &S)
    where
        S: Buffer + ?Sized,
    {
        run(core(self), || other(self).gather(lower(sendbuf), PartsMut::Each(Vec::new())));
    }

    /// Fills part `i` of `recvbuf` with rank `i`'s `sendbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Gatherv")]
    fn gather_varcount_into_root<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: PartitionedBufferMut + ?Sized,
    {
        run(core(self), || root(self).gather(lower(sendbuf), each_mut(recvbuf)?));
    }

    /// Receives this rank's part from the root, which calls [`scatter_into_root`](Self::scatter_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Scatter")]
    fn scatter_into<R>(&self, recvbuf: &mut R)
    where
        R: BufferMut + ?Sized,
    {
        run(core(self), || other(self).scatter(Parts::Even(Elements::empty()), lower_mut(recvbuf)));
    }

    /// Divides `sendbuf` equally among the ranks, and receives the root's own part.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Scatter")]
    fn scatter_into_root<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
    {
        run(core(self), || root(self).scatter(even(core(self), sendbuf), lower_mut(recvbuf)));
    }

    /// Receives this rank's part from the root, which calls
    /// [`scatter_varcount_into_root`](Self::scatter_varcount_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Scatterv")]
    fn scatter_varcount_into<R>(&self, recvbuf: &mut R)
    where
        R: BufferMut + ?Sized,
    {
        run(core(self), || other(self).scatter(Parts::Each(Vec::new()), lower_mut(recvbuf)));
    }

    /// Sends part `i` of `sendbuf` to rank `i`, and receives the root's own part.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Scatterv")]
    fn scatter_varcount_into_root<S, R>(&self, sendbuf: &S, recvbuf: &mut R)
    where
        S: PartitionedBuffer + ?Sized,
        R: BufferMut + ?Sized,
    {
        run(core(self), || root(self).scatter(each(sendbuf)?, lower_mut(recvbuf)));
    }

    /// Contributes `sendbuf` to the root, which calls [`reduce_into_root`](Self::reduce_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Reduce")]
    fn reduce_into<S, O>(&self, sendbuf: &S, op: O)
    where
        S: Buffer + ?Sized,
        O: Operation,
    {
        run(core(self), || other(self).reduce(lower(sendbuf), ElementsMut::empty(), &op));
    }

    /// Combines every rank's `sendbuf`, element by element, into `recvbuf`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Reduce")]
    fn reduce_into_root<S, R, O>(&self, sendbuf: &S, recvbuf: &mut R, op: O)
    where
        S: Buffer + ?Sized,
        R: BufferMut + ?Sized,
        O: Operation,
    {
        run_reduction(core(self), lower(sendbuf), recvbuf, |send, receive| {
            root(self).reduce(send, receive, &op)
        });
    }

    /// Starts [`broadcast_into`](Self::broadcast_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ibcast")]
    fn immediate_broadcast_into<'a, Buf, Sc>(&self, scope: Sc, buffer: &'a mut Buf) -> Request<'a, Buf, Sc>
    where
        Buf: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, buffer, |buffer| unsafe {
            start(core(self), || {
                Ok(Collective::Broadcast { root: ids::Rank(self.root_rank()), buffer: lower_mut(buffer) })
            })
        })
    }

    /// Starts [`gather_into`](Self::gather_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Igather")]
    fn immediate_gather_into<'a, S, Sc>(&self, scope: Sc, sendbuf: &'a S) -> Request<'a, S, Sc>
    where
        S: 'a + Buffer + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::reading(scope, sendbuf, |sendbuf| unsafe {
            start(core(self), || other(self).gather(lower(sendbuf), PartsMut::Even(ElementsMut::empty())))
        })
    }

    /// Starts [`gather_into_root`](Self::gather_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Igather")]
    fn immediate_gather_into_root<'a, S, R, Sc>(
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
            start(core(self), || root(self).gather(lower(sendbuf), even_mut(core(self), recvbuf)))
        })
    }

    /// Starts [`gather_varcount_into`](Self::gather_varcount_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Igatherv")]
    fn immediate_gather_varcount_into<'a, Sc, S>(&self, scope: Sc, sendbuf: &'a S) -> Request<'a, S, Sc>
    where
        S: 'a + Buffer + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::reading(scope, sendbuf, |sendbuf| unsafe {
            start(core(self), || other(self).gather(lower(sendbuf), PartsMut::Each(Vec::new())))
        })
    }

    /// Starts [`gather_varcount_into_root`](Self::gather_varcount_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Igatherv")]
    fn immediate_gather_varcount_into_root<'a, Sc, S, R>(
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
            start(core(self), || root(self).gather(lower(sendbuf), each_mut(recvbuf)?))
        })
    }

    /// Starts [`scatter_into`](Self::scatter_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iscatter")]
    fn immediate_scatter_into<'a, Sc, R>(&self, scope: Sc, recvbuf: &'a mut R) -> Request<'a, R, Sc>
    where
        R: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(core(self), || other(self).scatter(Parts::Even(Elements::empty()), lower_mut(recvbuf)))
        })
    }

    /// Starts [`scatter_into_root`](Self::scatter_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iscatter")]
    fn immediate_scatter_into_root<'a, Sc, S, R>(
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
            start(core(self), || root(self).scatter(even(core(self), sendbuf), lower_mut(recvbuf)))
        })
    }

    /// Starts [`scatter_varcount_into`](Self::scatter_varcount_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iscatterv")]
    fn immediate_scatter_varcount_into<'a, Sc, R>(&self, scope: Sc, recvbuf: &'a mut R) -> Request<'a, R, Sc>
    where
        R: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(core(self), || other(self).scatter(Parts::Each(Vec::new()), lower_mut(recvbuf)))
        })
    }

    /// Starts [`scatter_varcount_into_root`](Self::scatter_varcount_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Iscatterv")]
    fn immediate_scatter_varcount_into_root<'a, Sc, S, R>(
        &self,
        scope: Sc,
        sendbuf: &'a S,
        recvbuf: &'a mut R,
    ) -> Request<'a, R, Sc>
    where
        S: 'a + PartitionedBuffer + ?Sized,
        R: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::writing(scope, recvbuf, |recvbuf| unsafe {
            start(core(self), || root(self).scatter(each(sendbuf)?, lower_mut(recvbuf)))
        })
    }

    /// Starts [`reduce_into`](Self::reduce_into).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ireduce")]
    fn immediate_reduce_into<'a, Sc, S, O>(&self, scope: Sc, sendbuf: &'a S, op: O) -> Request<'a, S, Sc>
    where
        S: 'a + Buffer + ?Sized,
        O: 'a + Operation,
        Sc: Scope<'a>,
    {
        // SAFETY: *enclosed*.
        Request::reading(scope, sendbuf, |sendbuf| unsafe {
            start(core(self), || other(self).reduce(lower(sendbuf), ElementsMut::empty(), &op))
        })
    }

    /// Starts [`reduce_into_root`](Self::reduce_into_root).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Ireduce")]
    fn immediate_reduce_into_root<'a, Sc, S, R, O>(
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
            start(core(self), || root(self).reduce(lower(sendbuf), lower_mut(recvbuf), &op))
        })
    }

    /// Starts `maxprocs` ranks of `command`, like [`spawn_job`](crate::processes::Processes::spawn_job).
    ///
    /// # Errors
    /// If they cannot be started. The root prints why.
    #[track_caller]
    #[doc(alias = "MPI_Comm_spawn")]
    fn spawn(&self, command: &Command, maxprocs: Rank) -> Result<InterCommunicator, MpiError> {
        self.spawn_multiple(std::slice::from_ref(command), &[maxprocs])
    }

    /// Like [`spawn`](Self::spawn), for one job of several commands, each with its number of ranks.
    #[track_caller]
    #[doc(alias = "MPI_Comm_spawn_multiple")]
    fn spawn_multiple(&self, commands: &[Command], maxprocs: &[Rank]) -> Result<InterCommunicator, MpiError> {
        spawn_commands(core(self), self.root_rank(), commands, maxprocs)
    }
}

impl Root for Process<'_> {
    #[inline]
    fn root_rank(&self) -> Rank {
        self.rank()
    }
}
