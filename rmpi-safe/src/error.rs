//! The error of every call that returns a `Result`. A [handler](crate::handler) may see it first.

pub use rmpi_core::error::{Error, ErrorClass, ErrorCode, Result};
pub(crate) use rmpi_core::error::{On, Origin, Source};

/// How a call that returns a `Result` says where it failed. The call must be `#[track_caller]`.
pub(crate) trait AtCaller {
    /// The same, with an error located at the line of the user's call, and shown to the handler of what the call was
    /// [on](On::on).
    #[track_caller]
    fn at_caller(self) -> Self;
}

impl<T> AtCaller for Result<T> {
    #[inline]
    fn at_caller(self) -> Self {
        // A closure would be the caller.
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error.at_caller()),
        }
    }
}

/// How rsmpi's calls, which have no error value, report one.
pub(crate) trait OrPanic<T> {
    /// The value or, after the error's handler, a panic at the line of the user's call.
    #[track_caller]
    fn or_panic(self) -> T;
}

impl<T> OrPanic<T> for Result<T> {
    #[inline]
    fn or_panic(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => fail(error),
        }
    }
}

#[cold]
#[track_caller]
fn fail(error: Error) -> ! {
    let error = error.at_caller();
    panic!("{error}")
}
