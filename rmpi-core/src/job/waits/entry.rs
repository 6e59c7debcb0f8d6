//! One statement of a rank's, and the line of text in which it reaches the detector.

use std::fmt;

/// Names one lock in the whole job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lock {
    /// The id of the context whose object has the lock.
    pub(crate) object: u64,
    pub(crate) index: usize,
}

/// What a rank says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// A thread or future waits. With a `lock`, the text is to be followed by who holds that.
    Waits {
        text: String,
        place: Option<String>,
        lock: Option<Lock>,
    },
    /// An operation is under way, whether or not anybody waits for it.
    Pending(String),
    /// Something else that may explain a wait.
    Remark(String),
    Holds(Lock),
}

impl Lock {
    fn parse(text: &str) -> Option<Self> {
        let (object, index) = text.split_once('.')?;
        Some(Self { object: object.parse().ok()?, index: index.parse().ok()? })
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.object, self.index)
    }
}

impl Entry {
    /// A letter for its kind and its fields, with tabs in between.
    pub(super) fn to_line(&self) -> String {
        let plain = |text: &str| text.replace(char::is_control, " ");
        match self {
            Self::Waits { text, place, lock } => {
                let lock = lock.map(|lock| lock.to_string()).unwrap_or_default();
                format!("W\t{}\t{}\t{lock}\n", plain(text), plain(place.as_deref().unwrap_or_default()))
            }
            Self::Pending(text) => format!("P\t{}\n", plain(text)),
            Self::Remark(text) => format!("R\t{}\n", plain(text)),
            Self::Holds(lock) => format!("H\t{lock}\n"),
        }
    }

    pub(super) fn from_line(line: &str) -> Option<Self> {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["W", text, place, lock] => {
                let place = (!place.is_empty()).then(|| place.to_owned());
                Some(Self::Waits { text: text.to_owned(), place, lock: Lock::parse(lock) })
            }
            ["P", text] => Some(Self::Pending(text.to_owned())),
            ["R", text] => Some(Self::Remark(text.to_owned())),
            ["H", lock] => Lock::parse(lock).map(Self::Holds),
            _ => None,
        }
    }
}
