//! What a file is written from and read into.

use std::ops::{Deref, DerefMut};

use rmpi_core::io::{self, Access, Ended, Intent, Manner, Position};
use rmpi_core::message::Pending;

use crate::datatype::{
    Buffer, BufferMut, Elements, ElementsMut, Plain, bytes_of, bytes_of_mut, lower, lower_mut, lower_plain,
    lower_plain_mut,
};
use crate::error::Result;
use crate::window::Shaped;

/// What a file of `T` is written from: a slice, array, `Vec`, `Box` or `Arc` of `T`, a
/// [selection on](crate::datatype::Selection::on) one of those, or something [`Packed`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written to a file of `{T}`",
    note = "give one value as `&[value]`"
)]
pub trait Source<T> {
    #[doc(hidden)]
    fn elements(&self) -> Result<Elements<'_>>;
}

/// What a file of `T` is read into: the same as a [`Source`] if it is mutable, or any of those in [`UpTo`].
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be filled from a file of `{T}`")]
pub trait Sink<T> {
    /// What a blocking read returns: nothing, or for [`UpTo`] the number of elements.
    type Count;
    /// What a read that owns the sink `B` returns: that, and for [`UpTo`] the number too.
    type Filled<B: 'static>: 'static;

    #[doc(hidden)]
    const INTENT: Intent;
    #[doc(hidden)]
    fn elements_mut(&mut self) -> Result<ElementsMut<'_>>;
    #[doc(hidden)]
    fn count(count: usize) -> Self::Count;
    #[doc(hidden)]
    fn filled<B: 'static>(sink: B, count: usize) -> Self::Filled<B>;
}

/// The items of a [`Sink`] that must be filled.
macro_rules! exact {
    () => {
        type Count = ();
        type Filled<B: 'static> = B;

        const INTENT: Intent = Intent::Read;

        fn count(_: usize) {}

        fn filled<B: 'static>(sink: B, _: usize) -> B {
            sink
        }
    };
}

impl<T: Plain, S: AsRef<[T]> + ?Sized> Source<T> for S {
    fn elements(&self) -> Result<Elements<'_>> {
        Ok(lower_plain(self.as_ref()))
    }
}

impl<T: Plain, S: AsMut<[T]> + ?Sized> Sink<T> for S {
    exact!();

    fn elements_mut(&mut self) -> Result<ElementsMut<'_>> {
        Ok(lower_plain_mut(self.as_mut()))
    }
}

impl<T: Plain, S: AsRef<[T]>> Source<T> for Shaped<S> {
    fn elements(&self) -> Result<Elements<'_>> {
        Elements::within(bytes_of(self.inner.as_ref()), 0, self.count, &self.datatype)
    }
}

impl<T: Plain, S: AsMut<[T]>> Sink<T> for Shaped<S> {
    exact!();

    fn elements_mut(&mut self) -> Result<ElementsMut<'_>> {
        ElementsMut::within(bytes_of_mut(self.inner.as_mut()), 0, self.count, &self.datatype)
    }
}

/// A reference to, or a `Vec` or `Box` of, anything that can be a message: `bool`s, say, or structs with padding. A
/// file of bytes stores its primitives without gaps. Any byte but 0 is read as `true`.
#[derive(Clone, Copy, Debug)]
pub struct Packed<P>(pub P);

impl<P: Deref<Target: Buffer>> Source<u8> for Packed<P> {
    fn elements(&self) -> Result<Elements<'_>> {
        Ok(lower(&*self.0))
    }
}

impl<P: DerefMut<Target: BufferMut>> Sink<u8> for Packed<P> {
    exact!();

    fn elements_mut(&mut self) -> Result<ElementsMut<'_>> {
        Ok(lower_mut(&mut *self.0))
    }
}

/// A sink that the end of the file may leave short. The read then succeeds, and tells how many whole elements it has
/// got. The next element may have been overwritten in part, and the others are left alone.
#[derive(Clone, Copy, Debug)]
pub struct UpTo<S>(pub S);

impl<T, S: Sink<T>> Sink<T> for UpTo<S> {
    type Count = usize;
    type Filled<B: 'static> = (B, usize);

    const INTENT: Intent = Intent::ReadUpTo;

    fn elements_mut(&mut self) -> Result<ElementsMut<'_>> {
        self.0.elements_mut()
    }

    fn count(count: usize) -> usize {
        count
    }

    fn filled<B: 'static>(sink: B, count: usize) -> (B, usize) {
        (sink, count)
    }
}

/// A read that has been called.
pub struct Reading(pub(super) Access);

/// A write that has been called.
pub struct Writing(pub(super) Access);

impl Reading {
    /// Takes the place in the file, and among its collectives.
    #[track_caller]
    pub fn new<T, B: Sink<T> + ?Sized>(
        file: &io::File,
        position: Position,
        manner: Manner,
        sink: &mut B,
    ) -> Self {
        Self(file.access(B::INTENT, position, manner, sink.elements_mut().map(ElementsMut::into_buffer)))
    }

    pub(super) fn finish<T>(self, sink: &mut (impl Sink<T> + ?Sized)) -> Result<usize> {
        self.0.read(sink.elements_mut())
    }

    /// Leaves the rest to the file's thread.
    pub fn start<T, B: Sink<T> + Send + 'static>(self, sink: B) -> Pending<Ended<B, usize>> {
        self.0.start(sink, |access, sink| Self(access).finish(sink))
    }
}

impl Writing {
    /// Takes the place in the file, and among its collectives.
    #[track_caller]
    pub fn new<T>(
        file: &io::File,
        position: Position,
        manner: Manner,
        source: &(impl Source<T> + ?Sized),
    ) -> Self {
        Self(file.access(Intent::Write, position, manner, source.elements()))
    }

    pub(super) fn finish<T>(self, source: &(impl Source<T> + ?Sized)) -> Result<()> {
        self.0.write(source.elements())
    }

    /// Leaves the rest to the file's thread.
    pub fn start<T, B: Source<T> + Send + 'static>(self, source: B) -> Pending<Ended<B, ()>> {
        self.0.start(source, |access, source| Self(access).finish(source))
    }
}
