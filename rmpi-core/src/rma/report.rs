//! What a report of waits says of a window.

use super::part::{Part, Parts, Reach};
use super::state::Mode;
use super::window::Window;
use crate::message::{Object, during};
use crate::sync::lock_word::LockKind;

impl Object for Window {
    fn noun(&self) -> &'static str {
        "window"
    }

    fn name(&self) -> String {
        self.name()
    }

    fn locks(&self) -> Vec<usize> {
        let is_passive =
            self.far.is_some() && matches!(self.state.lock().mode, Mode::Locked(_) | Mode::LockedAll);
        let is_held = |part: &Part| {
            part.is(Reach::Shared) || part.is(Reach::Exclusive) || is_passive && part.is(Reach::Active)
        };
        self.parts.iter().enumerate().filter_map(|(index, part)| is_held(part).then_some(index)).collect()
    }
}

impl Window {
    /// The same future, whose waits are reported as those of `call` on this window.
    #[inline(always)]
    pub(super) fn during<F: Future>(&self, call: &'static str, future: F) -> impl Future<Output = F::Output> {
        during(self.context.id(), move || call.to_owned(), future)
    }
}

impl Parts {
    /// For an attempt that has failed to get a part's lock.
    #[inline(always)]
    pub(super) fn note_lock(&self, part: &Part, kind: LockKind) {
        self.context().note_lock(|| {
            let index = self.element_offset(part).expect("the part is this window's");
            let kind = if kind == LockKind::Shared { "a shared" } else { "the exclusive" };
            (index, format!("{kind} lock on rank {index}'s part"))
        });
    }
}
