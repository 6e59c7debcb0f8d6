//! Many things at once. A size is their number, and the time is for each.

use std::hint::black_box;

use rmpi_safe::Tag;
use rmpi_safe::prelude::*;
use rmpi_safe::request::{multiple_scope, scope};

use crate::bench::{Bench, Row};

const SOME: &[usize] = &[10, 100, 1000];
const MORE: &[usize] = &[100, 1000, 10_000];

/// Rank 1 posts receives, each with a tag of its own, before rank 0 sends from the last to the first.
fn posted(b: &mut Bench, source: Rank) -> Result<()> {
    b.time_each(b.size, |b| {
        if b.leads() {
            b.world.barrier();
            return (0..b.size).rev().try_for_each(|tag| b.world.send_to(b.peer, tag as Tag, &b.sent[tag]));
        }
        let start = |tag| b.world.start_receive::<u64>(source, tag as Tag);
        let mut requests: RequestSet<_> = (0..b.size).map(start).collect::<Result<_>>()?;
        b.world.barrier();
        requests.wait_all().map(|all| b.got.iter_mut().zip(all).for_each(|(place, (word, _))| *place = word))
    })
}

fn keys(b: &Bench, comm: &SimpleCommunicator) -> Result<Vec<CommKey<u64>>> {
    let key = |&word| {
        let key = CommKey::builder().on_duplicate(|_, &word| Ok(Some(word))).build();
        key.set(comm, word).map(|()| key)
    };
    b.sent[..b.size].iter().map(key).collect()
}

pub(crate) const CASES: &[Row] = &[
    ("requests", MORE, |b| {
        b.time_each(b.size, |b| {
            let (peer, sent) = (b.other(), &b.sent[..b.size]);
            scope(|scope| {
                let mut requests = Vec::with_capacity(2 * b.size);
                requests
                    .extend(b.got[..b.size].iter_mut().map(|word| peer.immediate_receive_into(scope, word)));
                requests.extend(sent.iter().map(|word| peer.immediate_send(scope, word)));
                requests.into_iter().for_each(|request| request.wait_without_status());
            });
            Ok(())
        })
    }),
    ("wait_any", SOME, |b| {
        b.time_each(b.size, |b| {
            let (peer, sent) = (b.other(), &b.sent[..b.size]);
            multiple_scope(b.size, |scope, requests| {
                b.got[..b.size]
                    .iter_mut()
                    .for_each(|word| _ = requests.add(peer.immediate_receive_into(scope, word)));
                sent.iter().for_each(|word| peer.send(word));
                while requests.wait_any().is_some() {}
            });
            Ok(())
        })
    }),
    ("posted", MORE, |b| posted(b, b.peer)),
    ("posted_any_source", SOME, |b| posted(b, ANY_SOURCE)),
    // The messages are there before they are received, from the last to the first.
    ("unexpected", SOME, |b| {
        b.time_each(b.size, |b| {
            let peer = b.other();
            scope(|scope| {
                let start = |tag: usize| peer.immediate_send_with_tag(scope, &b.sent[tag], tag as Tag);
                let sends: Vec<_> = (0..b.size).map(start).collect();
                (0..b.size).rev().for_each(|tag| _ = peer.receive_into_with_tag(&mut b.got[tag], tag as Tag));
                sends.into_iter().for_each(|request| request.wait_without_status());
            });
            Ok(())
        })
    }),
    ("collectives", SOME, |b| {
        b.time_each(b.size, |b| {
            scope(|scope| {
                let start = |(word, sum)| b.world.immediate_all_reduce_into(scope, word, sum, Op::Sum);
                let requests: Vec<_> = b.sent.iter().zip(&mut b.got[..b.size]).map(start).collect();
                requests.into_iter().for_each(|request| request.wait_without_status());
            });
            Ok(())
        })
    }),
    ("make_communicators", SOME, |b| {
        b.time_each(b.size, |b| {
            (0..b.size).map(|_| b.world.try_duplicate()).collect::<Result<Vec<_>>>().map(drop)
        })
    }),
    // Intel MPI aborts in a collective on one of 1,000 communicators.
    ("use_communicators", &[10, 100], |b| {
        let comms: Vec<_> = (0..b.size).map(|_| b.world.duplicate()).collect();
        b.time_each(b.size, |b| {
            for ((comm, word), sum) in comms.iter().zip(b.sent).zip(&mut *b.got) {
                comm.exchange_into(Route::new(b.peer, b.peer), word, sum)?;
                comm.all_reduce_into(word, sum, Op::Sum);
            }
            Ok(())
        })
    }),
    ("get_attributes", SOME, |b| {
        let comm = b.world.duplicate();
        let keys = keys(b, &comm)?;
        b.time_each(b.size, |b| {
            keys.iter().zip(&mut *b.got).for_each(|(key, word)| *word = key.get_copy(&comm).unwrap_or(0));
            Ok(())
        })
    }),
    ("set_attributes", SOME, |b| {
        let comm = b.world.duplicate();
        let keys = keys(b, &comm)?;
        b.time_each(b.size, |_| keys.iter().try_for_each(|key| key.set(&comm, 1)))
    }),
    ("copy_attributes", SOME, |b| {
        let comm = b.world.duplicate();
        let keys = keys(b, &comm)?;
        b.time_each(b.size, |b| {
            comm.try_duplicate().map(|copy| b.got[0] = keys[1].get_copy(&copy).unwrap_or(0))
        })
    }),
    ("attach_regions", SOME, |b| {
        let (window, mut memory) = (DynamicWindow::<u64>::new(b.world)?, vec![vec![0; 512]; b.size]);
        b.time_each(b.size, |_| {
            let regions: Vec<_> =
                memory.drain(..).map(|data| window.attach(data)).collect::<Result<_, _>>()?;
            memory.extend(regions.into_iter().map(|region| black_box(region).detach()));
            Ok(())
        })?;
        window.free()
    }),
    ("use_regions", SOME, |b| {
        let window = DynamicWindow::<u64>::new(b.world)?;
        let attach = |&word| window.attach(vec![word; 512]);
        let regions: Vec<_> = b.sent[..b.size].iter().map(attach).collect::<Result<_, _>>()?;
        let ours: Vec<_> = regions.iter().map(|region| region.address()).collect();
        let (theirs, _) = b.world.exchange_vec(Route::new(b.peer, b.peer), &ours)?;
        let epoch = window.lock_all()?;
        b.time_each(b.size, |b| {
            let get = |(&at, word)| epoch.get(b.peer, at, word).and(epoch.flush(b.peer));
            theirs.iter().zip(b.got.chunks_mut(1)).try_for_each(get)
        })?;
        epoch.close().and(window.free())
    }),
];
