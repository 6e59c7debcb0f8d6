//! The assertion on how a call fails.

use std::panic::Location;

use rmpi_safe::error::{Error, ErrorClass};

/// Asserts an error of this class that names a line in the caller's file.
#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, impl Into<Error>>, class: ErrorClass) {
    let Err(error) = result.map_err(Into::into) else { panic!("the call succeeded") };
    assert_eq!(error.class(), class, "{error:?}");
    assert_eq!(error.location().map(Location::file), Some(Location::caller().file()), "{error:?}");
}
