//! rsmpi's traits, and the types and traits that most programs need besides.

pub use crate::datatype::{Equivalence, Plain, Selection, Subarray};
pub use crate::error::Result;
pub use crate::info::Info;
pub use crate::operation::{ElementOperation, Op, SystemOperation};
pub use crate::topology::{Rank, SimpleCommunicator};
pub use crate::traits::*;
