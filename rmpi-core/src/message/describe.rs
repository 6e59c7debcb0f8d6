//! How a wait says what it is for.
//!
//! A wait keeps no record of itself. When the rank is asked, each waiting thread makes one more attempt while it
//! *records*, and whatever finds that it cannot go on leaves a note. Requests and [`Context::until`] do so by
//! themselves; a layer above adds the name of the call with [`during`]. At any other time a note is one load.
//!
//! The source line comes down to [`Engine::wait_until`](super::Engine::wait_until) through `#[track_caller]`.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::pin::Pin;
use std::task::{self, Poll};

use super::context::Context;
use super::envelope::ContextId;
use super::operation::OperationId;
use crate::ids::Peer;
use crate::job::Lock;

/// A line of the user's program.
pub(super) type Place = &'static Location<'static>;

/// What one attempt has noted.
#[derive(Default)]
pub(super) struct Notes {
    /// The outermost call, such as "a fence", and the context of its communicator or window.
    pub(super) call: Option<(String, ContextId)>,
    pub(super) awaited: Vec<Awaited>,
    /// The lock that is wanted, and words for it.
    pub(super) lock: Option<(Lock, String)>,
    /// A whole sentence, which stands for all the rest.
    pub(super) sentence: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Operation(OperationId),
    /// A store of this peer's, or of any.
    Rank(ContextId, Option<Peer>),
}

thread_local! {
    static IS_RECORDING: Cell<bool> = const { Cell::new(false) };
    /// It has no destructor, as a rank may finalize in a hook that runs after those.
    static NOTES: RefCell<ManuallyDrop<Notes>> = RefCell::default();
    static PRINCIPAL: Cell<Option<Place>> = const { Cell::new(None) };
}

/// Runs `action`, whose waits are reported at `place`. It is for closures and destructors, which have no caller.
#[inline(always)]
pub fn on_behalf_of<T>(place: &'static Location<'static>, action: impl FnOnce() -> T) -> T {
    struct Restore(Option<Place>);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            PRINCIPAL.set(self.0);
        }
    }
    let _restore = Restore(PRINCIPAL.replace(Some(place)));
    action()
}

pub(super) fn principal() -> Option<Place> {
    PRINCIPAL.get()
}

/// The time in which this thread takes notes.
pub(super) struct Recording(());

impl Recording {
    pub(super) fn begin() -> Self {
        IS_RECORDING.set(true);
        Self(())
    }

    pub(super) fn end(self) -> Notes {
        ManuallyDrop::into_inner(NOTES.take())
    }
}

impl Drop for Recording {
    #[cold]
    fn drop(&mut self) {
        IS_RECORDING.set(false);
        drop(ManuallyDrop::into_inner(NOTES.take()));
    }
}

/// `write` may run under the engine's lock.
#[inline(always)]
pub(super) fn note(write: impl FnOnce(&mut Notes)) {
    #[cold]
    #[inline(never)]
    fn record(write: impl FnOnce(&mut Notes)) {
        NOTES.with_borrow_mut(|notes| write(notes));
    }
    if IS_RECORDING.get() {
        record(write);
    }
}

#[inline(always)]
pub(super) fn note_operation(id: OperationId) {
    note(move |notes| notes.awaited.push(Awaited::Operation(id)));
}

/// For an attempt that has failed, and whose wait belongs to no context.
#[inline(always)]
pub(crate) fn note_wait(sentence: impl FnOnce() -> String) {
    note(|notes| notes.sentence = Some(sentence()));
}

/// The same future, whose waits are reported as those of `call`, such as "a fence", on the object of this context.
#[inline(always)]
pub(crate) fn during<F: Future, C: Fn() -> String>(context: ContextId, call: C, future: F) -> During<F, C> {
    During { future, call, context }
}

impl Context {
    /// For an attempt that has failed to get a lock of this context's. `lock` gives its index, and words such as "the lock
    /// on rank 1's part". Its holders tell of themselves through [`Object::locks`](super::Object::locks).
    #[inline(always)]
    pub(crate) fn note_lock(&self, lock: impl FnOnce() -> (usize, String)) {
        note(|notes| {
            let (index, words) = lock();
            notes.lock = Some((Lock { object: self.id().object().0, index }, words));
        });
    }
}

pin_project_lite::pin_project! {
    /// See [`during`].
    pub(crate) struct During<F, C> {
        #[pin]
        future: F,
        call: C,
        context: ContextId,
    }
}

impl<F: Future, C: Fn() -> String> Future for During<F, C> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let poll = this.future.poll(context);
        if poll.is_pending() {
            note(|notes| notes.call = Some(((this.call)(), *this.context)));
        }
        poll
    }
}
