//! Derived and padded datatypes. A size counts the bytes that are selected, or a padded struct's extent.

use std::hint::black_box;

use rmpi_safe::datatype::{Representation, bytes_of_mut, pack_into};
use rmpi_safe::prelude::*;

use crate::bench::{Bench, Row};

const SIZES: &[usize] = &[160, 4000, 160_000, 4_000_000];

#[derive(Clone, Copy, Default, Equivalence)]
struct Padded {
    word: u64,
    byte: u8,
    half: u32,
}

pub(crate) fn every_other(b: &Bench) -> Result<Selection<u64>> {
    Selection::strided(b.len, 1, 2)
}

fn irregular(b: &Bench) -> Result<Selection<u64>> {
    Selection::indices((0..b.len).map(|index| 2 * index + index * index % 7 % 2))
}

fn bounce(b: &mut Bench, selection: Selection<u64>) -> Result<()> {
    b.bounce(|b, sends| match sends {
        true => b.world.send_to(b.peer, 0, &selection.of(b.sent)?),
        false => b.world.receive_from_into(b.peer, 0, &mut selection.of_mut(b.got)?).map(drop),
    })
}

/// Runs `body` on structs to send, and on room for those of both ranks.
fn padded(b: &mut Bench, body: fn(&mut Bench, &[Padded], &mut [Padded]) -> Result<()>) -> Result<()> {
    let of_word = |&word: &u64| Padded { word, byte: word as u8, half: (word >> 8) as u32 };
    let sent: Vec<_> = b.sent[..b.len / 2].iter().map(of_word).collect();
    let mut got = vec![Padded::default(); b.len];
    body(b, &sent, &mut got)?;
    b.result = got.iter().map(|value| value.word ^ u64::from(value.byte) ^ u64::from(value.half)).collect();
    Ok(())
}

pub(crate) const CASES: &[Row] = &[
    ("strided", SIZES, |b| bounce(b, every_other(b)?)),
    ("blocks", SIZES, |b| bounce(b, Selection::strided(b.len / 10, 10, 20)?)),
    ("indexed", SIZES, |b| bounce(b, irregular(b)?)),
    ("subarray", SIZES, |b| {
        bounce(b, Selection::subarray(Subarray::new([b.len / 20, 5, 8], [0..b.len / 20, 0..4, 1..6]))?)
    }),
    ("pack", SIZES, |b| {
        let selection = irregular(b)?;
        b.time(|b| {
            pack_into(&selection.of(b.sent)?, bytes_of_mut(b.got), 0, Representation::Native).map(drop)
        })
    }),
    ("make_strided", &[4000], |b| b.time(|b| black_box(every_other(b)).map(drop))),
    ("make_indexed", &[160, 4000, 160_000], |b| b.time(|b| black_box(irregular(b)).map(drop))),
    ("bcast_strided", SIZES, |b| {
        let selection = every_other(b)?;
        b.got[..2 * b.len].copy_from_slice(&b.sent[..2 * b.len]);
        b.time(|b| {
            selection.of_mut(b.got).map(|mut data| b.world.process_at_rank(b.root).broadcast_into(&mut data))
        })
    }),
    ("padded", SIZES, |b| {
        padded(b, |b, sent, got| {
            b.bounce(|b, sends| match sends {
                true => b.world.send_to(b.peer, 0, sent),
                false => b.world.receive_from_into(b.peer, 0, got).map(drop),
            })
        })
    }),
    ("allgather_padded", SIZES, |b| {
        padded(b, |b, sent, got| b.time_call(|b| b.world.all_gather_into(sent, got)))
    }),
    ("allreduce_padded", SIZES, |b| {
        padded(b, |b, sent, got| {
            let combine =
                |left: &Padded, right: &Padded| Padded { word: left.word.wrapping_add(right.word), ..*left };
            let (op, got) = (ElementOperation::associative(combine), &mut got[..sent.len()]);
            b.time_call(|b| b.world.all_reduce_into(sent, got, &op))
        })
    }),
];
