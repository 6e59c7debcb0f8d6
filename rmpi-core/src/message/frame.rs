//! The frames that ranks exchange, and how they fit in a transport's header.
//!
//! A message that the receiver has promised to buffer goes at once, as `Message` and `More`. Any other, and
//! every synchronous one, starts with an `Offer`; the receiver answers `Accept` when a receive has matched,
//! and `Data` follows, unless both lend their buffers (`far`, `single_copy`).

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::envelope::{ContextId, Envelope};
use super::joint::SlotId;
use super::lull::Notice;
use super::operation::OperationId;
use super::reading::Introduction;
use crate::datatype::Signature;
use crate::heap::{Place, Whereabouts};
use crate::ids::{Rank, Tag};
use crate::transport::Header;

/// The longest message that a `Message` frame can announce.
pub(super) const MAX_EAGER: usize = (1 << 24) - 1;

/// Whether an operation lets another than its own rank touch its buffer, and how a peer finds it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lending<T> {
    No,
    ToSystem,
    ToPeer(T),
}

impl<T> Lending<T> {
    fn encode(self, name: impl FnOnce(T) -> u64) -> u64 {
        match self {
            Self::No => 0,
            Self::ToSystem => 1,
            Self::ToPeer(it) => name(it) + 2,
        }
    }

    fn decode(number: u64, named: impl FnOnce(u64) -> T) -> Self {
        match number {
            0 => Self::No,
            1 => Self::ToSystem,
            _ => Self::ToPeer(named(number - 2)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Frame {
    /// The payload is the start of a message of `len` bytes.
    Message { envelope: Envelope, signature: Signature, len: usize },
    /// The payload continues the last `Message`.
    More,
    /// The payload is the [`Terms`] and then, if the message `is_paid` for with credit and not lent, all of it.
    Offer { envelope: Envelope, signature: Signature, is_paid: bool, lending: Lending<SlotId> },
    /// A receive has matched an offer. If it lends its buffer too, no `Data` is to follow.
    Accept { send: OperationId, receive: OperationId, lending: Lending<Place> },
    /// The message of one of the receiver's operations has been copied from buffer to buffer. `ours` does not travel:
    /// it is the sender's operation, which is over when the frame has left.
    Copied { operation: OperationId, ours: Option<OperationId> },
    /// The receiver has copied the first `len` bytes of an offer and can get no more. `Data` is to bring the rest.
    Resume { send: OperationId, receive: OperationId, len: usize },
    /// The sender asks whether the receiver can read its memory.
    Introduce(Introduction),
    /// The sender can.
    Readable,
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
const COPIED: u8 = 9;
const RESUME: u8 = 10;
const INTRODUCE: u8 = 11;
const READABLE: u8 = 12;

impl Frame {
    /// The first word has the kind, a 24-bit number and a 32-bit number. An envelope fills the others.
    #[inline(always)]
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
            Self::Offer { envelope, signature, is_paid, lending } => {
                let short = usize::from(is_paid) | (lending.encode(|slot| slot.0.into()) as usize) << 1;
                addressed(first(OFFER, short, signature.to_bits()), envelope)
            }
            Self::Accept { send, receive, lending } => {
                [first(ACCEPT, 0, send.0), receive.0.into(), lending.encode(Place::offset)]
            }
            Self::Copied { operation, .. } => [first(COPIED, 0, operation.0), 0, 0],
            Self::Resume { send, receive, len } => [first(RESUME, 0, send.0), receive.0.into(), len as u64],
            Self::Introduce(Introduction { process, address, secret }) => {
                [first(INTRODUCE, 0, process.cast_unsigned()), address, secret]
            }
            Self::Readable => [first(READABLE, 0, 0), 0, 0],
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
            OFFER => {
                let lending = Lending::decode(short as u64 >> 1, |slot| SlotId(slot as u16));
                Self::Offer { envelope, signature, is_paid: short & 1 != 0, lending }
            }
            ACCEPT => {
                let place = |offset| Whereabouts(offset).place().expect("the file starts with the roster");
                Self::Accept {
                    send: id,
                    receive: OperationId(second as u32),
                    lending: Lending::decode(third, place),
                }
            }
            COPIED => Self::Copied { operation: id, ours: None },
            RESUME => Self::Resume { send: id, receive: OperationId(second as u32), len: third as usize },
            INTRODUCE => {
                Self::Introduce(Introduction { process: long.cast_signed(), address: second, secret: third })
            }
            READABLE => Self::Readable,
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
