//! The ranks' answers as a table that stays short however many ranks there are.
//!
//! Ranks that say the same share a row. In a long table, rows that differ only in their numbers are shown by a few.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::Hash;

use super::entry::{Entry, Lock};

/// A table with no more rows than this is shown whole.
const SHORT: usize = 8;
/// How many rows stand for all that are alike.
const EXAMPLES: usize = 3;
/// How many lines of one kind a rank gets.
const LINES: usize = 4;
/// How many ranges a list of ranks has.
const RANGES: usize = 6;

/// All that is known of one rank.
pub(super) struct Account {
    pub(super) rank: usize,
    pub(super) entries: Vec<Entry>,
    /// What it does if it waits for nothing.
    pub(super) otherwise: &'static str,
}

/// A sentence, and the source line that it is about.
type Line = (String, Option<String>);

/// The table of these ranks, with a line break before each line.
pub(super) fn render(accounts: &[Account]) -> String {
    let mut holders = HashMap::<Lock, Vec<usize>>::new();
    for account in accounts {
        for entry in &account.entries {
            if let Entry::Holds(lock) = entry {
                holders.entry(*lock).or_default().push(account.rank);
            }
        }
    }
    let rows = grouped(accounts.iter().map(|account| (lines(account, &holders), account.rank)));
    let shown = if rows.len() > SHORT { EXAMPLES } else { SHORT };
    let mut table = String::new();
    for (_, mut alike) in grouped(rows.into_iter().map(|row| (shape(&row.0), row))) {
        let others = alike.split_off(if alike.len() > shown + 1 { shown } else { alike.len() });
        for (lines, ranks) in alike {
            let mut label = format!("{}:", list(&ranks));
            for (text, place) in lines {
                let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
                let _ = write!(table, "\n  {label} {text}{place}");
                label = " ".repeat(label.len());
            }
        }
        let mut ranks: Vec<usize> = others.into_iter().flat_map(|(_, ranks)| ranks).collect();
        ranks.sort_unstable();
        if !ranks.is_empty() {
            let _ = write!(table, "\n  {}: the same, with other numbers", list(&ranks));
        }
    }
    table
}

fn lines(account: &Account, holders: &HashMap<Lock, Vec<usize>>) -> Vec<Line> {
    let (mut waits, mut pending, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    for entry in &account.entries {
        match entry {
            Entry::Waits { text, place, lock: None } => waits.push((text.clone(), place.clone())),
            Entry::Waits { text, place, lock: Some(lock) } => {
                let whom =
                    holders.get(lock).map_or("a rank that does not answer".into(), |ranks| list(ranks));
                waits.push((format!("{text}, held by {whom}"), place.clone()));
            }
            Entry::Pending(text) => pending.push(text),
            Entry::Remark(text) => remarks.push((text.clone(), None)),
            Entry::Holds(_) => {}
        }
    }
    // Threads answer in any order.
    waits.sort_by(|a, b| a.1.cmp(&b.1).then_with(|| (a.0.len(), &a.0).cmp(&(b.0.len(), &b.0))));
    pending.retain(|text| waits.iter().all(|(awaited, _)| !awaited.starts_with(*text)));
    let pending = pending.into_iter().map(|text| (format!("meanwhile {text}"), None)).collect();
    if waits.is_empty() {
        waits.push((account.otherwise.to_owned(), None));
    }
    [waits, pending, remarks].into_iter().flat_map(shortened).collect()
}

fn shortened(mut lines: Vec<Line>) -> Vec<Line> {
    lines.dedup();
    if lines.len() > LINES {
        lines[LINES - 1] = ("and more like that".into(), None);
        lines.truncate(LINES);
    }
    lines
}

/// What rows that are alike have in common.
fn shape(lines: &[Line]) -> Vec<Line> {
    lines
        .iter()
        .map(|(text, place)| (text.replace(|c: char| c.is_ascii_digit(), ""), place.clone()))
        .collect()
}

/// The values of each key, in the order in which the keys first occur.
fn grouped<K: Clone + Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}

/// Such as "ranks 0, 4-7". The ranks ascend.
fn list(ranks: &[usize]) -> String {
    let runs: Vec<&[usize]> = ranks.chunk_by(|a, b| a + 1 == *b).collect();
    let range = |run: &&[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let named = runs.iter().take(RANGES).map(range).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(RANGES).map(|run| run.len()).sum() {
        _ if ranks.len() == 1 => format!("rank {named}"),
        0 => format!("ranks {named}"),
        more => format!("ranks {named} and {more} more"),
    }
}
