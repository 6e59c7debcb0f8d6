//! Duplicates: the same ranks under a new id.

use zerocopy::IntoBytes;

use super::Comm;
use super::hints::Agreed;
use super::vote::{Ballot, Call};
use crate::attribute::{Copies, Host};
use crate::collective::{Collective, Turn};
use crate::datatype::BufferMut;
use crate::error::{Result, Subject};
use crate::ids::Rank;
use crate::info::Info;
use crate::message::{ContextId, Procedure};

impl Comm {
    /// A communicator of the same ranks and topology, whose traffic is apart from this one's. Collective.
    ///
    /// It gets the error handler, the attributes whose keys copy them, and every requested hint but the
    /// `mpi_assert_` ones, as they are at this call.
    ///
    /// # Errors
    /// A copy callback's. Other ranks still get their duplicate.
    #[inline]
    #[doc(alias("MPI_Comm_dup", "MPI_Comm_idup"))]
    pub fn duplicate(&self) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        self.duplicate_as(None)
    }

    /// Like [`duplicate`](Self::duplicate), but with the hints in `info` and no others.
    ///
    /// # Errors
    /// Also those of [`set_info`](Self::set_info).
    #[doc(alias("MPI_Comm_dup_with_info", "MPI_Comm_idup_with_info"))]
    pub fn duplicate_with_info(
        &self,
        info: &Info,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        self.duplicate_as(Some(info.clone()))
    }

    fn duplicate_as(
        &self,
        given: Option<Info>,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let must_vote = given.is_some() || self.is_inter();
        let info = given.unwrap_or_else(|| self.inherited_info());
        // Before the turn is taken, so that a callback can run collectives on this communicator.
        let (copies, handler) = (Copies::of(self), self.handler());
        self.procedure(move |this, mut turn| async move {
            let id = match must_vote {
                true => Box::pin(this.vote_on_duplicate(&mut turn, &info)).await,
                false => this.announce_id(&mut turn).await,
            };
            drop(turn);
            // Copies that were made must be deleted, and their callbacks need a communicator for that.
            let fallback = || this.engine().new_context_id();
            let duplicate =
                this.child(this.with_id(id.clone().unwrap_or_else(|_| fallback())), this.0.shape.clone());
            duplicate.set_handler(handler);
            let made = match id {
                Ok(_) => duplicate.take_hints(info).await,
                Err(error) => Err(error),
            };
            copies.give_to(&duplicate)?;
            made.inspect_err(|_| drop(duplicate.delete_attributes()))?;
            Ok(duplicate)
        })
    }

    /// With no arguments to agree on, rank 0 chooses the id and waits for nobody.
    async fn announce_id(&self, turn: &mut Turn) -> Result<ContextId> {
        let root = Rank(0);
        let mut id = if self.rank() == root { self.engine().new_context_id().0 } else { 0 };
        turn.perform(Collective::Broadcast { root, buffer: BufferMut::bytes(id.as_mut_bytes()) }).await?;
        Ok(ContextId(id))
    }

    async fn vote_on_duplicate(&self, turn: &mut Turn, info: &Info) -> Result<ContextId> {
        let ballot = Agreed::of(info).map(|agreed| (Ballot::default(), agreed));
        Ok(self.vote(turn, Call::Duplicate, ballot.as_ref().copied()).await?.id())
    }
}
