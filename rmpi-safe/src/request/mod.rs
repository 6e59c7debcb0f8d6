//! Operations that have started and are not known to be complete.
//!
//! | Request | Its buffers are | If it is dropped early |
//! |---|---|---|
//! | [`Request`], rsmpi's | borrowed, within a [`scope`] | a panic |
//! | [`WaitGuard`], [`CancelGuard`] | the same | it is completed |
//! | [`OwnedRequest`] | moved in, and returned | a receive is cancelled, anything else goes on |
//! | [`PersistentRequest`] | moved in, and lent between runs | the same |
//!
//! To complete several, put scoped requests in the [`RequestCollection`] of a [`multiple_scope`], owned ones in a
//! [`RequestSet`], and persistent ones in a slice, which has the methods of [`PersistentRequests`].

mod collection;
mod generalized;
mod guard;
mod owned;
mod persistent;
mod scope;
mod scoped;
mod set;
mod stationary;

pub use collection::{RequestCollection, multiple_scope};
pub use generalized::Completer;
pub use guard::{CancelGuard, WaitGuard};
pub use owned::{OnDrop, OwnedRequest};
pub use persistent::{PersistentRequest, PersistentRequests};
pub use scope::{LocalScope, Scope, StaticScope, scope};
pub(crate) use scoped::Started;
pub use scoped::{Request, wait_any};
pub use set::RequestSet;
pub(crate) use stationary::Stationary;
