//! Time against size. A size is just above a power of two, where a change of protocol costs most.

use std::hint::black_box;

use rmpi_safe::datatype::{bytes_of, bytes_of_mut};
use rmpi_safe::prelude::*;

use crate::bench::Row;

/// 1 byte, `2^k + 1` bytes, and 64 MiB.
const BYTES: [usize; 27] = {
    let (mut sizes, mut power) = ([1; 27], 1);
    while power < 26 {
        sizes[power] = (1 << power) + 1;
        power += 1;
    }
    sizes[26] = 64 << 20;
    sizes
};
/// One word, and `2^k + 1` words up to 16 MiB.
const WORDS: [usize; 22] = {
    let (mut sizes, mut power) = ([8; 22], 1);
    while power < 22 {
        sizes[power] = (8 << power) + 8;
        power += 1;
    }
    sizes
};
const UP_TO_4_MIB: &[usize] = BYTES.split_at(23).0;

/// Reads every cache line.
fn read(bytes: &[u8]) {
    black_box(bytes.iter().step_by(64).fold(0, |sum, &byte| byte ^ sum));
}

pub(crate) const CASES: &[Row] = &[
    ("pingpong", &BYTES, |b| {
        b.bounce(|b, sends| match sends {
            true => b.world.send_to(b.peer, 0, &bytes_of(b.sent)[..b.size]),
            false => b.world.receive_from_into(b.peer, 0, &mut bytes_of_mut(b.got)[..b.size]).map(drop),
        })
    }),
    // The sender has just written the data, and the receiver reads it.
    ("fresh", &BYTES, |b| {
        b.bounce(|b, sends| {
            let (ours, theirs) = bytes_of_mut(b.got)[..2 * b.size].split_at_mut(b.size);
            if sends {
                ours.fill(b.rank as u8 + 1);
                return b.world.send_to(b.peer, 0, ours);
            }
            b.world.receive_from_into(b.peer, 0, theirs).map(|_| read(theirs))
        })
    }),
    ("exchange", UP_TO_4_MIB, |b| {
        b.time(|b| {
            let (sent, got) = (&bytes_of(b.sent)[..b.size], &mut bytes_of_mut(b.got)[..b.size]);
            b.world.exchange_into(Route::new(b.peer, b.peer), sent, got).map(drop)
        })
    }),
    ("bcast", UP_TO_4_MIB, |b| {
        b.time_call(|b| {
            let data = &mut bytes_of_mut(b.got)[..b.size];
            if b.root as usize == b.rank {
                data.fill(b.rank as u8 + 1);
            }
            b.world.process_at_rank(b.root).broadcast_into(data);
            read(data);
        })
    }),
    ("allreduce", &WORDS, |b| {
        b.time_call(|b| {
            let (ours, sums) = b.got[..2 * b.len].split_at_mut(b.len);
            bytes_of_mut(ours).fill(b.rank as u8 + 1);
            b.world.all_reduce_into(ours, sums, SystemOperation::sum());
            read(bytes_of(sums));
        })
    }),
    ("put", &WORDS, |b| {
        b.with_window(|b, window| {
            let epoch = window.lock_all()?;
            b.on_origin(|b| epoch.put(b.peer, 1, b.data()).and_then(|()| epoch.flush(b.peer)))
        })
    }),
];
