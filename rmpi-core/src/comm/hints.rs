//! A communicator's hints: those that were given, and those in use.

use typed_builder::TypedBuilder;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Comm;
use super::vote::{Ballot, Call};
use crate::collective::Turn;
use crate::error::Result;
use crate::info::{ASSERTED_KINDS, Info};
use crate::message::Procedure;

const NO_ANY_TAG: &str = "mpi_assert_no_any_tag";
const NO_ANY_SOURCE: &str = "mpi_assert_no_any_source";
const EXACT_LENGTH: &str = "mpi_assert_exact_length";
const ALLOW_OVERTAKING: &str = "mpi_assert_allow_overtaking";
const STRICT_ORDERING: &str = "mpi_assert_strict_persistent_collective_ordering";
const SHARED_MEMORY: &str = "use_shared_memory";

/// The assertions that are true or, by default, false.
const ASSERTIONS: [&str; 5] = [NO_ANY_TAG, NO_ANY_SOURCE, EXACT_LENGTH, ALLOW_OVERTAKING, STRICT_ORDERING];

/// The hints that all ranks must give alike.
const AGREED: [&str; 2] = [STRICT_ORDERING, SHARED_MEMORY];

/// The hints that rmpi knows for a communicator. Convert them into an [`Info`], which gets those that were set.
///
/// ```
/// # use rmpi_core::{comm::CommHints, info::Info};
/// let info: Info = CommHints::builder().no_any_tag(true).build().into();
/// assert_eq!(info, Info::from([("mpi_assert_no_any_tag", "true")]));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, TypedBuilder)]
#[builder(field_defaults(default, setter(strip_option)))]
pub struct CommHints {
    /// `mpi_assert_no_any_tag`: this rank never receives or probes with any tag. Doing so is an error.
    no_any_tag: Option<bool>,
    /// `mpi_assert_no_any_source`: this rank never receives or probes from any source. Doing so is an error.
    no_any_source: Option<bool>,
    /// `mpi_assert_exact_length`: messages fill this rank's receive buffers. A shorter one is an error.
    exact_length: Option<bool>,
    /// `mpi_assert_allow_overtaking`: this rank does not rely on the order of messages. rmpi keeps it anyway.
    allow_overtaking: Option<bool>,
    /// `mpi_assert_strict_persistent_collective_ordering`: all ranks start persistent collectives in one order.
    /// All ranks must give it alike.
    strict_persistent_collective_ordering: Option<bool>,
    /// `mpi_assert_memory_alloc_kinds`: the only kinds of memory that buffers lie in, between commas.
    #[builder(setter(into))]
    memory_alloc_kinds: Option<String>,
    /// `use_shared_memory`: whether collectives use an area of shared memory instead of messages. If it is not
    /// set, rmpi chooses. All ranks must give it alike.
    use_shared_memory: Option<bool>,
}

impl From<CommHints> for Info {
    fn from(hints: CommHints) -> Self {
        let flags = [
            (NO_ANY_TAG, hints.no_any_tag),
            (NO_ANY_SOURCE, hints.no_any_source),
            (EXACT_LENGTH, hints.exact_length),
            (ALLOW_OVERTAKING, hints.allow_overtaking),
            (STRICT_ORDERING, hints.strict_persistent_collective_ordering),
            (SHARED_MEMORY, hints.use_shared_memory),
        ];
        let flags = flags.map(|(key, flag)| (key, flag.as_ref().map(bool::to_string)));
        Self::of_present(flags.into_iter().chain([(ASSERTED_KINDS, hints.memory_alloc_kinds)]))
    }
}

/// What a rank gave for each of [`AGREED`]: 0 for nothing, 1 for false and 2 for true.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Agreed([u8; AGREED.len()]);

impl Agreed {
    /// Checks the value of every key in `info` that rmpi knows.
    pub(super) fn of(info: &Info) -> Result<Self> {
        let mut agreed = Self::default();
        for key in ASSERTIONS {
            info.boolean(key)?;
        }
        for (code, key) in agreed.0.iter_mut().zip(AGREED) {
            *code = info.boolean(key)?.map_or(0, |flag| 1 + u8::from(flag));
        }
        Ok(agreed)
    }

    /// A key on which the two differ.
    pub(super) fn difference(self, other: Self) -> Option<&'static str> {
        (0..AGREED.len()).find(|&index| self.0[index] != other.0[index]).map(|index| AGREED[index])
    }
}

impl Comm {
    /// Every hint that was given, as it was typed, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.0.hints.requested()
    }

    /// The hints in use: MPI's with their defaults, and each given one that is honoured, as it was typed.
    #[doc(alias = "MPI_Comm_get_info")]
    pub fn info(&self) -> Info {
        let mut info = self.0.hints.in_use(ASSERTIONS.map(|key| (key, "false")).into());
        let requested = self.requested_info();
        // A yes that had to wait for memory comes into use as soon as the team gets some.
        if requested.boolean(SHARED_MEMORY) == Ok(Some(self.team().uses_shared_memory())) {
            info.extend(requested.get(SHARED_MEMORY).map(|wish| (SHARED_MEMORY, wish)));
        }
        info
    }

    /// The hints that a duplicate gets. Whoever makes it has promised nothing, so assertions stay behind.
    pub(super) fn inherited_info(&self) -> Info {
        let mut info = self.requested_info();
        info.retain(|key, _| !key.starts_with("mpi_assert_"));
        info
    }

    /// Adds hints, or replaces their values. Collective.
    ///
    /// # Errors
    /// On all ranks, and with nothing changed, if a known key has an invalid value on any of them, or a hint
    /// that must agree does not.
    #[doc(alias = "MPI_Comm_set_info")]
    pub fn set_info(&self, info: &Info) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        let info = info.clone();
        self.procedure(|this, mut turn| async move {
            let ballot = Agreed::of(&info).map(|agreed| (Ballot::default(), agreed));
            this.vote(&mut turn, Call::SetInfo, ballot.as_ref().copied()).await?;
            this.apply(Some(&mut turn), info).await
        })
    }

    /// Gives a new communicator hints on which its ranks have voted.
    pub(super) async fn take_hints(&self, info: Info) -> Result<()> {
        if info.is_empty() {
            return Ok(());
        }
        // A turn that runs no collective counts as abandoned.
        let mut turn = info.get(SHARED_MEMORY).map(|_| self.team().turn());
        Box::pin(self.apply(turn.as_mut(), info)).await
    }

    /// `turn` is needed for [`SHARED_MEMORY`] only.
    async fn apply(&self, turn: Option<&mut Turn>, given: Info) -> Result<()> {
        let shared_memory = given.boolean(SHARED_MEMORY)?;
        if let (Some(turn), Some(_)) = (turn, shared_memory) {
            turn.set_shared_memory(shared_memory).await?;
        }
        let hints = &self.0.hints;
        hints.record(given, |key| ASSERTIONS.contains(&key));
        self.forbid_wildcards(hints.holds(NO_ANY_SOURCE), hints.holds(NO_ANY_TAG));
        self.demand_exact_length(hints.holds(EXACT_LENGTH));
        Ok(())
    }
}
