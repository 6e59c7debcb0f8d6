//! The collectives that give their result. The twins allocate it too, and exchange counts where these do.

use rmpi_safe::prelude::*;

use crate::bench::{Bench, Row};
use crate::collectives::SIZES;

fn ours<'a>(b: &Bench<'a>) -> &'a [u64] {
    &b.sent[..b.len_of(b.rank)]
}

/// A part for each rank, whose lengths alternate.
fn parts<'a>(b: &Bench<'a>, first: usize) -> Vec<&'a [u64]> {
    (0..b.ranks).map(|rank| &b.sent[rank * b.len..][..b.len_of(first + rank)]).collect()
}

pub(crate) const CASES: &[Row] = &[
    ("all_reduce", &[8], |b| b.time(|b| b.world.all_reduce(b.sent[0], Op::Sum).map(|sum| b.got[0] = sum))),
    ("scan", &[8], |b| b.time(|b| b.world.scan(b.sent[0], Op::Sum).map(|sum| b.got[0] = sum))),
    ("gather", &[8], |b| b.time_value(|b| Ok(b.world.gather(b.root, b.sent[0])?.unwrap_or_default()))),
    ("all_gather", &[8], |b| b.time_value(|b| b.world.all_gather(b.sent[0]))),
    ("all_to_all", SIZES, |b| b.time_value(|b| b.world.all_to_all(&b.sent[..b.ranks * b.len]))),
    ("reduce_scatter", SIZES, |b| {
        b.time_value(|b| b.world.reduce_scatter(&b.sent[..b.ranks * b.len], Op::Sum))
    }),
    ("broadcast_vec", SIZES, |b| {
        b.time_value(|b| {
            b.world
                .broadcast_vec(b.root, if b.root as usize == b.rank { b.data().to_vec() } else { Vec::new() })
        })
    }),
    ("gather_vec", SIZES, |b| b.time_value(|b| Ok(b.world.gather_vec(b.root, ours(b))?.unwrap_or_default()))),
    ("scatter_parts", SIZES, |b| {
        let parts = parts(b, 0);
        b.time_value(|b| b.world.scatter_parts(b.root, &parts))
    }),
    ("all_gather_vec", SIZES, |b| b.time_value(|b| b.world.all_gather_vec(ours(b)))),
    ("all_to_all_parts", SIZES, |b| {
        let parts = parts(b, b.rank);
        b.time_value(|b| Ok(b.world.all_to_all_parts(&parts)?.swap_remove(0)))
    }),
];
