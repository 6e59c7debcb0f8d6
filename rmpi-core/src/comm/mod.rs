//! Communicators: a context for messages, and what MPI hangs on it.

use std::ops::Deref;
use std::sync::Arc;

use crate::attribute::{Attributes, Host};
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
    attributes: Attributes<Comm>,
}

impl Comm {
    pub(crate) fn new(id: ContextId, group: Group) -> Self {
        Self(Arc::new(Parts {
            context: Context::new(id, group.clone(), group),
            attributes: Attributes::default(),
        }))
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
