//! A window's hints: those that were given, and those in use.

use std::sync::atomic::Ordering;

use typed_builder::TypedBuilder;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::offer::{Constructor, gather};
use super::state::Mode;
use super::stripes::DEFAULT_WIDTH;
use super::window::Window;
use crate::error::Result;
use crate::info::{ASSERTED_KINDS, Info};
use crate::message::Procedure;
use crate::os::memory::page_size;
use crate::{ensure, error};

const NO_LOCKS: &str = "no_locks";
const ORDERING: &str = "accumulate_ordering";
const OPS: &str = "accumulate_ops";
const SAME_SIZE: &str = "same_size";
const SAME_UNIT: &str = "same_disp_unit";
const GRANULARITY: &str = "mpi_accumulate_granularity";
const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

const DEFAULTS: [(&str, &str); 6] = [
    (NO_LOCKS, "false"),
    (ORDERING, "rar,raw,war,waw"),
    (OPS, "same_op_no_op"),
    (SAME_SIZE, "false"),
    (SAME_UNIT, "false"),
    (GRANULARITY, "0"),
];

/// The hints that rmpi knows for a window. Convert them into an [`Info`], which gets those that were set.
///
/// Only `no_locks`, the two on ordering and operators, and the kinds of memory count after the window is made.
///
/// ```
/// # use rmpi_core::{info::Info, rma::WindowHints};
/// let info: Info = WindowHints::builder().no_locks(true).build().into();
/// assert_eq!(info, Info::from([("no_locks", "true")]));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, TypedBuilder)]
#[builder(field_defaults(default, setter(strip_option)))]
pub struct WindowHints {
    /// `no_locks`: nobody locks this rank's part. Doing so is an error.
    no_locks: Option<bool>,
    /// `accumulate_ordering`: `none`, or some of `rar`, `raw`, `war` and `waw` between commas. rmpi keeps all four.
    #[builder(setter(into))]
    accumulate_ordering: Option<String>,
    /// `accumulate_ops`: `same_op` or `same_op_no_op`. rmpi lets any operators mix.
    #[builder(setter(into))]
    accumulate_ops: Option<String>,
    /// `same_size`: all parts are equally large. It is an error if they are not. All ranks must give it alike.
    same_size: Option<bool>,
    /// `same_disp_unit`: the same for the parts' units.
    same_disp_unit: Option<bool>,
    /// `mpi_accumulate_granularity`: the bytes that one lock of the accumulates covers, if it is a power of two.
    /// The default, 0, means 16 KiB. All ranks must give it alike.
    accumulate_granularity: Option<usize>,
    /// `alloc_shared_noncontig`: the parts of a shared window are aligned rather than adjacent, if all ranks say so.
    alloc_shared_noncontig: Option<bool>,
    /// `mpi_minimum_memory_alignment`: a power of two that this rank's part is aligned to, if that is at most a
    /// page and the parts need not be adjacent.
    minimum_memory_alignment: Option<usize>,
    /// `mpi_assert_memory_alloc_kinds`: the only kinds of memory that buffers lie in, between commas.
    #[builder(setter(into))]
    memory_alloc_kinds: Option<String>,
}

impl From<WindowHints> for Info {
    fn from(hints: WindowHints) -> Self {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let pairs = [
            (NO_LOCKS, text(hints.no_locks)),
            (ORDERING, hints.accumulate_ordering),
            (OPS, hints.accumulate_ops),
            (SAME_SIZE, text(hints.same_size)),
            (SAME_UNIT, text(hints.same_disp_unit)),
            (GRANULARITY, text(hints.accumulate_granularity)),
            (NONCONTIGUOUS, text(hints.alloc_shared_noncontig)),
            (ALIGNMENT, text(hints.minimum_memory_alignment)),
            (ASSERTED_KINDS, hints.memory_alloc_kinds),
        ];
        Self::of_present(pairs)
    }
}

/// What other ranks need to know of a rank's hints.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Wishes {
    granularity: usize,
    alignment: usize,
    pub(super) same_size: u8,
    pub(super) same_unit: u8,
    pub(super) noncontiguous: u8,
    /// Whether the rank's arguments were refused, so that the rest means nothing.
    invalid: u8,
    /// One more than the hint, or zero without it.
    no_locks: u8,
    unused: [u8; 3],
}

impl Wishes {
    pub(super) const INVALID: Self = Self {
        granularity: 0,
        alignment: 0,
        same_size: 0,
        same_unit: 0,
        noncontiguous: 0,
        invalid: 1,
        no_locks: 0,
        unused: [0; 3],
    };

    /// Checks the value of every key in `info` that rmpi knows.
    pub(super) fn of(info: &Info) -> Result<Self> {
        let flag = |key| info.boolean(key).map(|flag| u8::from(flag == Some(true)));
        let no_locks = info.boolean(NO_LOCKS)?.map_or(0, |flag| 1 + u8::from(flag));
        info.interpret(ORDERING, "none or some of rar, raw, war and waw", |value| {
            let is_order = |item: &str| ["rar", "raw", "war", "waw"].contains(&item.trim());
            (value == "none" || value.split(',').all(is_order)).then_some(())
        })?;
        info.interpret(OPS, "same_op or same_op_no_op", |value| {
            ["same_op", "same_op_no_op"].contains(&value).then_some(())
        })?;
        let alignment = info.interpret(ALIGNMENT, "a power of two", |value| {
            value.parse().ok().filter(|n: &usize| n.is_power_of_two())
        })?;
        Ok(Self {
            granularity: info.number(GRANULARITY)?.unwrap_or(0),
            alignment: alignment.unwrap_or(1),
            same_size: flag(SAME_SIZE)?,
            same_unit: flag(SAME_UNIT)?,
            noncontiguous: flag(NONCONTIGUOUS)?,
            no_locks,
            ..Self::default()
        })
    }

    /// Fails unless all ranks' arguments are valid, and alike where they must be.
    pub(super) fn check_all(all: impl Iterator<Item = Self> + Clone) -> Result<()> {
        if let Some(rank) = all.clone().position(|wishes| wishes.invalid != 0) {
            return Err(error!(Arg, "rank {rank} gave invalid arguments to this call on a window"));
        }
        let agreed = |wishes: Self| {
            [
                (SAME_SIZE, wishes.same_size.into()),
                (SAME_UNIT, wishes.same_unit.into()),
                (GRANULARITY, wishes.granularity),
            ]
        };
        let first = all.clone().next().map(agreed).unwrap_or_default();
        for (rank, wishes) in all.enumerate() {
            for ((key, value), (_, expected)) in agreed(wishes).into_iter().zip(first) {
                ensure!(
                    value == expected,
                    InfoValue,
                    "all ranks must give the hint {key} alike, but rank {rank} differs"
                );
            }
        }
        Ok(())
    }

    pub(super) fn no_locks(self) -> Option<bool> {
        self.no_locks.checked_sub(1).map(|flag| flag != 0)
    }

    pub(super) fn stripe_width(self) -> usize {
        if self.granularity.is_power_of_two() { self.granularity } else { DEFAULT_WIDTH }
    }

    /// What the rank's part is aligned to for its hint's sake.
    pub(super) fn alignment(self) -> usize {
        if self.alignment <= page_size() { self.alignment } else { 1 }
    }
}

/// What the hints that only count at creation have come to.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) wishes: Wishes,
    /// Whether the parts are adjacent.
    pub(super) contiguous: bool,
}

impl Window {
    /// Every hint that was given, as it was typed, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.hints.requested()
    }

    /// The hints in use: MPI's with their defaults, and each given one that is honoured, as it was typed.
    #[doc(alias = "MPI_Win_get_info")]
    pub fn info(&self) -> Info {
        let mut info = Info::from(DEFAULTS);
        if self.constructor == Constructor::Shared {
            info.set(NONCONTIGUOUS, "false");
        }
        self.hints.in_use(info)
    }

    /// Adds hints, or replaces their values. Collective.
    ///
    /// # Errors
    /// On all ranks, and with nothing changed, if a known key has an invalid value on any of them, or a hint that
    /// must agree does not.
    #[doc(alias = "MPI_Win_set_info")]
    pub fn set_info(&self, info: &Info) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        let (window, info) = (self.retain(), info.clone());
        let state = self.state.lock();
        let refusal =
            matches!(state.mode, Mode::Freed | Mode::Poisoned).then(|| state.refusal("setting hints"));
        drop(state);
        let turn = refusal.map_or_else(|| Ok(self.team.turn()), Err);
        Procedure::new(async move {
            let (mut turn, wishes) = (turn?, Wishes::of(&info));
            let poison = |cause| window.poison("sets the window's hints", &cause);
            let ours = wishes.clone().unwrap_or(Wishes::INVALID);
            let all = gather(&mut turn, window.parts.len(), ours).await.map_err(poison)?;
            wishes.and_then(|_| Wishes::check_all(all.iter().copied()))?;
            window.take_hints(info, None);
            for (part, wishes) in window.parts.iter().zip(all) {
                wishes.no_locks().inspect(|&promised| part.no_locks.store(promised, Ordering::Relaxed));
            }
            Ok(())
        })
    }

    /// Records hints that have been checked. `creation` is present while the window is made.
    pub(super) fn take_hints(&self, given: Info, creation: Option<Outcome>) {
        self.hints.record(given, |key| match (key, creation) {
            (NO_LOCKS | ORDERING | OPS, _) | (SAME_SIZE | SAME_UNIT, Some(_)) => true,
            (GRANULARITY, Some(Outcome { wishes, .. })) => {
                [0, wishes.stripe_width()].contains(&wishes.granularity)
            }
            (NONCONTIGUOUS, Some(Outcome { wishes, contiguous })) => {
                self.constructor == Constructor::Shared && contiguous == (wishes.noncontiguous == 0)
            }
            (ALIGNMENT, Some(Outcome { wishes, .. })) => {
                let base = self.own_part().mapped().as_ptr().addr();
                self.constructor.owns_memory()
                    && wishes.alignment() == wishes.alignment
                    && base.is_multiple_of(wishes.alignment)
            }
            _ => false,
        });
    }
}
