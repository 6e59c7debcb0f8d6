//! The pieces from which the value forms are put together: results that do not exist yet, and calls that give them.
//!
//! Invariant **Zeroed**: `Equivalence` promises that a value is valid whatever its datatype's bytes are, if all
//! its other bytes are zero.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use rmpi_core::collective::{Collective, Counted, Few, Growable, Pattern};
use rmpi_core::comm::Comm;
use rmpi_core::error;

use super::calls::Call;
use super::holders::{Input, Output};
use crate::datatype::{Elements, ElementsMut, Equivalence, lower, reserve_to_receive};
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
    let mut values = Vec::new();
    reserve_to_receive(&mut values, count)?;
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
#[inline]
fn count_of<T: Equivalence>(len: usize) -> Result<usize> {
    let layout = T::equivalent_layout();
    layout.count_in(len).ok_or_else(|| error!(Type, "a part of {len} bytes is no whole number of {layout}"))
}

/// A vector that a collective fills, which is not written before that.
pub(super) struct Room<T> {
    /// Its first `count` values are its own, or else lie in its spare capacity.
    values: Vec<T>,
    count: usize,
}

impl<T: Equivalence> Room<T> {
    #[inline]
    pub(super) fn new(count: usize) -> Result<Self> {
        let mut values = Vec::new();
        reserve_to_receive(&mut values, count).map(|()| Self { values, count })
    }

    #[inline]
    fn holding(values: Vec<T>) -> Self {
        Self { count: values.len(), values }
    }

    #[inline]
    fn elements(&mut self) -> ElementsMut<'_> {
        // SAFETY: there is room for so many, and a collective reads only what it has received.
        unsafe { ElementsMut::from_raw(self.values.as_mut_ptr().cast(), self.count, T::equivalent_layout()) }
    }

    /// # Safety
    /// It has been the receive buffer of a collective that has succeeded and leaves no part alone.
    #[inline]
    pub(super) unsafe fn filled(mut self) -> Vec<T> {
        // SAFETY: each value has been received, into zeros where its datatype has gaps (Zeroed).
        unsafe { self.values.set_len(self.count) };
        self.values
    }
}

impl<T: Equivalence> Output for Room<T> {
    #[inline]
    fn output(&mut self) -> Option<ElementsMut<'_>> {
        Some(self.elements())
    }
}

/// Parts that arrive one after the other in one vector.
struct Joined<T> {
    room: Room<T>,
    /// The caller's values, if they had another length. Their destructors must not run in the middle of a call.
    replaced: Vec<T>,
}

impl<T: Equivalence + Send> Growable for Joined<T> {
    fn packed_len(&self) -> usize {
        self.room.count * T::equivalent_layout().size()
    }

    fn resize(&mut self, lens: &[usize]) -> Result<Few<ElementsMut<'_>>> {
        let total = lens.iter().map(|&len| count_of::<T>(len)).sum::<Result<usize>>()?;
        if total != self.room.count {
            let old = std::mem::replace(&mut self.room, Room::new(total)?).values;
            if !old.is_empty() {
                self.replaced = old;
            }
        }
        let (mut parts, mut rest) = (Few::with_capacity(lens.len()), self.room.elements());
        for &len in lens {
            let part;
            (part, rest) = rest.split_at(count_of::<T>(len)?);
            parts.push(part);
        }
        Ok(parts)
    }
}

/// Parts that arrive in a vector each.
struct Apart<T>(Vec<Room<T>>);

impl<T: Equivalence + Send> Growable for Apart<T> {
    fn packed_len(&self) -> usize {
        self.0.iter().map(|part| part.count * T::equivalent_layout().size()).sum()
    }

    fn resize(&mut self, lens: &[usize]) -> Result<Few<ElementsMut<'_>>> {
        self.0 = Vec::with_capacity(lens.len());
        for &len in lens {
            self.0.push(Room::new(count_of::<T>(len)?)?);
        }
        Ok(self.0.iter_mut().map(Room::elements).collect())
    }
}

/// The parts that a rank sends in a call whose counts are worked out.
pub(super) struct Outgoing<S> {
    holder: S,
    parts: fn(&S) -> Few<Elements<'_>>,
}

impl<S> Outgoing<S> {
    pub(super) fn one<T: Equivalence + 'static>(holder: S) -> Self
    where
        S: AsRef<[T]>,
    {
        Self { holder, parts: |holder| Few::from_iter([lower(holder.as_ref())]) }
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

    #[inline(always)]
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
    joined_in(Vec::new(), pattern, send)
}

fn joined_in<S, T: Equivalence + Send>(
    values: Vec<T>,
    pattern: Pattern,
    send: Outgoing<S>,
) -> impl Call<Output = Vec<T>> {
    // SAFETY: the parts are as long as what has come.
    let filled = |received: Joined<T>| Ok(unsafe { received.room.filled() });
    then(
        Counting { pattern, send, receive: Joined { room: Room::holding(values), replaced: Vec::new() } },
        filled,
    )
}

/// A call that gives each part that comes to this rank as a vector.
pub(super) fn apart<S, T: Equivalence + Send>(
    pattern: Pattern,
    send: Outgoing<S>,
) -> impl Call<Output = Vec<Vec<T>>> {
    // SAFETY: the parts are as long as what has come.
    let filled = |part: Room<T>| unsafe { part.filled() };
    then(Counting { pattern, send, receive: Apart(Vec::new()) }, move |received| {
        Ok(received.0.into_iter().map(filled).collect())
    })
}

/// A call that gives the root's `values`.
pub(super) fn spread<T: Equivalence + Send + 'static>(
    pattern: Pattern,
    values: Vec<T>,
) -> impl Call<Output = Vec<T>> {
    let send = Outgoing { holder: (), parts: |()| Few::new() };
    joined_in(values, pattern, send)
}

/// A call whose output counts only at the root.
#[inline]
pub(super) fn at_root<C: Call>(is_root: bool, call: C) -> impl Call<Output = Option<C::Output>> {
    then(call, move |output| Ok(is_root.then_some(output)))
}
