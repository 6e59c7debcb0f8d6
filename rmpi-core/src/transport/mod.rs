//! Frames to a peer: the seam between MPI's protocols and what carries them.
//!
//! A frame is a [`Header`] that the transport does not read and a payload of bounded length. Frames from
//! one peer to another arrive whole and in order. No call blocks. A peer that may be asleep is woken when
//! a frame or room for one arrives. The transport trusts its caller.

mod shm;

pub(crate) use shm::{Arrival, Transport};

/// The fixed part of a frame.
pub(crate) type Header = [u64; 3];
