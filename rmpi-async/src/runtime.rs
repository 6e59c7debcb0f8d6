//! The runtime that `launch`, `main` and `test` start in each rank.

use rmpi_safe::launch::Outcome;
use rmpi_safe::topology::SimpleCommunicator;
use tokio::runtime::Builder;

use crate::AsyncComm;

/// Runs `body` on every rank of a job, as [`rmpi_safe::launch()`] does, in a tokio runtime of one thread.
///
/// Unlike [`main`](crate::main), this lets a program read its arguments before any rank starts.
///
/// ```
/// let greeting = "hello";
/// rmpi_async::launch(2, async |world| world.barrier().await.map(|()| println!("{greeting}"))).unwrap();
/// ```
pub fn launch<T: Outcome>(ranks: usize, body: impl AsyncFnOnce(AsyncComm) -> T) -> T {
    rmpi_safe::launch(ranks, |world| block_on(world, None, body))
}

/// Runs `body` on this thread alone, or beside this many workers. Tasks that it leaves behind are dropped.
pub fn block_on<T>(
    world: SimpleCommunicator,
    worker_threads: Option<usize>,
    body: impl AsyncFnOnce(AsyncComm) -> T,
) -> T {
    let mut builder =
        if worker_threads.is_some() { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder.worker_threads(worker_threads.unwrap_or(1)).enable_all().build();
    let world = AsyncComm::new(world).expect("MPI has just been initialized");
    runtime.expect("cannot start tokio's runtime").block_on(body(world))
}
