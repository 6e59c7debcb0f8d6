//! Error codes, and the classes, codes and strings that a program adds. All calls are local, and legal at any time.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use super::{Error, ErrorClass, Result};
use crate::mutex::lock;
use crate::{ensure, error};

/// The number of an [`ErrorClass`], or of one kind of error within a class.
///
/// The numbers of predefined classes are the same everywhere. Those that a program adds hold in its process only,
/// and are never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ErrorCode(pub i32);

struct Added {
    entries: BTreeMap<ErrorCode, Entry>,
    last: ErrorCode,
}

struct Entry {
    class: ErrorClass,
    string: Option<String>,
    /// How many codes have been added to this class.
    members: usize,
}

static ADDED: Mutex<Added> = Mutex::new(Added { entries: BTreeMap::new(), last: ErrorCode::LAST_PREDEFINED });

fn added() -> MutexGuard<'static, Added> {
    lock(&ADDED)
}

/// Runs `change` under the lock, and raises its error without.
#[track_caller]
fn change<T>(change: impl FnOnce(&mut Added) -> Result<T>) -> Result<T> {
    let outcome = change(&mut added());
    match outcome {
        Ok(value) => Ok(value),
        Err(error) => Err(error.at_caller()),
    }
}

impl Added {
    fn insert(&mut self, class: Option<ErrorClass>) -> Result<ErrorCode> {
        let number = self.last.0.checked_add(1);
        self.last = ErrorCode(number.ok_or_else(|| error!(NoMem, "all error codes have been used"))?);
        let class = class.unwrap_or(ErrorClass::User(self.last));
        self.entries.insert(self.last, Entry { class, string: None, members: 0 });
        Ok(self.last)
    }

    fn entry(&mut self, code: ErrorCode) -> Result<&mut Entry> {
        let absent = || error!(Arg, "{code} has not been added by this process, or has been removed");
        self.entries.get_mut(&code).ok_or_else(absent)
    }

    fn class(&mut self, code: ErrorCode) -> Result<&mut Entry> {
        let entry = self.entry(code)?;
        ensure!(entry.class.code() == code, Arg, "{code} is no class");
        Ok(entry)
    }

    fn remove(&mut self, code: ErrorCode) -> Result<()> {
        ensure!(self.entry(code)?.string.is_none(), Arg, "{code} cannot be removed before its string");
        self.entries.remove(&code);
        Ok(())
    }
}

impl ErrorClass {
    /// A new class, for a library's own errors.
    #[track_caller]
    #[doc(alias = "MPI_Add_error_class")]
    pub fn add() -> Result<Self> {
        change(|added| added.insert(None).map(Self::User))
    }

    /// A new code in this class, which may be a predefined one.
    ///
    /// # Errors
    /// `Arg` if the class has been removed.
    #[track_caller]
    #[doc(alias = "MPI_Add_error_code")]
    pub fn add_code(self) -> Result<ErrorCode> {
        change(|added| {
            if let Self::User(code) = self {
                added.class(code)?.members += 1;
            }
            added.insert(Some(self))
        })
    }

    /// Removes a class that has been added.
    ///
    /// # Errors
    /// `Arg` for any other, or if it still has a code or a string.
    #[track_caller]
    #[doc(alias = "MPI_Remove_error_class")]
    pub fn remove(self) -> Result<()> {
        change(|added| {
            let (code, members) = (self.code(), added.class(self.code())?.members);
            ensure!(members == 0, Arg, "the class with {code} cannot be removed before its {members} codes");
            added.remove(code)
        })
    }
}

impl ErrorCode {
    /// No predefined code is greater, and every added one is.
    #[doc(alias = "MPI_ERR_LASTCODE")]
    pub const LAST_PREDEFINED: Self = Self(16383);

    /// The greatest code of a class that exists in this process, or [`LAST_PREDEFINED`](Self::LAST_PREDEFINED).
    #[doc(alias = "MPI_LASTUSEDCODE")]
    pub fn last_used() -> Self {
        let added = added();
        let last = added.entries.iter().rfind(|&(&code, entry)| entry.class.code() == code);
        last.map_or(Self::LAST_PREDEFINED, |(&code, _)| code)
    }

    /// Its class, or `None` if there is no such code.
    #[doc(alias = "MPI_Error_class")]
    pub fn class(self) -> Option<ErrorClass> {
        self.look_up().map(|(class, _)| class)
    }

    /// What it means, or `None` if there is no such code. An added one starts with the empty string.
    #[doc(alias = "MPI_Error_string")]
    pub fn string(self) -> Option<String> {
        self.look_up().map(|(_, string)| string)
    }

    fn look_up(self) -> Option<(ErrorClass, String)> {
        ErrorClass::predefined(self).map(|(class, text)| (class, text.to_owned())).or_else(|| {
            added().entries.get(&self).map(|entry| (entry.class, entry.string.clone().unwrap_or_default()))
        })
    }

    /// Gives an added code or class its [`string`](Self::string), or replaces that.
    ///
    /// # Errors
    /// `Arg` for any other code.
    #[track_caller]
    #[doc(alias = "MPI_Add_error_string")]
    pub fn set_string(self, string: &str) -> Result<()> {
        change(|added| added.entry(self).map(|entry| entry.string = Some(string.to_owned())))
    }

    /// Removes what [`set_string`](Self::set_string) has set.
    ///
    /// # Errors
    /// `Arg` if that is nothing.
    #[track_caller]
    #[doc(alias = "MPI_Remove_error_string")]
    pub fn remove_string(self) -> Result<()> {
        change(|added| {
            ensure!(added.entry(self)?.string.take().is_some(), Arg, "{self} has no string");
            Ok(())
        })
    }

    /// Removes a code that [`ErrorClass::add_code`] has given.
    ///
    /// # Errors
    /// `Arg` for any other, or if it still has a string.
    #[track_caller]
    #[doc(alias = "MPI_Remove_error_code")]
    pub fn remove(self) -> Result<()> {
        change(|added| {
            let class = added.entry(self)?.class.code();
            ensure!(class != self, Arg, "{self} stands for a class, and is removed with that");
            added.remove(self)?;
            if let Some(class) = added.entries.get_mut(&class) {
                class.members -= 1;
            }
            Ok(())
        })
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error code {}", self.0)
    }
}

/// The error with this code, whose message is the code's string. An unknown code has the class `Other`.
impl From<ErrorCode> for Error {
    fn from(code: ErrorCode) -> Self {
        let (class, string) = code.look_up().unwrap_or((ErrorClass::Other, String::new()));
        let mut error = if string.is_empty() { Self::new(class, code) } else { Self::new(class, string) };
        error.0.code = code;
        error
    }
}
