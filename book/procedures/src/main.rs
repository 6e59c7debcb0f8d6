//! Writes `book/src/procedures.md` or, with `--check`, fails if that is out of date.
//!
//! `names.txt` is the page, with one line for each procedure in place of its row. A remark may follow the name.
//! A procedure without a public item in `rmpi-safe` is an error, unless its remark starts with [`EXCUSES`].

mod aliases;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use aliases::{Alias, Crate};

const EXCUSES: [&str; 2] = ["Rust does it:", "Not offered:"];
const HEADER: &str = "| Procedure | In `rmpi_safe` |\n|---|---|\n";

/// rsmpi's types, traits and functions for which rmpi has forms of its own.
const RSMPI: [&str; 16] = [
    "AnyCommunicator",
    "Communicator",
    "CommunicatorCollectives",
    "Destination",
    "Request",
    "RequestCollection",
    "Root",
    "Source",
    "UncommittedDatatype",
    "Universe",
    "UserDatatype",
    "UserOperation",
    "reduce_local_into",
    "send_receive_into_with_tags",
    "send_receive_replace_into_with_tags",
    "wait_any",
];

/// The items that `rmpi-safe` defines or re-exports.
fn items(root: &Path) -> io::Result<Vec<Alias>> {
    let (safe, core) = (Crate::read(&root.join("rmpi-safe/src"))?, Crate::read(&root.join("rmpi-core/src"))?);
    let exported = core.aliases.into_iter().filter_map(|alias| {
        let (_, module) = safe.exports.iter().find(|(name, _)| *name == alias.owner)?;
        Some(Alias { module: module.clone(), ..alias })
    });
    Ok(safe.aliases.into_iter().chain(exported).collect())
}

/// The paths of a procedure's items: rmpi's methods, its types, and then rsmpi's items, which are marked as such.
fn paths(procedure: &str, items: &[Alias]) -> Vec<String> {
    let is_rsmpis = |item: &Alias| RSMPI.contains(&item.owner.as_str());
    let mut items = Vec::from_iter(items.iter().filter(|item| item.procedure == procedure));
    items.sort_by_key(|item| (is_rsmpis(item), item.member.is_none()));
    let has_own = items.iter().any(|item| !is_rsmpis(item));
    let path = |item: &Alias| {
        let member = item.member.as_ref().map_or(String::new(), |member| format!("::{member}"));
        let mark = if has_own && is_rsmpis(item) { " (rsmpi)" } else { "" };
        format!("`{}::{}{member}`{mark}", item.module, item.owner)
    };
    let mut paths = Vec::from_iter(items.into_iter().map(path));
    paths.dedup();
    paths
}

/// The page, or the procedures that have no item.
fn page<'a>(names: &'a str, items: &[Alias]) -> Result<String, Vec<&'a str>> {
    let (mut page, mut missing, mut in_table) = (String::new(), Vec::new(), false);
    for line in names.lines() {
        let was_in_table = std::mem::replace(&mut in_table, line.starts_with("MPI_"));
        if !in_table {
            page.extend([line, "\n"]);
            continue;
        }
        let (name, remark) = line.split_once(' ').unwrap_or((line, ""));
        let mut cell = paths(name, items);
        if cell.is_empty() && !EXCUSES.iter().any(|excuse| remark.starts_with(excuse)) {
            missing.push(name);
        }
        cell.extend(Some(remark).filter(|remark| !remark.is_empty()).map(String::from));
        page += if was_in_table { "" } else { HEADER };
        page += &format!("| `{name}` | {} |\n", cell.join("<br>"));
    }
    if missing.is_empty() { Ok(page) } else { Err(missing) }
}

fn run() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (names, target) =
        (fs::read_to_string(root.join("book/procedures/names.txt"))?, root.join("book/src/procedures.md"));
    let page = page(&names, &items(&root)?).map_err(|missing| {
        io::Error::other(format!("no public item of rmpi-safe has the doc alias {}", missing.join(", ")))
    })?;
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => fs::write(target, page),
        [option] if option == "--check" && fs::read_to_string(&target)? == page => Ok(()),
        [option] if option == "--check" => {
            Err(io::Error::other("book/src/procedures.md is out of date: run `cargo run -p rmpi-procedures`"))
        }
        _ => Err(io::Error::other("the only option is --check")),
    }
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
