//! What the ends of a transfer can be.

use std::ops::Range;

use rmpi_core::ids;
use rmpi_core::rma::{Place, Shape};

use super::{Dynamic, Fixed, RemoteAddress};
use crate::datatype::{Equivalence, Layout, OwnedDatatype, Selection};
use crate::topology::Rank;

/// The origin's end of a transfer.
pub struct Side<'a, S> {
    pub(super) memory: Memory<S>,
    pub(super) shape: Option<Shape<'a>>,
}

pub(super) enum Memory<S> {
    Slice(S),
    Own(Range<usize>),
}

impl<S> Side<'_, S> {
    /// All of a slice.
    #[inline(always)]
    pub fn of(slice: S) -> Self {
        Self { memory: Memory::Slice(slice), shape: None }
    }
}

/// The target's end.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub(super) place: Place,
    pub(super) shape: Option<Shape<'a>>,
}

impl Spot<'_> {
    /// Whose part it is in.
    #[inline(always)]
    pub fn rank(self) -> ids::Rank {
        self.place.rank
    }

    /// How far into that part.
    #[inline(always)]
    pub fn displacement(self) -> isize {
        self.place.displacement
    }

    #[inline(always)]
    fn at(rank: Option<Rank>, displacement: isize) -> Self {
        Self { place: Place { rank: ids::Rank::or_null(rank), displacement }, shape: None }
    }
}

/// What a transfer reads from: a slice, array, `Vec`, `Box`, `Arc` or [`SharedBuffer`](super::SharedBuffer) of `T`, a
/// range of this rank's [`Own`] part, or any of those [`Shaped`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no source of `{T}`",
    note = "give one value as `&[value]`"
)]
pub trait Source<T> {
    #[doc(hidden)]
    fn side(&self) -> Side<'_, &[T]>;
}

/// What a transfer writes to: the same as a [`Source`], if it is mutable.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot take values of `{T}`")]
pub trait Sink<T> {
    #[doc(hidden)]
    fn side_mut(&mut self) -> Side<'_, &mut [T]>;
}

/// Where in its target a transfer goes: an offset in elements, or a [`RemoteAddress`] in a dynamic window. Either
/// may be [`Shaped`]; otherwise the transfer covers as many adjacent elements as its origin has.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no place in this window",
    note = "a dynamic window takes a `RemoteAddress` of its element, and any other a `usize`"
)]
pub trait Location<T, K> {
    #[doc(hidden)]
    fn spot(&self, rank: Option<Rank>) -> Spot<'_>;
}

impl<T, S: AsRef<[T]> + ?Sized> Source<T> for S {
    #[inline(always)]
    fn side(&self) -> Side<'_, &[T]> {
        Side::of(self.as_ref())
    }
}

impl<T, S: AsMut<[T]> + ?Sized> Sink<T> for S {
    #[inline(always)]
    fn side_mut(&mut self) -> Side<'_, &mut [T]> {
        Side::of(self.as_mut())
    }
}

impl<T> Location<T, Fixed> for usize {
    #[inline(always)]
    fn spot(&self, rank: Option<Rank>) -> Spot<'_> {
        // An offset that has wrapped below zero is reported as that.
        Spot::at(rank, self.cast_signed())
    }
}

impl<T> Location<T, Dynamic> for RemoteAddress<T> {
    #[inline(always)]
    fn spot(&self, rank: Option<Rank>) -> Spot<'_> {
        Spot::at(rank, self.to_bits() as isize)
    }
}

/// A range of this rank's own part, as the origin of a transfer. That needs no slice, and so works during any epoch.
#[derive(Clone, Debug)]
pub struct Own(pub Range<usize>);

impl<T> Source<T> for Own {
    #[inline]
    fn side(&self) -> Side<'_, &[T]> {
        Side { memory: Memory::Own(self.0.clone()), shape: None }
    }
}

impl<T> Sink<T> for Own {
    #[inline]
    fn side_mut(&mut self) -> Side<'_, &mut [T]> {
        Side { memory: Memory::Own(self.0.clone()), shape: None }
    }
}

/// A [`Source`], [`Sink`] or [`Location`] from whose start a datatype picks the bytes.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| -> Result<()> {
/// let window = Window::<u8>::allocate(&world, 6)?;
/// let column = Selection::<u8>::strided(2, 1, 3)?;
/// window.lock_all()?.put(0, column.on(1), &[7, 8])?;
/// assert_eq!(window.into_vec()?, [0, 7, 0, 0, 8, 0]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Shaped<X> {
    pub(crate) inner: X,
    pub(crate) count: usize,
    pub(crate) datatype: OwnedDatatype,
}

impl<X> Shaped<X> {
    /// `count` elements of any datatype. The transfer checks them against the bounds of `inner`, in bytes.
    pub fn new(inner: X, count: usize, datatype: &Layout) -> Self {
        Self { inner, count, datatype: datatype.retain() }
    }

    /// The buffer or location again.
    pub fn into_inner(self) -> X {
        self.inner
    }
}

impl<T: Equivalence> Selection<T> {
    /// The selection as one end of a one-sided transfer: on a buffer, on a range of the own part, or at a target's
    /// offset or address. On a buffer it also serves a [`File`](crate::file::File).
    pub fn on<X>(&self, inner: X) -> Shaped<X> {
        Shaped { inner, count: self.repetitions(), datatype: self.datatype().clone() }
    }
}

impl<T, X: Source<T>> Source<T> for Shaped<X> {
    #[inline]
    fn side(&self) -> Side<'_, &[T]> {
        Side { shape: Some(Shape { count: self.count, layout: &self.datatype }), ..self.inner.side() }
    }
}

impl<T, X: Sink<T>> Sink<T> for Shaped<X> {
    #[inline]
    fn side_mut(&mut self) -> Side<'_, &mut [T]> {
        Side { shape: Some(Shape { count: self.count, layout: &self.datatype }), ..self.inner.side_mut() }
    }
}

impl<T, K, X: Location<T, K>> Location<T, K> for Shaped<X> {
    #[inline]
    fn spot(&self, rank: Option<Rank>) -> Spot<'_> {
        Spot { shape: Some(Shape { count: self.count, layout: &self.datatype }), ..self.inner.spot(rank) }
    }
}
