//! MPI's predefined attributes.

use rmpi_core::ids;
use rmpi_core::runtime::environment;

use crate::Tag;
use crate::topology::{Communicator, Rank};

/// Facts about the job, which every communicator answers alike. They cannot be set or deleted.
pub trait PredefinedAttributes: Communicator {
    /// The largest tag that a message can have.
    #[doc(alias = "MPI_TAG_UB")]
    fn tag_upper_bound(&self) -> Tag {
        ids::Tag::MAX.0
    }

    /// Who can use files and the standard streams: [`ANY_SOURCE`](crate::point_to_point::ANY_SOURCE), since
    /// every rank can.
    #[doc(alias = "MPI_IO")]
    fn io_rank(&self) -> Rank {
        ids::Rank::ANY.0
    }

    /// Whether [`time`](crate::time) reads one clock on all ranks. It does unless the job spans nodes.
    #[doc(alias = "MPI_WTIME_IS_GLOBAL")]
    fn time_is_global(&self) -> bool {
        environment::time_is_global().expect("MPI is initialized if there is a communicator")
    }

    /// How many ranks could usefully run: the number of cores that the job may use, or of ranks if that is more.
    #[doc(alias = "MPI_UNIVERSE_SIZE")]
    fn universe_size(&self) -> usize {
        environment::universe_size().expect("MPI is initialized if there is a communicator")
    }

    /// The place of this rank's program in `rmpirun A : B`, counting from 0.
    #[doc(alias = "MPI_APPNUM")]
    fn app_number(&self) -> usize {
        environment::app_number().expect("MPI is initialized if there is a communicator")
    }
}

impl<C: Communicator + ?Sized> PredefinedAttributes for C {}
