//! The frames that ranks exchange, and how they fit in a transport's header.
//!
//! A message that the receiver has promised to buffer goes at once, as `Message` and `More`. Any other, and
//! every synchronous one, starts with an `Offer`; the receiver answers `Accept` when a receive has matched,
//! and `Data` follows.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::envelope::{ContextId, Envelope};
use super::lull::Notice;
use super::operation::OperationId;
use crate::datatype::Signature;
use crate::ids::{Rank, Tag};
use crate::transport::Header;

/// The longest message that a `Message` frame can announce.
pub(super) const MAX_EAGER: usize = (1 << 24) - 1;

#[derive(Clone, Copy, Debug)]
pub(super) enum Frame {
    /// The payload is the start of a message of `len` bytes.
    Message { envelope: Envelope, signature: Signature, len: usize },
    /// The payload continues the last `Message`.
    More,
    /// The payload is the [`Terms`] and then, if `with_data`, the whole message. If the sender `lends` its buffer, the
    /// message can go from there to the receive's.
    Offer { envelope: Envelope, signature: Signature, with_data: bool, lends: bool },
    /// A receive has matched an offer. If it `lends` its buffer too, no `Data` is to follow.
    Accept { send: OperationId, receive: OperationId, lends: bool },
    /// The payload continues an accepted message.
    Data { receive: OperationId },
    /// The sender would like to take back an offer.
    Withdraw { envelope: Envelope, send: OperationId },
    /// An offer will never be accepted.
    Refuse { send: OperationId },
    /// The receiver has freed this much of its promised buffer space.
    Credit { bytes: usize },
    /// The sender has long been waiting for the receiver.
    Notice { context: ContextId, notice: Notice },
}

/// What an offer says beyond its header.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub(super) struct Terms {
    pub(super) len: u64,
    pub(super) send: u32,
}

const MESSAGE: u8 = 0;
const MORE: u8 = 1;
const OFFER: u8 = 2;
const ACCEPT: u8 = 3;
const DATA: u8 = 4;
const WITHDRAW: u8 = 5;
const REFUSE: u8 = 6;
const CREDIT: u8 = 7;
const NOTICE: u8 = 8;

impl Frame {
    /// The first word has the kind, a 24-bit number and a 32-bit number. An envelope fills the others.
    #[inline]
    pub(super) fn encode(self) -> Header {
        let first =
            |kind: u8, short: usize, long: u32| u64::from(kind) | (short as u64) << 8 | u64::from(long) << 32;
        let addressed = |first, Envelope { context, source, tag }| {
            [first, context.0, u64::from(source.0 as u32) | u64::from(tag.0 as u32) << 32]
        };
        match self {
            Self::Message { envelope, signature, len } => {
                addressed(first(MESSAGE, len, signature.to_bits()), envelope)
            }
            Self::More => [first(MORE, 0, 0), 0, 0],
            Self::Offer { envelope, signature, with_data, lends } => addressed(
                first(OFFER, usize::from(with_data) | usize::from(lends) << 1, signature.to_bits()),
                envelope,
            ),
            Self::Accept { send, receive, lends } => {
                [first(ACCEPT, lends.into(), send.0), receive.0.into(), 0]
            }
            Self::Data { receive } => [first(DATA, 0, receive.0), 0, 0],
            Self::Withdraw { envelope, send } => addressed(first(WITHDRAW, 0, send.0), envelope),
            Self::Refuse { send } => [first(REFUSE, 0, send.0), 0, 0],
            Self::Credit { bytes } => [first(CREDIT, 0, 0), bytes as u64, 0],
            Self::Notice { context, notice } => [first(NOTICE, 0, notice.number), context.0, notice.call],
        }
    }

    /// What the header says, if it is that of a `Message` whose `len` bytes are all in this frame.
    #[inline(always)]
    pub(super) fn decode_whole(header: &Header, len: usize) -> Option<(Envelope, Signature)> {
        if header[0] as u32 != u32::from(MESSAGE) | (len as u32) << 8 {
            return None;
        }
        Some((envelope_in(header), Signature::from_bits((header[0] >> 32) as u32)))
    }

    #[inline(always)]
    pub(super) fn decode(header @ &[first, second, third]: &Header) -> Self {
        let (short, long) = ((first as u32 >> 8) as usize, (first >> 32) as u32);
        let envelope = envelope_in(header);
        let (signature, id) = (Signature::from_bits(long), OperationId(long));
        match first as u8 {
            MESSAGE => Self::Message { envelope, signature, len: short },
            MORE => Self::More,
            OFFER => Self::Offer { envelope, signature, with_data: short & 1 != 0, lends: short & 2 != 0 },
            ACCEPT => Self::Accept { send: id, receive: OperationId(second as u32), lends: short == 1 },
            DATA => Self::Data { receive: id },
            WITHDRAW => Self::Withdraw { envelope, send: id },
            REFUSE => Self::Refuse { send: id },
            CREDIT => Self::Credit { bytes: second as usize },
            NOTICE => {
                Self::Notice { context: ContextId(second), notice: Notice { number: long, call: third } }
            }
            _ => unreachable!("a peer sent an unknown frame"),
        }
    }
}

#[inline(always)]
fn envelope_in(&[_, second, third]: &Header) -> Envelope {
    Envelope { context: ContextId(second), source: Rank(third as i32), tag: Tag((third >> 32) as i32) }
}
