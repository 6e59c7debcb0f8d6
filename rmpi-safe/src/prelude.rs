//! rsmpi's traits, and the types and traits that most programs need besides.

pub use crate::SharedHeap;
pub use crate::attribute::{CommKey, DatatypeKey, PredefinedAttributes};
pub use crate::collective::Collectives;
#[cfg(feature = "serde")]
pub use crate::collective::SerializedCollectives;
pub use crate::datatype::{Equivalence, Plain, Selection, Subarray};
pub use crate::error::Result;
pub use crate::file::{DataRepresentation, File, FileView, OpenOptions, UpTo};
pub use crate::handler::{ErrorHandler, ErrorHandling};
pub use crate::info::{CommHints, CommunicatorInfo, FileHints, Info};
pub use crate::operation::{ElementOperation, Op, SystemOperation};
#[cfg(feature = "serde")]
pub use crate::point_to_point::SerializedMessages;
pub use crate::point_to_point::{ANY_SOURCE, ANY_TAG, Messages, Route, SendMode, Status};
pub use crate::processes::Processes;
pub use crate::request::{OwnedRequest, PersistentRequest, PersistentRequests, RequestSet};
pub use crate::session::Session;
pub use crate::topology::{Color, CommunicatorConstructors, Rank, SimpleCommunicator};
pub use crate::traits::*;
pub use crate::window::{
    Access, DynamicWindow, LockKind, Own, RemoteAddress, SharedBuffer, Window, WindowHints, WindowKey,
};
