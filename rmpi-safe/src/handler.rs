//! Error handlers, which see the error of a call on a communicator, window, file or session before it is returned.

use std::fmt;
use std::sync::Arc;

use rmpi_core::comm::Comm;
use rmpi_core::error::{Handler, Subject};
use rmpi_core::rma;
use rmpi_core::runtime::environment::give_up;

use crate::attribute::Kind;
use crate::error::Error;
use crate::topology::{Communicator, SimpleCommunicator};
use crate::window::AnyWindow;

/// A handler for communicators of any kind.
#[doc(alias = "MPI_Comm_create_errhandler")]
pub type CommErrorHandler = ErrorHandler<Comm>;

/// A handler for windows of any element.
#[doc(alias = "MPI_Win_create_errhandler")]
pub type WindowErrorHandler = ErrorHandler<Arc<rma::Window>>;

/// A kind of object that has an error handler.
pub trait Handled: Subject {
    /// What a handler gets.
    type Handle;

    /// Runs `action` on a handle that does not own the object.
    fn lend(&self, action: impl FnOnce(&Self::Handle));
}

impl Handled for Comm {
    type Handle = SimpleCommunicator;

    fn lend(&self, action: impl FnOnce(&SimpleCommunicator)) {
        action(&self.handle());
    }
}

impl Handled for Arc<rma::Window> {
    type Handle = AnyWindow;

    fn lend(&self, action: impl FnOnce(&AnyWindow)) {
        action(&self.handle());
    }
}

/// What happens when a call on an object fails, before it returns its error or, if it is one of rsmpi's, panics.
///
/// Clones are the same handler, and equal. It lives until the last clone and the last object that has it are gone.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| {
/// world.set_error_handler(&ErrorHandler::new(|comm: &SimpleCommunicator, error| {
///     eprintln!("{}: {error}", comm.get_name());
/// }));
/// assert!(world.send_to(world.size(), 0, &1).is_err());
/// # });
/// ```
#[doc(alias("MPI_Errhandler", "MPI_Errhandler_free"))]
pub struct ErrorHandler<K>(Handler<K>);

impl<K: Handled> ErrorHandler<K> {
    /// Runs `function` on the thread that is about to get the error.
    ///
    /// It may make any call, panic or end the job. If a call of its own on the same object fails, it is not run again.
    pub fn new(function: impl Fn(&K::Handle, &Error) + Send + Sync + 'static) -> Self {
        Self(Handler::Custom(Arc::new(move |core: &K, error| core.lend(|object| function(object, error)))))
    }

    /// Does nothing. Every object that inherits no handler starts with this one.
    #[doc(alias = "MPI_ERRORS_RETURN")]
    pub const fn returning() -> Self {
        Self(Handler::Return)
    }

    /// Prints the error and the line of the call, and ends the whole job with the status 1.
    #[doc(alias("MPI_ERRORS_ARE_FATAL", "MPI_ERRORS_ABORT"))]
    pub const fn fatal() -> Self {
        Self(Handler::Fatal(give_up))
    }

    /// The same handler in `rmpi-core`'s terms.
    pub fn to_core(&self) -> Handler<K> {
        self.0.clone()
    }
}

impl<K> Clone for ErrorHandler<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> PartialEq for ErrorHandler<K> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K> Eq for ErrorHandler<K> {}

impl<K> fmt::Debug for ErrorHandler<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The error handler of a communicator, window, file or session. All calls are local.
///
/// It gets the errors of calls on the object, and of its requests, epochs and matched messages for as long as the
/// object lives. That of [`SimpleCommunicator::self_comm`] also gets those of calls on no such object.
pub trait ErrorHandling {
    /// The kind of object.
    type Kind: Handled;

    /// The object in `rmpi-core`'s terms.
    #[doc(hidden)]
    fn subject(&self) -> &Self::Kind;

    /// The handler. A new communicator inherits that of the one that it is made from.
    #[doc(alias("MPI_Comm_get_errhandler", "MPI_Win_get_errhandler"))]
    #[doc(alias("MPI_File_get_errhandler", "MPI_Session_get_errhandler"))]
    fn error_handler(&self) -> ErrorHandler<Self::Kind> {
        ErrorHandler(self.subject().handler())
    }

    /// Replaces the handler, also for operations that have started.
    #[doc(alias("MPI_Comm_set_errhandler", "MPI_Win_set_errhandler"))]
    #[doc(alias("MPI_File_set_errhandler", "MPI_Session_set_errhandler"))]
    fn set_error_handler(&self, handler: &ErrorHandler<Self::Kind>) {
        self.subject().set_handler(handler.to_core());
    }

    /// Shows the handler an error or an [`ErrorCode`](crate::error::ErrorCode), as if a call at this line had failed.
    #[track_caller]
    #[doc(alias("MPI_Comm_call_errhandler", "MPI_Win_call_errhandler"))]
    #[doc(alias("MPI_File_call_errhandler", "MPI_Session_call_errhandler"))]
    fn call_error_handler(&self, error: impl Into<Error>) {
        error.into().raise_again(self.subject().handling());
    }
}

impl<C: Communicator + ?Sized> ErrorHandling for C {
    type Kind = Comm;

    fn subject(&self) -> &Comm {
        self.as_core()
    }
}

impl ErrorHandling for AnyWindow {
    type Kind = Arc<rma::Window>;

    fn subject(&self) -> &Arc<rma::Window> {
        self.as_core()
    }
}
