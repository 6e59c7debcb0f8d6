//! The runtime that `main` and `test` start in each rank.

use rmpi_safe::topology::SimpleCommunicator;
use tokio::runtime::Builder;

use crate::AsyncComm;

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
