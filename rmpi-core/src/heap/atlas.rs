//! Where a buffer lies in the job's file, and how a process reaches one that it has not mapped.
//!
//! The file is mapped in *spans* as they are needed. Spans overlap, so that a piece never lies across two.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::SINGLE_COPY_BYTES;
use super::arena::Arena;
use crate::error::Result;
use crate::job::Member;
use crate::mutex::lock;
use crate::os::memory::Mapping;

/// The most bytes that are reached at a time.
pub(crate) const LONGEST_REACH: usize = 256 << 10;
/// The distance between the starts of two spans.
const STRIDE: u64 = 256 << 20;
/// How many spans stay mapped.
const MOST_SPANS: usize = 1024;

/// An offset into the job's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct Place(NonZeroU64);

/// An `Option<Place>` as it travels between processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct Whereabouts(pub(crate) u64);

impl From<Option<Place>> for Whereabouts {
    fn from(place: Option<Place>) -> Self {
        Self(place.map_or(0, Place::offset))
    }
}

impl Whereabouts {
    pub(crate) fn place(self) -> Option<Place> {
        NonZeroU64::new(self.0).map(Place)
    }
}

/// The length and offset of each long lease that this process has mapped, by its address.
static CHARTED: RwLock<BTreeMap<usize, (usize, u64)>> = RwLock::new(BTreeMap::new());
static SPANS: Mutex<BTreeMap<u64, Arc<Mapping>>> = Mutex::new(BTreeMap::new());

/// Lets [`Place::of`] find buffers in a mapping. Drop it before the mapping.
#[derive(Debug)]
pub(super) struct Chart(usize);

impl Chart {
    /// Of a mapping that starts at `offset`, unless no buffer in it could be worth finding.
    pub(super) fn of(mapping: &Mapping, offset: u64) -> Option<Self> {
        (mapping.len() >= SINGLE_COPY_BYTES).then(|| {
            let address = mapping.bytes(0, 0).addr().get();
            CHARTED.write().unwrap_or_else(PoisonError::into_inner).insert(address, (mapping.len(), offset));
            Self(address)
        })
    }
}

impl Drop for Chart {
    fn drop(&mut self) {
        CHARTED.write().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}

/// Some bytes of the file, which stay mapped while this lives.
pub(crate) struct Reached {
    span: Arc<Mapping>,
    start: usize,
    len: usize,
}

impl Reached {
    pub(crate) fn as_ptr(&self) -> NonNull<u8> {
        self.bytes(0, self.len)
    }

    /// The address of `len` of its bytes. It panics unless they are all inside.
    pub(crate) fn bytes(&self, offset: usize, len: usize) -> NonNull<u8> {
        assert!(offset + len <= self.len);
        self.span.bytes(self.start + offset, len)
    }
}

impl Place {
    /// Where the `len` bytes at `first` lie, if that is in the job's file.
    pub(crate) fn of(first: *const u8, len: usize) -> Option<Self> {
        let offset = Arena::get().and_then(|arena| arena.offset_of(first)).or_else(|| {
            let charted = CHARTED.read().unwrap_or_else(PoisonError::into_inner);
            let (base, &(mapped, offset)) = charted.range(..=first.addr()).next_back()?;
            (first.addr() - base + len <= mapped).then(|| offset + (first.addr() - base) as u64)
        });
        Whereabouts(offset?).place()
    }

    /// Whether [`of`](Self::of) could find anything now.
    pub(crate) fn are_any() -> bool {
        Arena::get().is_some() || !CHARTED.read().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub(crate) fn offset(self) -> u64 {
        self.0.get()
    }

    /// Maps `len` bytes, at most [`LONGEST_REACH`], from `skip` bytes further on. Touch them only while their
    /// owner allows it.
    pub(crate) fn reach(self, member: &Member, skip: usize, len: usize) -> Result<Reached> {
        assert!(len <= LONGEST_REACH);
        let offset = self.offset() + skip as u64;
        let (index, start) = (offset / STRIDE, (offset % STRIDE) as usize);
        let mut spans = lock(&SPANS);
        if let Some(span) = spans.get(&index) {
            return Ok(Reached { span: Arc::clone(span), start, len });
        }
        let map = || member.file().map_sparse(index * STRIDE, STRIDE as usize + LONGEST_REACH);
        let span = Arc::new(match (spans.len() < MOST_SPANS).then(map) {
            Some(Ok(span)) => span,
            // The others may be what has used up the addresses.
            _ => {
                spans.clear();
                map()?
            }
        });
        spans.insert(index, Arc::clone(&span));
        Ok(Reached { span, start, len })
    }
}
