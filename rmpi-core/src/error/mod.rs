//! The one error type, which has an MPI error class and a message that names the values at fault, and its handlers.

mod class;
mod code;
mod handler;

use std::fmt;
use std::panic::Location;

pub use class::ErrorClass;
pub use code::ErrorCode;
pub use handler::{Handler, Handling, On, Origin, Site, Source, Subject};

/// The result of an rmpi call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: its [`ErrorClass`] and a message that names the cause.
///
/// `Display` gives the message. `Debug`, which `unwrap` and a failing `main` print, adds the class and the
/// [`location`](Self::location). Equality ignores the location.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    class: ErrorClass,
    code: ErrorCode,
    message: String,
    location: Option<&'static Location<'static>>,
    origin: Origin,
    /// Whether the handler of `origin` has had its turn.
    raised: bool,
}

impl Error {
    /// An error of the given class. Callbacks use this to fail.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        let (code, message) = (class.code(), message.to_string());
        Self(Box::new(Details { class, code, message, location: None, origin: Origin::NONE, raised: false }))
    }

    /// The MPI error class.
    #[doc(alias = "MPI_Error_class")]
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// The code that it was made from, or else that of its class.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The line of the program's call that failed, if it is known.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }

    /// The same error, located at the caller's line and then [raised](Self::raise).
    #[cold]
    #[track_caller]
    #[doc(hidden)]
    pub fn at_caller(self) -> Self {
        self.at(Location::caller())
    }

    /// The same error, located at an earlier call and then [raised](Self::raise).
    #[cold]
    #[doc(hidden)]
    pub fn at(mut self, location: &'static Location<'static>) -> Self {
        self.0.location = Some(location);
        self.raise()
    }
}

impl Eq for Error {}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.code() == other.code() && self.0.message == other.0.message
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.class())?;
        self.location().map_or(Ok(()), |location| write!(f, " at {location}"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorClass::Io, error)
    }
}

/// Builds an [`Error`] from a class name and a format string.
///
/// The arguments are moved into an outlined closure, so that a check on a hot path costs one branch and
/// keeps its operands in registers. Pass references to values that are needed afterwards.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::outlined(move || {
            $crate::error::Error::new($crate::error::ErrorClass::$class, ::std::format_args!($($message)+))
        })
    };
}

/// Returns an [`error!`] unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $class:ident, $($message:tt)+) => {
        if !$condition {
            return ::std::result::Result::Err($crate::error!($class, $($message)+).into());
        }
    };
}

#[doc(hidden)]
#[cold]
#[inline(never)]
pub fn outlined(build: impl FnOnce() -> Error) -> Error {
    build()
}
