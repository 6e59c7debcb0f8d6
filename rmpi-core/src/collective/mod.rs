//! Operations that all ranks of a communicator or window take part in.
//!
//! A [`Collective`] describes one call and a [`Team`] carries it out. Each algorithm can stop and go on, so the
//! blocking, nonblocking and persistent forms differ only in who drives it. A team runs its calls one at a time and
//! in order (`turn`). Within one group they go over `messages` or through a `board` in shared memory. Those
//! across several `nodes` and those `between` two groups are built on both.

mod audit;
mod between;
mod board;
mod call;
mod carrier;
mod counted;
mod dispatch;
mod heading;
mod journal;
mod link;
mod messages;
mod nodes;
mod parts;
mod queue;
mod reduction;
mod team;
mod turn;

pub(crate) use audit::audit;
pub use board::limit_shared_memory;
pub use call::{Collective, Neighborhood, ROOT};
pub use counted::{Counted, Growable, Pattern};
pub use parts::{Divided, Few, Parts, PartsMut};
pub(crate) use queue::{Queue, Ticket};
pub use reduction::Reduction;
pub use team::Team;
pub(crate) use turn::Turn;
