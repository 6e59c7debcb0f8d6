//! Attributes: values that a process caches on a communicator, window or datatype, and that go when it goes.
//!
//! Every call here is local. Each value is deleted exactly once: by an overwrite, a delete, the freeing of its
//! object or, at the latest, finalization.
//!
//! A library that must keep its messages apart from its caller's caches a duplicate:
//!
//! ```
//! use std::sync::Arc;
//! use rmpi_safe::prelude::*;
//!
//! fn private(comm: &impl Communicator) -> Result<Arc<SimpleCommunicator>> {
//!     static KEY: CommKey<SimpleCommunicator> = CommKey::new();
//!     KEY.get_or_insert_with(comm, || comm.try_duplicate())
//! }
//!
//! rmpi_safe::launch(2, |world| {
//!     assert!(Arc::ptr_eq(&private(&world)?, &private(&world)?));
//!     Result::<()>::Ok(())
//! })
//! .unwrap();
//! ```

mod by_type;
mod carrier;
mod key;
mod predefined;

pub(crate) use by_type::Pins;
pub use by_type::{AnyCommunicator, AttributeKey, CommAttribute};
pub use carrier::{Carrier, CommKey, DatatypeKey, Kind};
pub use key::{Callbacks, CallbacksBuilder, Key};
pub use predefined::PredefinedAttributes;

/// The traits of this module.
pub mod traits {
    pub use super::CommAttribute;
}
