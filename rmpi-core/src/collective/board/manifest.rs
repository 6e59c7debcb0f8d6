//! A post that lists the parts that a rank sends, and holds the short ones.
//!
//! It starts with an entry for each part, in the order of their targets. The short parts follow, up to the first that
//! has no room. If not even the entries have, the post is empty.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::medium::{MAX_RANKS, SMALLEST_CHUNK};
use super::uneven::Sends;
use crate::collective::heading::{Heading, Tense};
use crate::datatype::{BufferMut, Signature};
use crate::ensure;
use crate::error::Result;
use crate::stores::Stores;

/// The most that a manifest takes.
pub(super) const ROOM: usize = 16 << 10;
/// A longer part is quicker as a message.
pub(super) const SHORT: usize = 4 << 10;
/// The target of a part that goes to all.
const ALL: u8 = u8::MAX;

const _: () = assert!(MAX_RANKS * size_of::<Entry>() <= SMALLEST_CHUNK && ROOM <= u16::MAX as usize);

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
struct Entry {
    len: u64,
    signature: u32,
    /// Where the data starts, or would. So the first entry's is the end of the entries.
    offset: u16,
    target: u8,
    is_posted: u8,
}

/// What a manifest will hold.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) len: usize,
    /// How many of the short parts.
    pub(super) posted: usize,
}

impl Plan {
    #[inline]
    pub(super) fn write(self, sends: &Sends<'_>, post: &mut [u8]) {
        let (mut offset, mut left) = (sends.len() * size_of::<Entry>(), self.posted);
        for (index, (target, data)) in sends.iter().enumerate().filter(|_| self.len > 0) {
            let (len, is_posted) = (data.len(), data.len() <= SHORT && left > 0);
            let entry = Entry {
                len: len as u64,
                signature: data.signature().to_bits(),
                offset: offset as u16,
                target: target.map_or(ALL, |rank| rank as u8),
                is_posted: is_posted.into(),
            };
            post[index * size_of::<Entry>()..][..size_of::<Entry>()].copy_from_slice(entry.as_bytes());
            if is_posted {
                data.pack_for_peer(0, &mut post[offset..][..len], Stores::Cached);
                (offset, left) = (offset + len, left - 1);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Manifest<'a>(pub(super) &'a [u8]);

/// One part in a manifest.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) len: usize,
    signature: Signature,
    /// Absent if it is a message.
    pub(super) data: Option<&'a [u8]>,
}

impl<'a> Manifest<'a> {
    /// Plans one of at most `room` bytes.
    #[inline]
    pub(super) fn plan(sends: &Sends<'_>, room: usize) -> Plan {
        let (mut plan, room) = (Plan { len: sends.len() * size_of::<Entry>(), posted: 0 }, room.min(ROOM));
        if plan.len > room {
            return Plan { len: 0, posted: 0 };
        }
        for len in sends.iter().map(|(_, data)| data.len()).filter(|&len| len <= SHORT) {
            if plan.len + len > room {
                break;
            }
            plan = Plan { len: plan.len + len, posted: plan.posted + 1 };
        }
        plan
    }

    /// The part for `rank` that has `nth` others for it before it.
    #[inline]
    pub(super) fn find(self, rank: usize, nth: usize) -> Option<Item<'a>> {
        let (first, _) = Entry::ref_from_prefix(self.0).ok()?;
        let entries = <[Entry]>::ref_from_bytes(&self.0[..first.offset.into()]).ok()?;
        let entry = entries.get(entries.partition_point(|entry| usize::from(entry.target) < rank) + nth)?;
        let len = entry.len as usize;
        (entry.target == ALL || usize::from(entry.target) == rank).then(|| Item {
            len,
            signature: Signature::from_bits(entry.signature),
            data: (entry.is_posted != 0).then(|| &self.0[entry.offset.into()..][..len]),
        })
    }
}

impl Item<'_> {
    /// Fails unless this part of the rank `source` has `len` bytes.
    #[inline]
    pub(super) fn check_len(self, heading: Heading, source: usize, len: usize) -> Result<()> {
        if self.len == len {
            Ok(())
        } else {
            Err(heading.other_length(len, source, self.len, Tense::Present))
        }
    }

    /// Fails unless this part of the rank `source` fills `room`.
    #[inline]
    pub(super) fn check(self, heading: Heading, source: usize, room: &BufferMut<'_>) -> Result<()> {
        self.check_len(heading, source, room.len())?;
        let (ours, theirs) = (room.layout(), self.signature);
        ensure!(
            room.accepts(theirs, self.len),
            Type,
            "this rank is in {heading} of {ours}, but rank {source} has {theirs}"
        );
        Ok(())
    }
}
