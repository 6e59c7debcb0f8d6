//! Communicators: a context for messages, and what MPI hangs on it.

use std::ops::Deref;
use std::sync::Arc;

use crate::attribute::{Attributes, Host};
use crate::collective::Team;
use crate::group::Group;
use crate::message::{Context, ContextId};

/// A handle on a communicator. Clones are the same communicator; messages go through its [`Context`].
///
/// Its memory goes with the last handle. Whoever owns it frees it with [`Host::delete_attributes`].
#[derive(Clone)]
#[doc(alias = "MPI_Comm")]
pub struct Comm(Arc<Parts>);

struct Parts {
    context: Context,
    team: Team,
    attributes: Attributes<Comm>,
}

impl Comm {
    pub(crate) fn new(id: ContextId, group: Group) -> Self {
        let context = Context::new(id, group.clone(), group);
        Self(Arc::new(Parts { team: Team::new(&context), context, attributes: Attributes::default() }))
    }

    /// What runs this communicator's collectives.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.0.team
    }
}

impl Deref for Comm {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        &self.0.context
    }
}

impl Host for Comm {
    #[inline]
    fn attributes(&self) -> &Attributes<Self> {
        &self.0.attributes
    }
}
