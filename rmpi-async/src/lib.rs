//! MPI as futures on tokio.
//!
//! ```
//! use rmpi_async::prelude::*;
//!
//! #[rmpi_async::main(ranks = 3)]
//! async fn main(world: AsyncComm) -> Result<()> {
//!     let window = AsyncWindow::from_vec(&world, vec![10 * world.rank()]).await?;
//!     let epoch = window.lock_all().await?;
//!     let (first, last) = tokio::try_join!(epoch.rget(0, 0, [0]), epoch.rget(2, 0, [0]))?;
//!     assert_eq!((first, last), ([0], [20]));
//!     epoch.close().await?;
//!     window.free().await
//! }
//! ```
//!
//! A call that returns a [`Completion`] starts its operation at once. No poll blocks or copies for long, and a task
//! that waits sleeps until another rank wakes it.

mod collectives;
mod comm;
mod completion;
mod epoch;
mod file;
mod lock;
mod messages;
mod partitioned;
pub mod prelude;
mod processes;
mod runtime;
mod window;

pub use comm::AsyncComm;
pub use completion::Completion;
pub use epoch::{AsyncEpoch, Fence, Locked, Started};
pub use file::{AsyncFile, delete_file};
pub use messages::Incoming;
pub use partitioned::{PartitionedArrival, PartitionedWait};
pub use rmpi_macros::{async_main as main, async_test as test};
pub use runtime::launch;
pub use window::{AsyncDynamicWindow, AsyncExposure, AsyncFrozen, AsyncWindow};

/// What the macros expand to.
#[doc(hidden)]
pub mod internal {
    pub use rmpi_safe::internal::{available_cores, launch, test};

    pub use crate::runtime::block_on;
}
