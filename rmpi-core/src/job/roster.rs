//! The start of the job's file: who has joined and who has finalized.

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::MAX_RANKS;
use crate::ensure;
use crate::error::Result;
use crate::os::memory::{Mapping, SharedFile, shared_struct};

shared_struct! {
    pub(super) struct Header {
        pub(super) heap_used: AtomicU64,
        pub(super) finalized: AtomicU32,
    }
}

shared_struct! {
    pub(super) struct Seat {
        pub(super) doorbell: AtomicU32,
        pub(super) state: AtomicU32,
    }
}

#[derive(Debug)]
pub(super) struct Roster {
    pub(super) file: SharedFile,
    pub(super) size: usize,
    mapping: Mapping,
}

impl Roster {
    pub(super) fn create(size: usize) -> Result<Self> {
        ensure!((1..=MAX_RANKS).contains(&size), Arg, "a job has 1 to {MAX_RANKS} ranks, not {size}");
        let file = SharedFile::create()?;
        let len = size_of::<Header>() + size * size_of::<Seat>();
        file.commit(0, len)?;
        Ok(Self { mapping: file.map(0, len)?, file, size })
    }

    pub(super) fn header(&self) -> &Header {
        self.mapping.get(0)
    }

    #[inline]
    pub(super) fn seats(&self) -> &[Seat] {
        self.mapping.slice(size_of::<Header>(), self.size)
    }
}
