//! The pieces from which the value forms are put together: results that do not exist yet, and calls that give them.
//!
//! Invariant **Zeroed**: `Equivalence` promises that a value is valid whatever its datatype's bytes are, if all
//! its other bytes are zero.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use rmpi_core::collective::{Collective, Counted, Growable, Pattern};
use rmpi_core::comm::Comm;
use rmpi_core::error;

use super::calls::Call;
use super::holders::Input;
use crate::datatype::{Elements, ElementsMut, Equivalence, lower, lower_mut};
use crate::error::Result;

/// A value to be received into.
#[inline]
pub(super) fn blank<T: Equivalence>() -> T {
    // SAFETY: Zeroed.
    unsafe { std::mem::zeroed() }
}

/// Values to be received into.
#[inline]
pub(super) fn blanks<T: Equivalence>(count: usize) -> Result<Vec<T>> {
    let (mut values, layout) = (Vec::new(), T::equivalent_layout());
    values
        .try_reserve_exact(count)
        .map_err(|_| error!(NoMem, "there is no memory for {count} of {layout}"))?;
    values.resize_with(count, blank);
    Ok(values)
}

/// Whatever lends a slice of `T`, as a buffer to send.
pub(super) struct Lent<A, T>(A, PhantomData<fn() -> T>);

impl<A, T> Lent<A, T> {
    #[inline]
    pub(super) fn new(values: A) -> Self {
        Self(values, PhantomData)
    }
}

impl<A: AsRef<[T]>, T: Equivalence> Input for Lent<A, T> {
    #[inline]
    fn input(&self) -> Option<Elements<'_>> {
        Some(lower(self.0.as_ref()))
    }
}

/// A call whose output goes through a function.
pub(super) struct Then<C, F>(C, F);

#[inline]
pub(super) fn then<C: Call, T, F: FnOnce(C::Output) -> Result<T>>(call: C, function: F) -> Then<C, F> {
    Then(call, function)
}

impl<C: Call, T, F: FnOnce(C::Output) -> Result<T>> Call for Then<C, F> {
    type Output = T;

    #[inline(always)]
    fn describe(&mut self, comm: &Comm) -> Result<Collective<'_>> {
        self.0.describe(comm)
    }

    #[inline]
    fn conclude(self) -> Result<T> {
        self.0.conclude().and_then(self.1)
    }
}

/// How many values a part of `len` bytes from another rank has.
fn count_of<T: Equivalence>(len: usize) -> Result<usize> {
    let layout = T::equivalent_layout();
    layout.count_in(len).ok_or_else(|| error!(Type, "a part of {len} bytes is no whole number of {layout}"))
}

/// Parts that arrive one after the other in one vector.
pub(super) struct Joined<T>(pub(super) Vec<T>);

impl<T: Equivalence + Send> Growable for Joined<T> {
    fn packed_len(&self) -> usize {
        lower(&self.0).len()
    }

    fn resize(&mut self, lens: &[usize]) -> Result<Vec<ElementsMut<'_>>> {
        let total = lens.iter().map(|&len| count_of::<T>(len)).sum::<Result<usize>>()?;
        if total != self.0.len() {
            self.0 = blanks(total)?;
        }
        let mut rest = self.0.as_mut_slice();
        let part =
            |&len| Ok(lower_mut(rest.split_off_mut(..count_of::<T>(len)?).expect("they sum to the total")));
        lens.iter().map(part).collect()
    }
}

/// Parts that arrive in a vector each.
pub(super) struct Apart<T>(pub(super) Vec<Vec<T>>);

impl<T: Equivalence + Send> Growable for Apart<T> {
    fn packed_len(&self) -> usize {
        self.0.iter().map(|part| lower(part).len()).sum()
    }

    fn resize(&mut self, lens: &[usize]) -> Result<Vec<ElementsMut<'_>>> {
        self.0 = lens.iter().map(|&len| blanks(count_of::<T>(len)?)).collect::<Result<_>>()?;
        Ok(self.0.iter_mut().map(lower_mut).collect())
    }
}

/// The parts that a rank sends in a call whose counts are worked out.
pub(super) struct Outgoing<S> {
    holder: S,
    parts: fn(&S) -> Vec<Elements<'_>>,
}

impl<S> Outgoing<S> {
    pub(super) fn one<T: Equivalence + 'static>(holder: S) -> Self
    where
        S: AsRef<[T]>,
    {
        Self { holder, parts: |holder| vec![lower(holder.as_ref())] }
    }

    pub(super) fn each<T: Equivalence + 'static>(holder: S) -> Self
    where
        S: Slices<T>,
    {
        Self { holder, parts: |holder| holder.slices().map(lower).collect() }
    }
}

/// One slice of `T` for each rank or neighbour: a vector, array or slice of vectors, arrays or slices.
pub trait Slices<T: 'static> {
    /// The slices, in order.
    fn slices(&self) -> impl Iterator<Item = &[T]>;
}

macro_rules! slices {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<T: 'static, P: AsRef<[T]>, $($generics)*> Slices<T> for $list {
            fn slices(&self) -> impl Iterator<Item = &[T]> {
                self.iter().map(AsRef::as_ref)
            }
        }
    )*};
}

slices!([] [P], [] Vec<P>, [const N: usize] [P; N]);

impl<T: 'static, S: Slices<T> + ?Sized> Slices<T> for &S {
    fn slices(&self) -> impl Iterator<Item = &[T]> {
        S::slices(self)
    }
}

/// A call whose receivers learn from the senders how much comes.
pub(super) struct Counting<S, R> {
    pub(super) pattern: Pattern,
    pub(super) send: Outgoing<S>,
    pub(super) receive: R,
}

impl<S, R: Growable> Call for Counting<S, R> {
    type Output = R;

    fn describe(&mut self, _: &Comm) -> Result<Collective<'_>> {
        let (pattern, send) = (self.pattern.clone(), (self.send.parts)(&self.send.holder));
        Ok(Collective::Counted(Counted { pattern, send, receive: &mut self.receive }))
    }

    fn conclude(self) -> Result<R> {
        Ok(self.receive)
    }
}

/// A call that gives all parts that come to this rank as one vector.
pub(super) fn joined<S, T: Equivalence + Send>(
    pattern: Pattern,
    send: Outgoing<S>,
) -> impl Call<Output = Vec<T>> {
    then(Counting { pattern, send, receive: Joined(Vec::new()) }, |received| Ok(received.0))
}

/// A call that gives each part that comes to this rank as a vector.
pub(super) fn apart<S, T: Equivalence + Send>(
    pattern: Pattern,
    send: Outgoing<S>,
) -> impl Call<Output = Vec<Vec<T>>> {
    then(Counting { pattern, send, receive: Apart(Vec::new()) }, |received| Ok(received.0))
}

/// A call that gives the root's `values`.
pub(super) fn spread<T: Equivalence + Send + 'static>(
    pattern: Pattern,
    values: Vec<T>,
) -> impl Call<Output = Vec<T>> {
    let send = Outgoing { holder: (), parts: |()| Vec::new() };
    then(Counting { pattern, send, receive: Joined(values) }, |received| Ok(received.0))
}

/// A call whose output counts only at the root.
#[inline]
pub(super) fn at_root<C: Call>(is_root: bool, call: C) -> impl Call<Output = Option<C::Output>> {
    then(call, move |output| Ok(is_root.then_some(output)))
}
