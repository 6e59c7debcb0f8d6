//! Several threads of a rank at work at once. A size is their number, and the time is for each thread's operation.

use std::thread;

use rmpi_safe::Tag;
use rmpi_safe::prelude::*;

use crate::bench::{Bench, Row};

const THREADS: &[usize] = &[1, 2, 4];

/// Times `operation` on threads of the first so many `ranks`. It gets the thread's number, and gives its result.
fn on_threads(b: &mut Bench, ranks: usize, operation: &(dyn Fn(usize) -> Result<u64> + Sync)) -> Result<()> {
    b.time_rounds(b.size, &mut |b, rounds| {
        let count = if b.rank < ranks { b.size } else { 0 };
        b.result = thread::scope(|threads| {
            let start = |index| threads.spawn(move || (0..rounds).try_fold(0, |_, _| operation(index)));
            let started: Vec<_> = (0..count).map(start).collect();
            started.into_iter().map(|thread| thread.join().expect("it does not panic")).collect::<Result<_>>()
        })?;
        b.world.try_barrier()
    })
}

pub(crate) const CASES: &[Row] = &[
    ("exchange", THREADS, |b| {
        let (world, route, sent) = (b.world, Route::new(b.peer, b.peer), b.sent);
        on_threads(b, 2, &|index| {
            Ok(world.exchange(route.with_tags(index as Tag, index as Tag), &sent[index])?.0)
        })
    }),
    ("allreduce", THREADS, |b| {
        let (comms, sent): (Vec<_>, _) = ((0..b.size).map(|_| b.world.duplicate()).collect(), b.sent);
        on_threads(b, 2, &|index| comms[index].all_reduce(sent[index], Op::Sum))
    }),
    ("to_self", THREADS, |b| {
        let (world, route, sent) = (b.world, Route::new(0, 0), b.sent);
        on_threads(b, 1, &|index| {
            Ok(world.exchange(route.with_tags(index as Tag, index as Tag), &sent[index])?.0)
        })
    }),
    ("counter", THREADS, |b| {
        let window = Window::<u64>::allocate(b.world, 1)?;
        let epoch = window.lock_all()?;
        on_threads(b, 1, &|_| epoch.fetch_and_op(1, 0, 1, Op::Sum).and(epoch.flush(1)).map(|()| 1))
    }),
];
