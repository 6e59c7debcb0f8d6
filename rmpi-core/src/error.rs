//! The one error type: an MPI error class and a message that names the values at fault.

use std::fmt;
use std::panic::Location;

/// The result of an rmpi call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong, in MPI's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "MPI_Error_class")]
pub enum ErrorClass {
    /// A buffer cannot be used, or the attached one is too small.
    Buffer,
    /// A count is out of range or differs from a peer's.
    Count,
    /// A datatype is invalid here or differs from a peer's.
    Type,
    /// A tag is out of range.
    Tag,
    /// The call is not defined on this communicator.
    Comm,
    /// A rank is out of range.
    Rank,
    /// A request is in the wrong state.
    Request,
    /// A root is out of range or differs from a peer's.
    Root,
    /// A group is invalid here.
    Group,
    /// An operator does not fit the type or the call.
    Op,
    /// The communicator lacks the topology that the call needs.
    Topology,
    /// Dimensions are invalid.
    Dims,
    /// Some other argument is invalid.
    Arg,
    /// A message is longer than its receive buffer.
    Truncate,
    /// Memory has run out.
    NoMem,
    /// A size is invalid.
    Size,
    /// A displacement is invalid.
    Disp,
    /// The window cannot be used.
    Win,
    /// An access lies outside the target's window.
    RmaRange,
    /// A one-sided call does not fit the epochs that are open.
    RmaSync,
    /// Memory cannot be attached to a window.
    RmaAttach,
    /// The call is not defined on a window that was made this way.
    RmaFlavor,
    /// Memory cannot be shared with a rank on another node.
    RmaShared,
    /// An assert means nothing to the call.
    Assert,
    /// An info object lacks the key.
    InfoNoKey,
    /// A known hint has a value that it cannot take.
    InfoValue,
    /// Processes could not be started.
    Spawn,
    /// A peer has ended, so the operation can never complete.
    ProcAborted,
    /// The operating system refused an input or output operation.
    Io,
    /// Permission to use a file is denied.
    Access,
    /// The flags for opening a file do not go together.
    Amode,
    /// A file's name is invalid.
    BadFile,
    /// A value cannot be converted to or from a data representation.
    Conversion,
    /// A data representation of that name is registered already.
    DupDatarep,
    /// The file cannot be used.
    File,
    /// A file that was to be new exists.
    FileExists,
    /// A file is open, so the call cannot be carried out.
    FileInUse,
    /// The disk is full.
    NoSpace,
    /// There is no such file.
    NoSuchFile,
    /// The disk quota is used up.
    Quota,
    /// The file or its file system is read-only.
    ReadOnly,
    /// An argument of a collective call differs from a peer's.
    NotSame,
    /// There is no data representation of that name.
    UnsupportedDatarep,
    /// The operation is not possible on this object or here.
    UnsupportedOperation,
    /// No port is published under that name.
    Name,
    /// A port name is invalid, or its port is closed.
    Port,
    /// A name cannot be published or withdrawn.
    Service,
    /// The session cannot be used.
    Session,
    /// None of the above.
    Other,
}

/// A failed call: its [`ErrorClass`] and a message that names the cause.
///
/// `Display` gives the message. `Debug`, which `unwrap` and a failing `main` print, adds the class and the
/// [`location`](Self::location). Equality ignores the location.
#[derive(Clone, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    class: ErrorClass,
    message: String,
    location: Option<&'static Location<'static>>,
}

impl Error {
    /// An error of the given class. Callbacks use this to fail.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { class, message: message.to_string(), location: None }))
    }

    /// The MPI error class.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// The line of the program's call that failed, if it is known.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }

    /// The same error, located at the caller's line. A later call replaces that, so the outermost one counts.
    #[cold]
    #[track_caller]
    #[doc(hidden)]
    pub fn at_caller(self) -> Self {
        self.at(Location::caller())
    }

    /// The same error, located at an earlier call.
    #[cold]
    #[doc(hidden)]
    pub fn at(mut self, location: &'static Location<'static>) -> Self {
        self.0.location = Some(location);
        self
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.class() == other.class() && self.0.message == other.0.message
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
