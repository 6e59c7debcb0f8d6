//! The ways in which a described call holds a buffer: borrowed, owned, or not at all.

use std::sync::Arc;

use crate::datatype::{Buffer, BufferMut, Elements, ElementsMut, Equivalence, lower, lower_mut};

/// Data that a [`Call`](super::Call) sends: a reference to any [`Buffer`], or an [`Arc`] of one; a vector or an
/// array; an [`Owned`] buffer; or [`InPlace`].
pub trait Input {
    /// Nothing if it is in place.
    #[doc(hidden)]
    fn input(&self) -> Option<Elements<'_>>;
}

/// Room that a [`Call`](super::Call) receives into: a mutable reference to any [`BufferMut`], a vector or an array,
/// or an [`Owned`] buffer. The root of a scatter may give [`InPlace`].
pub trait Output {
    /// Nothing if it is in place.
    #[doc(hidden)]
    fn output(&mut self) -> Option<ElementsMut<'_>>;
}

/// Stands for a buffer whose data is in the call's other buffer. `None` does the same, for a buffer that only some
/// ranks leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "MPI_IN_PLACE")]
pub struct InPlace;

/// Any buffer, held by value: a single number, say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owned<B>(pub B);

macro_rules! holders {
    ($role:ident::$method:ident($receiver:ty) -> $elements:ident, $this:ident: $([$($generics:tt)*] $holder:ty => $held:expr,)*) => {$(
        impl<$($generics)*> $role for $holder {
            #[inline]
            fn $method($this: $receiver) -> Option<$elements<'_>> {
                $held
            }
        }
    )*};
}

holders! {
    Input::input(&Self) -> Elements, self:
    [B: Buffer + ?Sized] &B => Some(lower(*self)),
    [B: Buffer + ?Sized] Arc<B> => Some(lower(&**self)),
    [B: Buffer] Owned<B> => Some(lower(&self.0)),
    [T: Equivalence] Vec<T> => Some(lower(self)),
    [T: Equivalence, const N: usize] [T; N] => Some(lower(self)),
    [] Elements<'_> => Some(*self),
    [I: Input] Option<I> => self.as_ref()?.input(),
    [] InPlace => None,
}

holders! {
    Output::output(&mut Self) -> ElementsMut, self:
    [B: BufferMut + ?Sized] &mut B => Some(lower_mut(*self)),
    [B: BufferMut] Owned<B> => Some(lower_mut(&mut self.0)),
    [T: Equivalence] Vec<T> => Some(lower_mut(self)),
    [T: Equivalence, const N: usize] [T; N] => Some(lower_mut(self)),
    [] ElementsMut<'_> => Some(self.reborrow()),
    [O: Output] Option<O> => self.as_mut()?.output(),
    [] InPlace => None,
}
