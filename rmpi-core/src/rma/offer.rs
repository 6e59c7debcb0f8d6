//! What each rank brings to a new window, and the layout that all ranks derive from that alike.

use std::fmt;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::PIECE_BYTES;
use super::hints::Wishes;
use super::part::Part;
use super::stripes::{self, Stripes};
use super::window::Flavor;
use crate::collective::{Collective, PartsMut, Turn};
use crate::datatype::{Buffer, BufferMut, Signature};
use crate::error::Result;
use crate::heap::{Extent, MAX_BYTES};
use crate::os::memory::{check_room, page_size};
use crate::{ensure, error};

/// The ways to make a window. All its ranks use the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constructor {
    Allocate,
    Shared,
    Moved,
    Over,
    InPlace,
    Dynamic,
}

impl Constructor {
    const DESCRIPTIONS: [&str; 6] = [
        "that is allocated",
        "that is shared",
        "that is made from a vector",
        "that lies over a buffer",
        "that exposes memory in place",
        "that is dynamic",
    ];

    pub(super) fn flavor(self) -> Flavor {
        match self {
            Self::Allocate => Flavor::Allocate,
            Self::Shared => Flavor::Shared,
            Self::Moved | Self::Over | Self::InPlace => Flavor::Create,
            Self::Dynamic => Flavor::Dynamic,
        }
    }

    /// Whether the parts lie where nothing but the window can reach them.
    pub(super) fn owns_memory(self) -> bool {
        matches!(self, Self::Allocate | Self::Shared | Self::Moved)
    }
}

impl fmt::Display for Constructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::DESCRIPTIONS[*self as usize])
    }
}

/// What ranks compare of their element types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Element {
    pub(super) size: usize,
    pub(super) align: u32,
    pub(super) signature: u32,
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, align, signature } = *self;
        write!(f, "{} (size {size}, alignment {align})", Signature::from_bits(signature))
    }
}

#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Offer {
    /// A fresh context id. The window takes rank 0's.
    pub(super) id: u64,
    pub(super) size: usize,
    pub(super) unit: usize,
    pub(super) element: Element,
    pub(super) wishes: Wishes,
    /// The buffer that the part lies in, or the token of a vector that stays where it is.
    pub(super) extent: Extent,
    /// The part's offset in that buffer or, for a vector, in the job's file. Otherwise its address in this process.
    pub(super) start: usize,
    /// The lease that this rank has to spare, if any.
    pub(super) spare: Extent,
    pub(super) process: i32,
    pub(super) constructor: u32,
}

impl Offer {
    /// Whether the part is a vector that stays where it is.
    pub(super) fn is_adopted(&self) -> bool {
        self.constructor == Constructor::Moved as u32 && self.extent != Extent::default()
    }
}

/// Shows every rank every rank's value.
pub(super) async fn gather<T>(turn: &mut Turn, ranks: usize, ours: T) -> Result<Vec<T>>
where
    T: FromBytes + IntoBytes + Immutable + Clone,
{
    let mut all = vec![<T as FromZeros>::new_zeroed(); ranks];
    let receive = PartsMut::Even(BufferMut::bytes(all.as_mut_bytes()));
    turn.perform(Collective::AllGather { send: Some(Buffer::bytes(ours.as_bytes())), receive }).await?;
    Ok(all)
}

/// Where one part's things lie in the window's lease.
#[derive(Clone, Copy, Debug)]
pub(super) struct Berth {
    pub(super) head: usize,
    pub(super) stripes: usize,
    pub(super) data: usize,
}

/// The layout of a window's lease on one node: all heads, then all data.
#[derive(Debug)]
pub(super) struct Arrangement {
    /// Absent for ranks on other nodes.
    pub(super) berths: Vec<Option<Berth>>,
    /// How much of it its maker commits. Each rank commits its own part of the rest, and so gets memory near it.
    pub(super) committed: usize,
    pub(super) len: usize,
    pub(super) contiguous: bool,
}

impl Arrangement {
    /// That of the ranks that are `near`, whose offers have been [checked](check).
    pub(super) fn of(constructor: Constructor, offers: &[Offer], near: &[bool]) -> Result<Self> {
        let width = offers[0].wishes.stripe_width();
        let contiguous =
            constructor == Constructor::Shared && offers.iter().any(|offer| offer.wishes.noncontiguous == 0);
        let mut len = 0;
        let mut head = |offer: &Offer| {
            let stripes = if constructor == Constructor::Dynamic {
                stripes::MOST
            } else {
                Stripes::count(offer.size, width)
            };
            let head = len;
            len += Part::head_len(stripes, offers.len());
            Berth { head, stripes, data: 0 }
        };
        let mut berths: Vec<_> =
            offers.iter().zip(near).map(|(offer, near)| near.then(|| head(offer))).collect();
        let heads_len = len;
        if constructor.owns_memory() {
            let is_large = offers.iter().any(|offer| offer.size >= page_size());
            // Small parts share pages, but no pair of cache lines.
            let least = (offers[0].element.align as usize).max(if is_large { page_size() } else { 128 });
            let strictest = offers.iter().map(|offer| offer.wishes.alignment()).fold(least, usize::max);
            len = len.next_multiple_of(strictest);
            for (berth, offer) in berths.iter_mut().zip(offers) {
                let Some(berth) = berth.as_mut().filter(|_| !offer.is_adopted()) else { continue };
                berth.data =
                    if contiguous { len } else { len.next_multiple_of(least.max(offer.wishes.alignment())) };
                len = berth.data + offer.size;
                ensure!(len <= MAX_BYTES, NoMem, "cannot get more than {MAX_BYTES} bytes of shared memory");
            }
            check_room(len)?;
        }
        let committed = if len <= PIECE_BYTES { len } else { heads_len };
        Ok(Self { berths, committed, len, contiguous })
    }
}

/// Fails on every rank alike, if the offers do not fit together.
pub(super) fn check(offers: &[Offer]) -> Result<()> {
    Wishes::check_all(offers.iter().map(|offer| offer.wishes))?;
    let first = offers[0];
    for (rank, &offer) in offers.iter().enumerate() {
        if offer.constructor != first.constructor {
            let [ours, theirs] =
                [first, offer].map(|offer| Constructor::DESCRIPTIONS[offer.constructor as usize]);
            return Err(error!(RmaFlavor, "rank 0 makes a window {ours}, but rank {rank} one {theirs}"));
        }
        let (ours, theirs) = (first.element, offer.element);
        ensure!(
            ours == theirs,
            Type,
            "a window's elements are {ours} on rank 0, but {theirs} on rank {rank}"
        );
        let (ours, theirs) = (first.size, offer.size);
        ensure!(
            first.wishes.same_size == 0 || ours == theirs,
            Size,
            "parts of {ours} bytes on rank 0 and {theirs} on rank {rank} break the hint same_size"
        );
        let (ours, theirs) = (first.unit, offer.unit);
        ensure!(
            first.wishes.same_unit == 0 || ours == theirs,
            Disp,
            "units of {ours} bytes on rank 0 and {theirs} on rank {rank} break the hint same_disp_unit"
        );
    }
    Ok(())
}
