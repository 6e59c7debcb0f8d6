//! Error handlers, and the way from an error to the one that is in charge.
//!
//! This crate only returns errors. The crates above it mark each with the [`Origin`] of the object that the call was
//! on, and *raise* it where it reaches the program. An origin is a plain number, so a request can keep it for free
//! and keeps no object alive. Only objects with a handler are in the table that resolves origins.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::{Error, Result};
use crate::mutex::lock;

/// Names the object whose handler gets an error. No two objects of a process have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(u64);

impl Origin {
    /// That of calls on no object, and of the communicator of this rank alone, whose handler gets their errors.
    pub const NONE: Self = Self(0);
}

/// What a call is on.
pub trait Source {
    /// The object whose handler gets the call's errors.
    fn origin(&self) -> Origin;
}

impl Source for Origin {
    #[inline(always)]
    fn origin(&self) -> Origin {
        *self
    }
}

impl<T: Source + ?Sized> Source for Arc<T> {
    #[inline(always)]
    fn origin(&self) -> Origin {
        T::origin(self)
    }
}

/// Says what a call that may have failed was on.
pub trait On {
    /// The same, with an error meant for the handler of `source`. It calls no handler.
    fn on(self, source: &(impl Source + ?Sized)) -> Self;
}

impl On for Error {
    #[inline(always)]
    fn on(self, source: &(impl Source + ?Sized)) -> Self {
        self.meant_for(source.origin())
    }
}

impl<T> On for Result<T> {
    #[inline(always)]
    fn on(self, source: &(impl Source + ?Sized)) -> Self {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error.on(source)),
        }
    }
}

/// The object and the line of a call whose errors come later.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    origin: Origin,
    location: &'static Location<'static>,
}

impl Site {
    /// The caller's line, for a call on `source`.
    #[inline(always)]
    #[track_caller]
    pub fn of(source: &(impl Source + ?Sized)) -> Self {
        Self { origin: source.origin(), location: Location::caller() }
    }

    /// The caller's line, for a call whose errors say themselves what it was on.
    #[inline(always)]
    #[track_caller]
    pub fn here() -> Self {
        Self::of(&Origin::NONE)
    }

    /// The line of the call.
    pub fn location(self) -> &'static Location<'static> {
        self.location
    }

    /// The same outcome, with an error located here and raised.
    #[inline(always)]
    pub fn raise<T>(self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.meant_for(self.origin).at(self.location))
    }
}

/// What happens to an error of a call on an `S`, before the call returns it.
pub enum Handler<S> {
    /// Nothing.
    Return,
    /// This ends the job.
    Fatal(fn(&Error) -> !),
    /// The program's function runs.
    Custom(Arc<Callback<S>>),
}

type Callback<S> = dyn Fn(&S, &Error) + Send + Sync;

impl<S> Handler<S> {
    /// Runs it.
    pub fn call(&self, subject: &S, error: &Error) {
        match self {
            Self::Return => {}
            Self::Fatal(end) => end(error),
            Self::Custom(function) => function(subject, error),
        }
    }
}

impl<S> Clone for Handler<S> {
    fn clone(&self) -> Self {
        match self {
            Self::Return => Self::Return,
            Self::Fatal(end) => Self::Fatal(*end),
            Self::Custom(function) => Self::Custom(Arc::clone(function)),
        }
    }
}

impl<S> PartialEq for Handler<S> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Return, Self::Return) | (Self::Fatal(_), Self::Fatal(_)) => true,
            (Self::Custom(ours), Self::Custom(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

impl<S> fmt::Debug for Handler<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Return => "Return",
            Self::Fatal(_) => "Fatal",
            Self::Custom(_) => "Custom",
        })
    }
}

/// Where an object keeps its origin and its handler, which starts as [`Handler::Return`].
pub struct Handling<S> {
    origin: Origin,
    handler: Mutex<Handler<S>>,
}

impl<S> Handling<S> {
    /// That of the object which also gets the errors of calls on no object.
    pub(crate) fn of_last_resort() -> Self {
        Self { origin: Origin::NONE, handler: Mutex::new(Handler::Return) }
    }
}

impl<S> Default for Handling<S> {
    #[inline]
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        Self { origin: Origin(MADE.fetch_add(1, Ordering::Relaxed)), handler: Mutex::new(Handler::Return) }
    }
}

impl<S> Source for Handling<S> {
    #[inline(always)]
    fn origin(&self) -> Origin {
        self.origin
    }
}

impl<S> Drop for Handling<S> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.handler.get_mut(), Ok(Handler::Return)) {
            lock(&TABLE).remove(&self.origin);
        }
    }
}

/// A handle on an object that has an error handler.
pub trait Subject: Sized + 'static {
    /// Where the object keeps it.
    fn handling(&self) -> &Handling<Self>;

    /// A function that gives another handle as long as the object lives, and does not keep it alive.
    fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + 'static;

    /// The handler.
    fn handler(&self) -> Handler<Self> {
        lock(&self.handling().handler).clone()
    }

    /// Replaces the handler, in this process only.
    fn set_handler(&self, handler: Handler<Self>) {
        let handling = self.handling();
        let mut current = lock(&handling.handler);
        match (&*current, &handler) {
            (Handler::Return, Handler::Return) => {}
            (_, Handler::Return) => drop(lock(&TABLE).remove(&handling.origin)),
            _ => {
                let upgrade = self.downgrade();
                let call = move |error: &Error| {
                    if let Some(subject) = upgrade() {
                        subject.handler().call(&subject, error);
                    }
                };
                lock(&TABLE).insert(handling.origin, Arc::new(call));
            }
        }
        // What the old one has captured may have any destructor.
        let _old = std::mem::replace(&mut *current, handler);
        drop(current);
    }
}

type Entry = Arc<dyn Fn(&Error) + Send + Sync>;

static TABLE: Mutex<BTreeMap<Origin, Entry>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The objects whose handlers this thread is in.
    static RUNNING: RefCell<Vec<Origin>> = const { RefCell::new(Vec::new()) };
}

/// This thread's stay in one object's handler.
struct Visit;

impl Visit {
    /// `None` if it is in there already, as a handler whose own call fails would otherwise never end.
    fn begin(origin: Origin) -> Option<Self> {
        let enter = |running: &RefCell<Vec<Origin>>| {
            let mut running = running.borrow_mut();
            (!running.contains(&origin)).then(|| running.push(origin))
        };
        RUNNING.try_with(enter).ok()?.map(|()| Self)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        RUNNING.with_borrow_mut(Vec::pop);
    }
}

impl Error {
    #[cold]
    fn meant_for(mut self, origin: Origin) -> Self {
        if origin != Origin::NONE && origin != self.0.origin {
            (self.0.origin, self.0.raised) = (origin, false);
        }
        self
    }

    /// Shows the error to the handler that it is meant for, unless that has seen it.
    #[cold]
    #[doc(hidden)]
    pub fn raise(mut self) -> Self {
        if !std::mem::replace(&mut self.0.raised, true) {
            let entry = lock(&TABLE).get(&self.0.origin).cloned();
            if let Some(call) = entry
                && let Some(_visit) = Visit::begin(self.0.origin)
            {
                call(&self);
            }
        }
        self
    }

    /// Shows the error to the handler of `source`, even if that has seen it.
    #[track_caller]
    #[doc(hidden)]
    pub fn raise_again(mut self, source: &(impl Source + ?Sized)) {
        (self.0.origin, self.0.raised) = (source.origin(), false);
        self.at_caller();
    }
}
