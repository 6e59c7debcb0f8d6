//! The handle types that rsmpi's trait bounds name. There is no C library behind them, and no functions.
//!
//! A handle identifies an object for as long as the object lives. It is useful for comparing and hashing.
#![expect(non_camel_case_types, reason = "the names are MPI's")]

use rmpi_core::datatype::Layout;
use rmpi_core::op::{Op, Operator};

/// An address, or the distance between two, in bytes.
pub type MPI_Aint = crate::Address;

/// What a completed operation reports.
pub type MPI_Status = rmpi_core::message::Status;

/// The handle of a datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct MPI_Datatype(pub(crate) *const Layout);

/// The handle of an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MPI_Op(pub(crate) RawOperator);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RawOperator {
    Predefined(Op),
    User(*const Operator),
}

macro_rules! identities {
    ($($handle:ident of $object:literal),*) => {$(
        #[doc = concat!("The handle of ", $object, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $handle(pub(crate) usize);
    )*};
}

identities!(MPI_Comm of "a communicator", MPI_Group of "a group");
identities!(MPI_Request of "a request", MPI_Message of "a matched message");
