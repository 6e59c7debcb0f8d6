//! Operations that are awaited on a current-thread tokio runtime. The twins start a request and wait for it.

use std::mem::take;

use rmpi_async::prelude::*;
use tokio::runtime::Builder;

use crate::bench::{Bench, Row};

const SIZES: &[usize] = &[8, 1000, 20_008, 400_008];

fn awaited(b: &mut Bench, mut round: impl AsyncFnMut(&mut Bench, &AsyncComm) -> Result<()>) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let world = AsyncComm::new(SimpleCommunicator::world())?;
    b.time_rounds(1, &mut |b, rounds| {
        runtime.block_on(async {
            for _ in 0..rounds {
                b.root ^= 1;
                round(b, &world).await?;
            }
            Ok(())
        })
    })
}

pub(crate) const CASES: &[Row] = &[
    ("exchange", SIZES, |b| {
        let mut data = b.data().to_vec();
        b.result = vec![0; b.len];
        awaited(b, async |b, world| {
            let receive = world.receive_into(b.peer, 0, take(&mut b.result));
            data = world.send(b.peer, 0, take(&mut data)).await?;
            receive.await.map(|(values, _)| b.result = values)
        })
    }),
    ("receive_vec", SIZES, |b| {
        let mut data = b.data().to_vec();
        awaited(b, async |b, world| {
            let send = world.send(b.peer, 0, take(&mut data));
            (b.result, _) = world.receive_vec(b.peer, 0).await?;
            send.await.map(|values| data = values)
        })
    }),
    ("barrier", &[0], |b| awaited(b, async |_, world| world.barrier().await)),
    ("broadcast", SIZES, |b| {
        b.result = b.data().to_vec();
        awaited(b, async |b, world| {
            world.broadcast(b.root, take(&mut b.result)).await.map(|all| b.result = all)
        })
    }),
    ("all_reduce", SIZES, |b| {
        b.result = b.data().to_vec();
        awaited(b, async |b, world| {
            world.all_reduce(take(&mut b.result), Op::Sum).await.map(|all| b.result = all)
        })
    }),
    ("scan", &[8], |b| {
        awaited(b, async |b, world| world.scan(b.sent[0], Op::Sum).await.map(|sum| b.got[0] = sum))
    }),
    ("all_gather", &[8], |b| {
        awaited(b, async |b, world| world.all_gather(b.sent[0]).await.map(|all| b.result = all))
    }),
    ("counter", &[8], |b| {
        let window = AsyncWindow::from(Window::<u64>::allocate(b.world, 2)?);
        let mut epoch = None;
        awaited(b, async |b, _| {
            let epoch = match &epoch {
                Some(epoch) => epoch,
                None => epoch.insert(window.lock_all().await?),
            };
            epoch.fetch_and_op(b.peer, 0, 1, Op::Sum).await.map(|old| b.got[0] = old + 1)
        })
    }),
    ("lock_get", &[8], |b| {
        let window = AsyncWindow::from(Window::<u64>::allocate(b.world, 2)?);
        awaited(b, async |b, _| {
            let epoch = window.lock(b.peer, LockKind::Exclusive).await?;
            b.got[0] = epoch.load(b.peer, 0).await? + 1;
            epoch.close().await
        })
    }),
];
