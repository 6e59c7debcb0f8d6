//! What a message is matched by.

use std::fmt;

use crate::ids::{Peer, Rank, Tag};

/// Keeps one communicator's traffic apart from all others'. An id is never used twice in a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ContextId(pub(crate) u64);

impl ContextId {
    /// The low bits tell apart the contexts that belong to one communicator or window.
    const LANE_BITS: u32 = 2;
    const PEER_BITS: u32 = 22;
    const SERVICE: u64 = 1 << 63;
    const PARTITIONED: u64 = 1 << 62;

    pub(crate) const WORLD: Self = Self(0);
    /// All ranks use the same id, as none of these messages leaves its rank.
    pub(crate) const SELF: Self = Self(1 << Self::LANE_BITS);

    /// Where the ranks of a job meet to make communicators that have no parent.
    pub(crate) const LOBBY: Self = Self(2 << Self::LANE_BITS);

    /// The `serial`th id, counting from one, that `maker` has made.
    pub(super) fn new(maker: Peer, serial: u64) -> Self {
        Self((serial << Self::PEER_BITS | u64::from(maker.0)) << Self::LANE_BITS)
    }

    /// An id that differs from all others of any job, but for a chance of one in 2^60 each.
    pub(crate) fn from_random(bits: u64) -> Self {
        Self(bits).object()
    }

    /// One of the four ids that come with each new one. Lane 0 is the user's.
    pub(crate) fn lane(self, lane: u8) -> Self {
        debug_assert!(lane < 1 << Self::LANE_BITS);
        Self(self.0 & !0 << Self::LANE_BITS | u64::from(lane))
    }

    /// The id, with lanes of its own, of the messages of a [service](super::Engine::serve). They still move while a
    /// rank finalizes, and so waiting for one from such a rank is not in vain.
    pub(crate) fn service(self) -> Self {
        Self(self.0 | Self::SERVICE)
    }

    /// The id under which a communicator's partitioned sends find their receives.
    pub(crate) fn partitioned(self) -> Self {
        Self(self.0 | Self::PARTITIONED)
    }

    /// The id of the communicator or window that this one comes with.
    pub(crate) fn object(self) -> Self {
        Self(self.lane(0).0 & !(Self::SERVICE | Self::PARTITIONED))
    }

    /// Whether the messages with this id are the program's own.
    pub(super) fn is_users(self) -> bool {
        self == self.object() && self != Self::LOBBY
    }

    #[inline]
    pub(super) fn is_service(self) -> bool {
        self.0 & Self::SERVICE != 0
    }
}

/// What tells apart objects that have no name: the serial number and its maker.
impl fmt::Display for ContextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.0 >> Self::LANE_BITS;
        write!(f, "#{}.{}", id >> Self::PEER_BITS, id & ((1 << Self::PEER_BITS) - 1))
    }
}

/// The address on a message. In a receive the source and the tag may be wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Envelope {
    pub(super) context: ContextId,
    pub(super) source: Rank,
    pub(super) tag: Tag,
}

/// What a receive asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    pub(super) wanted: Envelope,
    /// The only peer that can satisfy it, if there is just one.
    pub(super) from: Option<Peer>,
    /// Whether a message that does not fill the buffer is an error.
    pub(super) exact: bool,
}

/// Which wildcards a receive uses: one of four kinds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wildcards(pub(super) usize);

impl Wildcards {
    pub(super) const KINDS: usize = 4;
    const SOURCE: usize = 1;
    const TAG: usize = 2;
}

impl Envelope {
    /// Whether a receive with this envelope takes a message with that one.
    #[inline]
    pub(super) fn admits(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == Rank::ANY)
            && (self.tag == message.tag || self.tag == Tag::ANY)
    }

    #[inline]
    pub(super) fn wildcards(self) -> Wildcards {
        let source = usize::from(self.source == Rank::ANY) * Wildcards::SOURCE;
        Wildcards(source | (usize::from(self.tag == Tag::ANY) * Wildcards::TAG))
    }

    /// The envelope of those receives of one kind that take this message.
    #[inline]
    pub(super) fn widened(self, Wildcards(kind): Wildcards) -> Self {
        Self {
            context: self.context,
            source: if kind & Wildcards::SOURCE == 0 { self.source } else { Rank::ANY },
            tag: if kind & Wildcards::TAG == 0 { self.tag } else { Tag::ANY },
        }
    }

    /// All of it as one number, which hashes in one step.
    #[inline]
    pub(super) fn key(self) -> u128 {
        u128::from(self.context.0) << 64
            | u128::from(self.source.0 as u32) << 32
            | u128::from(self.tag.0 as u32)
    }
}
