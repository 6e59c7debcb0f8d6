//! Info objects: the maps of text in which hints travel.

mod file;
mod hints;

use std::collections::{BTreeMap, btree_map};
use std::fmt;
use std::str::FromStr;

pub(crate) use file::FileSettings;
pub use file::{AccessStyle, FileHints};
pub(crate) use hints::{ASSERTED_KINDS, Hints, MEMORY_KINDS, MEMORY_KINDS_KEY, memory_kinds_for};

use crate::error;
use crate::error::Result;

/// A map from keys to values, both case-sensitive text of any length, in the order of the keys.
///
/// It keeps every pair as it was given, whether or not rmpi knows the key. It can be used at any time, also
/// before initializing and after finalizing.
///
/// ```
/// # use rmpi_core::info::Info;
/// let mut info = Info::from([("use_shared_memory", " Yes ")]);
/// info.set("colour", "blue");
/// assert_eq!(info.get("use_shared_memory"), Some(" Yes "));
/// assert_eq!(info.boolean("use_shared_memory"), Ok(Some(true)));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[doc(alias = "MPI_Info", alias = "MPI_Info_dup", alias = "MPI_Info_free")]
pub struct Info(BTreeMap<String, String>);

impl Info {
    /// An empty map.
    #[doc(alias = "MPI_Info_create", alias = "MPI_INFO_NULL")]
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// The number of keys.
    #[doc(alias = "MPI_Info_get_nkeys")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of `key`.
    #[doc(alias = "MPI_Info_get", alias = "MPI_Info_get_string", alias = "MPI_Info_get_valuelen")]
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Gives `key` a value, and returns the one that it had.
    #[doc(alias = "MPI_Info_set", alias = "insert")]
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) -> Option<String> {
        self.0.insert(key.into(), value.into())
    }

    /// Takes `key` out, and returns its value.
    ///
    /// # Errors
    /// If there is no such key.
    #[doc(alias = "MPI_Info_delete", alias = "remove")]
    pub fn delete(&mut self, key: &str) -> Result<String> {
        self.0.remove(key).ok_or_else(|| error!(InfoNoKey, "cannot delete {key:?}: the info has no such key"))
    }

    /// Keeps only the pairs for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &str) -> bool) {
        self.0.retain(|key, value| keep(key, value));
    }

    /// The keys, in order.
    #[doc(alias = "MPI_Info_get_nthkey")]
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The keys with their values, in order.
    pub fn iter(&self) -> btree_map::Iter<'_, String, String> {
        self.0.iter()
    }

    /// The value of `key` as `true` or `yes`, or `false` or `no`, in any letter case and with any spaces around.
    ///
    /// # Errors
    /// If it is anything else.
    pub fn boolean(&self, key: &str) -> Result<Option<bool>> {
        self.interpret(key, "true, false, yes or no", |value| match value.to_ascii_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        })
    }

    /// The value of `key` as a decimal number with an optional sign and any spaces around.
    ///
    /// # Errors
    /// If it is anything else, or does not fit `T`.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let expected = format_args!("a number that fits {}", std::any::type_name::<T>());
        self.interpret(key, expected, |value| value.parse().ok())
    }

    /// The items between the commas in the value of `key`, without the spaces around them.
    pub fn list(&self, key: &str) -> Option<impl Iterator<Item = &str> + use<'_>> {
        Some(self.get(key)?.trim().split_terminator(',').map(str::trim))
    }

    /// The pairs that have a value.
    pub(crate) fn of_present<'a>(pairs: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Self {
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// What `read` makes of the value of `key`, without the spaces around it.
    pub(crate) fn interpret<T>(
        &self,
        key: &str,
        expected: impl fmt::Display,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let invalid = |value| error!(InfoValue, "the hint {key} must be {expected}, not {value:?}");
        self.get(key).map(|value| read(value.trim()).ok_or_else(|| invalid(value))).transpose()
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Info {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        self.0.extend(pairs.into_iter().map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut info = Self::new();
        info.extend(pairs);
        info
    }
}

impl<K: Into<String>, V: Into<String>, const N: usize> From<[(K, V); N]> for Info {
    fn from(pairs: [(K, V); N]) -> Self {
        Self::from_iter(pairs)
    }
}

impl IntoIterator for Info {
    type Item = (String, String);
    type IntoIter = btree_map::IntoIter<String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Info {
    type Item = (&'a String, &'a String);
    type IntoIter = btree_map::Iter<'a, String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorClass;

    #[test]
    fn keeps_every_pair_as_given_and_overwrites() {
        let long = "x".repeat(5000);
        let mut info = Info::from([("key", "old"), ("Key", " other "), ("empty", ""), (&long, &long)]);
        assert_eq!(info.set("key", "new").as_deref(), Some("old"));
        assert_eq!(info.len(), 4);
        assert_eq!(info.get("key"), Some("new"));
        assert_eq!(info.get("Key"), Some(" other "));
        assert_eq!(info.get("empty"), Some(""));
        assert_eq!(info.get(&long), Some(&*long));
    }

    #[test]
    fn a_missing_key_can_be_looked_up_but_not_deleted() {
        let mut info = Info::from([("a", "1")]);
        assert_eq!(info.delete("a").as_deref(), Ok("1"));
        assert_eq!(info.get("a"), None);
        assert_eq!(info.delete("a").unwrap_err().class(), ErrorClass::InfoNoKey);
    }

    #[test]
    fn a_clone_has_the_same_order_and_a_life_of_its_own() {
        let mut info = Info::from([("b", "2"), ("c", "3"), ("a", "1")]);
        let copy = info.clone();
        assert!(info.keys().eq(copy.keys()));
        info.set("b", "changed");
        assert_eq!(copy.get("b"), Some("2"));
    }

    #[test]
    fn reads_the_portable_forms() {
        let info = Info::from([
            ("t", " true"),
            ("n", "NO "),
            ("i", " +12 "),
            ("m", "-3"),
            ("l", " a, b ,c"),
            ("e", " "),
        ]);
        assert_eq!(
            [info.boolean("t"), info.boolean("n"), info.boolean("x")],
            [Ok(Some(true)), Ok(Some(false)), Ok(None)]
        );
        assert_eq!([info.number("i"), info.number("m")], [Ok(Some(12)), Ok(Some(-3))]);
        assert!(info.list("l").unwrap().eq(["a", "b", "c"]));
        assert_eq!(info.list("e").unwrap().count(), 0);
    }

    #[test]
    fn a_bad_value_is_an_error_that_names_it() {
        let info = Info::from([("flag", "1"), ("size", "-1")]);
        let error = info.boolean("flag").unwrap_err();
        assert_eq!(error.class(), ErrorClass::InfoValue);
        assert_eq!(error.to_string(), r#"the hint flag must be true, false, yes or no, not "1""#);
        let error = info.number::<usize>("size").unwrap_err();
        assert_eq!(error.to_string(), r#"the hint size must be a number that fits usize, not "-1""#);
    }
}
