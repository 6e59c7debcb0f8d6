//! The book's "Async RMA".

// ANCHOR: main
use rmpi_async::prelude::*;

#[rmpi_async::main(ranks = 4)]
async fn main(world: AsyncComm) -> Result<()> {
    both_neighbours(&world).await?;
    signals(&world).await?;
    heartbeat(&world).await?;
    async_library(&world).await
}
// ANCHOR_END: main

// ANCHOR: both_neighbours
async fn both_neighbours(world: &AsyncComm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let window = AsyncWindow::from_vec(world, vec![10 * rank; 2]).await?;
    let epoch = window.lock_all().await?;

    let left = epoch.rget((rank + size - 1) % size, 0, vec![0; 2]);
    let right = epoch.rget((rank + 1) % size, 0, vec![0; 2]);
    let (left, right) = tokio::try_join!(left, right)?;
    println!("rank {rank} lies between {left:?} and {right:?}");

    epoch.close().await?;
    window.free().await
}
// ANCHOR_END: both_neighbours

/* ANCHOR: both_neighbours_prints
rank 0 lies between [30, 30] and [10, 10]
rank 1 lies between [0, 0] and [20, 20]
rank 2 lies between [10, 10] and [30, 30]
rank 3 lies between [20, 20] and [0, 0]
ANCHOR_END: both_neighbours_prints */

// ANCHOR: signals
async fn signals(world: &AsyncComm) -> Result<()> {
    const ARRIVED: usize = 0; // A counter, and after it a slot for each rank.
    let (rank, size) = (world.rank(), world.size());
    let window = AsyncWindow::<i32>::allocate(world, 1 + size as usize).await?;
    let epoch = window.lock_all().await?;

    // A task of its own sends this rank's result to rank 0.
    let sender = tokio::spawn({
        let epoch = epoch.clone();
        async move {
            epoch.rput_signal(0, 1 + rank as usize, [100 + rank], (ARRIVED, 1, Op::Sum)).await
        }
    });
    if rank == 0 {
        epoch.wait_until(ARRIVED, |count| count == size).await?;
        println!("results: {:?}", epoch.rget(0, 1, vec![0; size as usize]).await?);
    }
    sender.await.expect("the task does not panic")?;

    epoch.close().await?;
    window.free().await
}
// ANCHOR_END: signals

/* ANCHOR: signals_prints
results: [100, 101, 102, 103]
ANCHOR_END: signals_prints */

// ANCHOR: heartbeat
use std::time::Duration;

async fn heartbeat(world: &AsyncComm) -> Result<()> {
    if world.rank() > 0 {
        world.send(0, 0, world.rank()).await?;
        return Ok(());
    }
    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    let (mut sum, mut missing) = (0, world.size() - 1);
    while missing > 0 {
        tokio::select! {
            message = world.receive::<i32>(ANY_SOURCE, 0) => {
                sum += message?.0;
                missing -= 1;
            }
            _ = ticks.tick() => eprintln!("waiting for {missing} more"),
        }
    }
    println!("the others sent {sum}");
    Ok(())
}
// ANCHOR_END: heartbeat

/* ANCHOR: heartbeat_prints
the others sent 6
ANCHOR_END: heartbeat_prints */

// ANCHOR: async_library
use tokio::sync::OnceCell;

async fn async_library(comm: &AsyncComm) -> Result<()> {
    static KEY: CommKey<OnceCell<AsyncComm>> = CommKey::new();
    let cell = KEY.get_or_insert_with(comm, || Ok(OnceCell::new()))?;
    let private = cell.get_or_try_init(|| comm.duplicate()).await?;
    assert_eq!(private.all_reduce(1, Op::Sum).await?, comm.size());
    Ok(())
}
// ANCHOR_END: async_library
