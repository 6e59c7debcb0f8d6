//! `rmpi-safe`'s prelude, and the handles of this crate.

pub use rmpi_safe::prelude::*;

pub use crate::{
    AsyncComm, AsyncDynamicWindow, AsyncEpoch, AsyncFile, AsyncWindow, Completion, PartitionedArrival,
    PartitionedWait,
};
