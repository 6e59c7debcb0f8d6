//! The kinds of object that carry attributes, and the handles that lead to each.

use std::borrow::Cow;

use rmpi_core::attribute::Host;
use rmpi_core::comm::Comm;

use super::Key;
use crate::datatype::{OwnedDatatype, UncommittedDatatype, layout_of};
use crate::error::Source;
use crate::topology::{Communicator, CommunicatorHandle, SimpleCommunicator};

/// A key for values of type `T` on communicators of any kind.
#[doc(alias = "MPI_Comm_create_keyval")]
pub type CommKey<T> = Key<Comm, T>;

/// A key for values of type `T` on datatypes, the predefined ones included.
#[doc(alias = "MPI_Type_create_keyval")]
pub type DatatypeKey<T> = Key<OwnedDatatype, T>;

/// A kind of object that carries attributes, named by its type in `rmpi-core`.
pub trait Kind: Host + Source {
    /// How a key's callbacks see the object.
    type Handle: Carrier<Self>;

    /// A handle whose drop does not free the object.
    fn handle(&self) -> Self::Handle;
}

/// A handle on an object of the kind `K`. Keys of that kind take it.
#[diagnostic::on_unimplemented(
    message = "a key for `{K}` cannot be used on `{Self}`",
    note = "a `CommKey` takes communicators, a `WindowKey` windows and a `DatatypeKey` datatypes"
)]
pub trait Carrier<K: Kind> {
    /// The object in `rmpi-core`'s terms.
    fn host(&self) -> Cow<'_, K>;
}

impl Kind for Comm {
    type Handle = SimpleCommunicator;

    fn handle(&self) -> SimpleCommunicator {
        SimpleCommunicator(CommunicatorHandle::borrowed(self.clone()))
    }
}

#[diagnostic::do_not_recommend]
impl<C: Communicator + ?Sized> Carrier<Comm> for C {
    #[inline]
    fn host(&self) -> Cow<'_, Comm> {
        Cow::Borrowed(self.as_core())
    }
}

impl Kind for OwnedDatatype {
    type Handle = Self;

    fn handle(&self) -> Self {
        self.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<D: UncommittedDatatype + ?Sized> Carrier<OwnedDatatype> for D {
    fn host(&self) -> Cow<'_, OwnedDatatype> {
        Cow::Owned(layout_of(self).retain())
    }
}
