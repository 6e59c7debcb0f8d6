//! Scopes, which keep a borrowed buffer from going away under a request that has been forgotten.
//!
//! Invariant **Enclosed**: a request is registered with its scope for as long as the engine may use its buffers,
//! and a scope's lifetime does not end while one is registered.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;

/// Counts the requests that borrow buffers for `'a`. Use a [`LocalScope`] or the [`StaticScope`].
///
/// # Safety
/// `'a` does not end while there have been more calls of `register` than of `unregister`.
pub unsafe trait Scope<'a> {
    /// Counts one more request.
    fn register(&self);

    /// Counts one fewer.
    ///
    /// # Safety
    /// A request that was registered here no longer uses its buffers, or something else now encloses it.
    unsafe fn unregister(&self);
}

/// The scope of requests whose buffers live for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StaticScope;

// SAFETY: `'static` does not end.
unsafe impl Scope<'static> for StaticScope {
    #[inline]
    fn register(&self) {}

    #[inline]
    unsafe fn unregister(&self) {}
}

/// The scope that [`scope`] lends.
#[derive(Debug)]
pub struct LocalScope<'a> {
    requests: Cell<usize>,
    /// A scope that could pass for a shorter one would admit buffers that die before it.
    invariant: PhantomData<Cell<&'a ()>>,
}

// SAFETY: only `scope` owns one, whose call `'a` outlives, and its drop does not return while the count is not 0.
unsafe impl<'a> Scope<'a> for &LocalScope<'a> {
    #[inline]
    fn register(&self) {
        self.requests.set(self.requests.get() + 1);
    }

    #[inline]
    unsafe fn unregister(&self) {
        self.requests.set(self.requests.get() - 1);
    }
}

impl Drop for LocalScope<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.requests.get() != 0 {
            end_job(self.requests.get());
        }
    }
}

/// Unwinding would free the buffers, so not even a failure to print may do that.
#[cold]
extern "C" fn end_job(requests: usize) -> ! {
    let line =
        format!("rmpi: a scope ended with {requests} of its requests forgotten and their buffers in use\n");
    // In one write, as other ranks are likely to say the same at this moment.
    eprint!("{line}");
    rmpi_core::runtime::abort(101)
}

/// Runs `f` with a scope for requests that borrow buffers from outside it.
///
/// A request that is leaked, as by `mem::forget`, ends the job when `f` returns.
///
/// ```
/// use rmpi_safe::traits::*;
///
/// let universe = rmpi_safe::initialize().unwrap();
/// let world = universe.world();
/// let mut answer = 0;
/// rmpi_safe::request::scope(|scope| {
///     let request = world.any_process().immediate_receive_into(scope, &mut answer);
///     world.this_process().send(&42);
///     request.wait();
/// });
/// assert_eq!(answer, 42);
/// ```
#[inline]
pub fn scope<'a, F, R>(f: F) -> R
where
    F: FnOnce(&LocalScope<'a>) -> R,
{
    f(&LocalScope { requests: Cell::new(0), invariant: PhantomData })
}
