//! Files that ranks open together: MPI's input and output.
//!
//! A [`File`] has a communicator of its own, and a `view` that says which bytes this rank sees. An [`Access`] moves
//! data through the view: alone through the `sieve`, or in a collective through `two_phase`. Other collectives are
//! a [`Call`]. Every collective ends in a vote (`meeting`), so it fails on all ranks or on none.
//!
//! Each operation is written once, and blocks. Its nonblocking form runs the same code on a thread of the file's
//! (`lane`), so that no pass of progress ever waits for a disk.

mod access;
mod call;
mod coverage;
mod exclusion;
mod file;
mod lane;
mod meeting;
mod mode;
mod open;
mod representation;
mod run;
mod shared_pointer;
mod sieve;
mod stream;
mod stripes;
mod two_phase;
mod view;

pub use access::{Access, Ended, Intent, Manner, Position};
pub use call::Call;
pub use file::File;
pub use mode::Mode;
pub use open::{Opening, delete, start_delete};
pub use representation::{Converter, DataRepresentation};
pub use view::ViewPlan;
