//! Collectives through rsmpi's traits, and other patterns of all ranks. A size is one rank's part.

use std::hint::black_box;

use rmpi_safe::Count;
use rmpi_safe::collective::{AllReduce, InPlace, NeighborAllToAll};
use rmpi_safe::datatype::{Partition, PartitionMut};
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use crate::bench::{Bench, Row};

pub(crate) const SIZES: &[usize] = &[8, 1000, 20_008, 400_008];
const SHORT: &[usize] = &[8, 20_008];

/// The counts and displacements of parts whose lengths come from the rank.
fn partition(b: &Bench, len: impl Fn(usize) -> usize) -> (Vec<Count>, Vec<Count>) {
    (0..b.ranks).map(|rank| (len(rank) as Count, (rank * b.len) as Count)).unzip()
}

fn broadcast(b: &mut Bench, root: fn(&Bench) -> Rank) -> Result<()> {
    b.result = b.data().to_vec();
    b.time_call(|b| b.world.process_at_rank(root(b)).broadcast_into(&mut b.result))
}

fn reduce(b: &mut Bench, root: Rank) {
    let process = b.world.process_at_rank(root);
    match root as usize == b.rank {
        true => process.reduce_into_root(b.data(), &mut b.got[..b.len], SystemOperation::sum()),
        false => process.reduce_into(b.data(), SystemOperation::sum()),
    }
}

pub(crate) const CASES: &[Row] = &[
    ("barrier", &[0], |b| b.time_call(|b| b.world.barrier())),
    ("bcast", SIZES, |b| broadcast(b, |b| b.root)),
    ("bcast_from_0", SIZES, |b| broadcast(b, |_| 0)),
    ("reduce", SIZES, |b| b.time_call(|b| reduce(b, b.root))),
    ("reduce_to_0", SIZES, |b| b.time_call(|b| reduce(b, 0))),
    ("allreduce", SIZES, |b| {
        b.time_call(|b| b.world.all_reduce_into(b.data(), &mut b.got[..b.len], Op::Sum))
    }),
    ("allreduce_in_place", SIZES, |b| {
        b.result = b.data().to_vec();
        b.time(|b| {
            b.world.collective(AllReduce { send: InPlace, receive: &mut b.result, op: Op::Sum }).map(drop)
        })
    }),
    ("scan", SIZES, |b| b.time_call(|b| b.world.scan_into(b.data(), &mut b.got[..b.len], Op::Sum))),
    ("exscan", SIZES, |b| {
        b.time_call(|b| b.world.exclusive_scan_into(b.data(), &mut b.got[..b.len], Op::Sum))
    }),
    ("reduce_scatter", SIZES, |b| {
        b.time_call(|b| {
            b.world.reduce_scatter_block_into(&b.sent[..b.ranks * b.len], &mut b.got[..b.len], Op::Sum)
        })
    }),
    ("gather", SIZES, |b| {
        b.time_call(|b| match b.world.process_at_rank(b.root) {
            root if b.root as usize == b.rank => {
                root.gather_into_root(b.data(), &mut b.got[..b.ranks * b.len])
            }
            root => root.gather_into(b.data()),
        })
    }),
    ("scatter", SIZES, |b| {
        b.time_call(|b| match (b.world.process_at_rank(b.root), &mut b.got[..b.len]) {
            (root, got) if b.root as usize == b.rank => {
                root.scatter_into_root(&b.sent[..b.ranks * b.len], got)
            }
            (root, got) => root.scatter_into(got),
        })
    }),
    ("allgather", SIZES, |b| {
        b.time_call(|b| b.world.all_gather_into(b.data(), &mut b.got[..b.ranks * b.len]))
    }),
    ("alltoall", SIZES, |b| {
        let len = b.ranks * b.len;
        b.time_call(|b| b.world.all_to_all_into(&b.sent[..len], &mut b.got[..len]))
    }),
    ("gatherv", SIZES, |b| {
        let ((counts, starts), data) = (partition(b, |rank| b.len_of(rank)), &b.sent[..b.len_of(b.rank)]);
        b.time_call(|b| match b.world.process_at_rank(b.root) {
            root if b.root as usize == b.rank => {
                root.gather_varcount_into_root(data, &mut PartitionMut::new(b.got, &counts[..], &starts[..]));
            }
            root => root.gather_varcount_into(data),
        })
    }),
    ("scatterv", SIZES, |b| {
        let ((counts, starts), len) = (partition(b, |rank| b.len_of(rank)), b.len_of(b.rank));
        b.time_call(|b| match (b.world.process_at_rank(b.root), &mut b.got[..len]) {
            (root, got) if b.root as usize == b.rank => {
                root.scatter_varcount_into_root(&Partition::new(b.sent, &counts[..], &starts[..]), got);
            }
            (root, got) => root.scatter_varcount_into(got),
        })
    }),
    ("allgatherv", SIZES, |b| {
        let ((counts, starts), data) = (partition(b, |rank| b.len_of(rank)), &b.sent[..b.len_of(b.rank)]);
        b.time_call(|b| {
            b.world.all_gather_varcount_into(data, &mut PartitionMut::new(b.got, &counts[..], &starts[..]))
        })
    }),
    ("alltoallv", SIZES, |b| {
        let (counts, starts) = partition(b, |rank| b.len_of(rank + b.rank));
        b.time_call(|b| {
            let mut got = PartitionMut::new(b.got, &counts[..], &starts[..]);
            b.world.all_to_all_varcount_into(&Partition::new(b.sent, &counts[..], &starts[..]), &mut got);
        })
    }),
    ("neighbor_alltoall", SIZES, |b| {
        let line = b.world.create_cartesian_communicator(&[b.ranks as Count], &[false], false);
        let (line, len) = (line.expect("every rank is in the grid"), 2 * b.len);
        b.time(|b| {
            line.collective(NeighborAllToAll { send: &b.sent[..len], receive: &mut b.got[..len] }).map(drop)
        })
    }),
    ("ibarrier", &[0], |b| b.time_call(|b| b.world.immediate_barrier().wait_without_status())),
    ("ibcast", SHORT, |b| {
        b.result = b.data().to_vec();
        b.time_call(|b| {
            let root = b.world.process_at_rank(b.root);
            scope(|scope| root.immediate_broadcast_into(scope, &mut b.result).wait_without_status());
        })
    }),
    ("ialltoall", SHORT, |b| {
        b.time_call(|b| {
            let (sent, got) = (&b.sent[..b.ranks * b.len], &mut b.got[..b.ranks * b.len]);
            scope(|scope| b.world.immediate_all_to_all_into(scope, sent, got).wait_without_status());
        })
    }),
    ("persistent_allreduce", SHORT, |b| {
        let call = AllReduce { send: b.data().to_vec(), receive: vec![0; b.len], op: Op::Sum };
        let mut request = b.world.persistent_collective(call)?;
        b.time(|_| request.start().and(request.wait()).map(drop))?;
        request.into_buffer().map(|call| b.result = call.receive)
    }),
    ("ring", SIZES, |b| {
        let [lower, higher] = b.neighbors();
        b.time(|b| b.world.exchange_into(Route::new(higher, lower), b.data(), &mut b.got[..b.len]).map(drop))
    }),
    // Rank 0 answers whoever asks.
    ("server", SHORT, |b| {
        b.time(|b| {
            if b.rank > 0 {
                return b.world.exchange_into(Route::new(0, 0), b.data(), &mut b.got[..b.len]).map(drop);
            }
            (1..b.ranks).try_for_each(|_| {
                let status = b.world.receive_from_into(ANY_SOURCE, ANY_TAG, &mut b.got[..b.len])?;
                b.got[..b.len].fill(0);
                b.world.send_to(status.source_rank(), 0, b.data())
            })
        })
    }),
    ("dup", &[0], |b| b.time_call(|b| black_box(b.world.duplicate()).barrier())),
    ("split", &[0], |b| {
        b.time_call(|b| drop(black_box(b.world.split_by_color(Color::with_value(b.rank as i32 % 2)))))
    }),
    ("cart_create", &[0], |b| {
        b.time_call(|b| {
            drop(black_box(b.world.create_cartesian_communicator(&[b.ranks as Count], &[true], false)))
        })
    }),
];
