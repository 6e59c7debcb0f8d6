//! Frames side by side in one message of the system MPI.
//!
//! A frame is its header, the length of its payload, and that payload in whole words.

use zerocopy::IntoBytes;

use crate::transport::Header;

/// The words of a packet.
pub(super) type Packet = Vec<u64>;

/// The longest packet. With its own header, it is within the 64 KiB that Open MPI sends over TCP without asking.
pub(super) const PACKET_WORDS: usize = ((64 << 10) - 256) / 8;

const HEAD_WORDS: usize = size_of::<Header>() / 8 + 1;

/// The longest payload of one frame.
pub(super) const MAX_PAYLOAD: usize = (PACKET_WORDS - HEAD_WORDS) * 8;

/// The packet by which a rank says that it has finalized. It is too short to be a frame.
pub(super) const FAREWELL: [u64; 1] = [0];

fn frame_words(len: usize) -> usize {
    HEAD_WORDS + len.div_ceil(8)
}

/// Whether one more frame with `len` bytes of payload fits.
pub(super) fn has_room(packet: &Packet, len: usize) -> bool {
    packet.len() + frame_words(len) <= PACKET_WORDS
}

/// Adds a frame, and gives its payload to be filled.
pub(super) fn append(packet: &mut Packet, header: Header, len: usize) -> &mut [u8] {
    let start = packet.len();
    packet.extend(header);
    packet.push(len as u64);
    packet.resize(start + frame_words(len), 0);
    &mut packet[start + HEAD_WORDS..].as_mut_bytes()[..len]
}

/// The first frame of `words`, and the number of words that it takes.
pub(super) fn first_frame(words: &[u64]) -> (&Header, &[u8], usize) {
    let (header, rest) = words.split_first_chunk().expect("a packet holds whole frames");
    let len = rest[0] as usize;
    (header, &rest[1..].as_bytes()[..len], frame_words(len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_every_length_come_out_as_they_went_in() {
        let (mut packet, mut lengths) = (Packet::new(), Vec::new());
        for len in (0..).take_while(|&len| len < 400) {
            if has_room(&packet, len) {
                append(&mut packet, [len as u64, 1, 2], len).fill(len as u8);
                lengths.push(len);
            }
        }
        assert!(lengths.len() > 300 && lengths.len() < 400 && packet.len() <= PACKET_WORDS);
        let mut rest = &packet[..];
        for len in lengths {
            let (header, payload, words) = first_frame(rest);
            assert_eq!((header, payload), (&[len as u64, 1, 2], &vec![len as u8; len][..]));
            rest = &rest[words..];
        }
        assert!(rest.is_empty());
        assert!(has_room(&Packet::new(), MAX_PAYLOAD) && !has_room(&Packet::new(), MAX_PAYLOAD + 1));
    }
}
