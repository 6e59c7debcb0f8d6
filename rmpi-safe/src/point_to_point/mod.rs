//! Messages from one process to another.
//!
//! rsmpi's calls are on the partner: [`Destination`] sends and [`Source`] receives. They panic at the caller's
//! line if an argument is wrong or the operation fails. The calls of [`Messages`] are on the communicator, and
//! return a `Result`.
//!
//! A message must fit its receive: no longer than the buffer, and of the same primitive types. Bytes match any type.

mod arrival;
mod buffer;
mod destination;
mod landing;
mod matched;
mod messages;
mod partitioned;
mod send_receive;
#[cfg(feature = "serde")]
mod serialized;
mod source;
mod status;

pub use arrival::ReceiveFuture;
pub use destination::Destination;
pub use matched::{MatchedReceiveVec, Message};
pub use messages::{Messages, Route};
pub use partitioned::{Partition, PartitionedReceive, PartitionedSend};
pub use rmpi_core::message::{SendBuffer, SendMode};
pub use send_receive::{
    send_receive, send_receive_into, send_receive_into_with_tags, send_receive_replace_into,
    send_receive_replace_into_with_tags, send_receive_with_tags,
};
#[cfg(feature = "serde")]
pub use serialized::SerializedMessages;
#[cfg(feature = "serde")]
pub(crate) use serialized::{decode, encode};
pub use source::Source;
pub use status::Status;

use rmpi_core::ids;

use crate::Tag;
use crate::topology::Rank;

/// The source that matches every sender.
#[doc(alias = "MPI_ANY_SOURCE")]
pub const ANY_SOURCE: Rank = ids::Rank::ANY.0;
/// The tag that matches every message.
#[doc(alias = "MPI_ANY_TAG")]
pub const ANY_TAG: Tag = ids::Tag::ANY.0;
/// The partner with whom every operation succeeds at once and moves nothing.
#[doc(alias = "MPI_PROC_NULL")]
pub const PROC_NULL: Rank = ids::Rank::NULL.0;

/// What `rmpi-async` builds on.
#[doc(hidden)]
pub mod internal {
    pub use super::landing::{Given, Value, Values};
    #[cfg(feature = "serde")]
    pub use super::serialized::decode_message;
}

/// The traits of this module that rsmpi has.
pub mod traits {
    pub use super::{Destination, MatchedReceiveVec, Source};
}
