//! The one import point for what the lock-free protocols are built from. `tests/loom` has its twin.

pub(crate) use std::sync::Arc;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};
pub(crate) use std::thread::yield_now;
pub(crate) use std::thread_local;

pub(crate) use crate::os::{futex, membarrier};
