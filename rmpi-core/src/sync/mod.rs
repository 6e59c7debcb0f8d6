//! Synchronisation protocols that know nothing of MPI.
//!
//! Each is a file that imports nothing but [`primitive`], so that `tests/loom` can compile the same file
//! against loom's versions.

pub(crate) mod biased;
pub(crate) mod doorbell;
pub(crate) mod gate;
pub(crate) mod joint_copy;
pub(crate) mod lock_word;
pub(crate) mod primitive;
pub(crate) mod ring;
pub(crate) mod visits;
pub(crate) mod watch;
