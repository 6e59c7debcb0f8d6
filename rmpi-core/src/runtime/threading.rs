//! The levels of thread support.

use crate::error;
use crate::error::Result;

/// How a program says that it will use threads. rmpi is always thread-safe, and reports the level asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// There is one thread.
    Single,
    /// Only the thread that initialized calls MPI.
    Funneled,
    /// Threads call MPI one at a time.
    Serialized,
    /// Threads call MPI as they like.
    Multiple,
}

impl Threading {
    /// The hint whose value is a level's [name](Self::name).
    pub(super) const KEY: &str = "thread_level";

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Single => "MPI_THREAD_SINGLE",
            Self::Funneled => "MPI_THREAD_FUNNELED",
            Self::Serialized => "MPI_THREAD_SERIALIZED",
            Self::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }

    pub(super) fn named(name: &str) -> Result<Self> {
        let level = (0..4).map(Self::from).find(|level| level.name() == name.trim());
        level.ok_or_else(|| {
            error!(InfoValue, "thread_level is {name:?}, and no level such as MPI_THREAD_MULTIPLE")
        })
    }
}

impl From<i32> for Threading {
    /// The level with this number, counting from 0 for `Single`.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    fn from(level: i32) -> Self {
        match level {
            0 => Self::Single,
            1 => Self::Funneled,
            2 => Self::Serialized,
            3 => Self::Multiple,
            _ => panic!("{level} is not a level of thread support"),
        }
    }
}
