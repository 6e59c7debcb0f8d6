//! Tests that run on real processes, in one binary so that they link quickly.

/// Makes tests of an `async fn` of the world: on a current-thread runtime, and as a task beside two workers.
macro_rules! on_both_runtimes {
    ($name:ident, $($job:tt)+) => {
        mod $name {
            use rmpi_async::prelude::*;

            #[rmpi_async::test($($job)+)]
            async fn alone(world: AsyncComm) -> Result<()> {
                super::$name(world).await
            }

            #[rmpi_async::test($($job)+, worker_threads = 2)]
            async fn with_workers(world: AsyncComm) -> Result<()> {
                tokio::spawn(super::$name(world)).await.unwrap()
            }
        }
    };
}

mod collectives;
mod cooperation;
mod epochs;
mod failure;
mod files;
mod handlers;
mod locks;
mod messages;
mod partitioned;
mod ring;
mod stress;
mod transfers;
