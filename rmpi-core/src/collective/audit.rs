//! Finding, when the job ends, the disagreements that no call has met.
//!
//! Two ranks that both take themselves for the root of a last broadcast wait for nothing. What they have sent or
//! posted is still there when all have finalized, or when the later of them lets go of the board.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::heading::Heading;
use super::team::Shared;
use crate::error;
use crate::error::{Error, Result};
use crate::message::{ContextId, Engine, Stray, title};
use crate::mutex::lock;

/// How many findings of teams that are gone are kept.
const KEPT: usize = 64;

struct Books {
    /// The teams that have made a call, by the ids of their objects.
    teams: BTreeMap<u64, Weak<Shared>>,
    findings: Vec<(ContextId, Error)>,
}

static BOOKS: Mutex<Books> = Mutex::new(Books { teams: BTreeMap::new(), findings: Vec::new() });

fn books() -> MutexGuard<'static, Books> {
    lock(&BOOKS)
}

#[cold]
pub(super) fn enrol(team: &Arc<Shared>) {
    books().teams.insert(team.local.id().object().0, Arc::downgrade(team));
}

/// For an enrolled team whose last handle has gone.
pub(super) fn close(team: &Shared) {
    let (id, finding) = (team.local.id().object(), team.audit_board().err());
    let mut books = books();
    books.teams.remove(&id.0);
    if books.findings.len() < KEPT {
        books.findings.extend(finding.map(|error| (id, error)));
    }
}

/// Fails if this rank finds that another has made other collective calls. Call it when all ranks have finalized.
pub(crate) fn audit(engine: &Engine) -> Result<()> {
    let teams: BTreeMap<u64, Arc<Shared>> =
        books().teams.iter().filter_map(|(&id, team)| Some((id, team.upgrade()?))).collect();
    let mut strays = engine.strays();
    strays.retain(|stray| [1, 2].into_iter().any(|lane| stray.context == stray.context.object().lane(lane)));
    let (farewells, strays): (Vec<_>, Vec<_>) =
        strays.into_iter().partition(|stray| stray.tag == Heading::FAILED.tag());

    let dropped = std::mem::take(&mut books().findings);
    let posted = teams.iter().filter_map(|(&id, team)| Some((ContextId(id), team.audit_board().err()?)));
    let sent = strays.iter().map(|stray| {
        let id = stray.context.object();
        (id, explain(stray, teams.get(&id.0).map(Arc::as_ref), engine.member().size()))
    });
    // A rank that has given up has had its error.
    let is_news = |(id, _): &(ContextId, Error)| farewells.iter().all(|stray| stray.context.object() != *id);
    dropped.into_iter().chain(posted).chain(sent).find(is_news).map_or(Ok(()), |(id, error)| {
        Err(Error::new(
            error.class(),
            format_args!("the ranks' collectives on {} differ: {error}", title(id)),
        ))
    })
}

fn explain(stray: &Stray, team: Option<&Shared>, ranks: usize) -> Error {
    let rank = stray.source.index();
    let mut journals = team.into_iter().flat_map(|team| team.remote.iter().chain([&team.local]));
    let journal = journals.find(|journal| journal.id() == stray.context);
    let (theirs, age) = Heading::read(stray.tag, journal.map_or(0, |journal| journal.number()), ranks);
    let call = if age.is_some() { theirs.call() } else { theirs.to_string() };
    (journal.zip(age).and_then(|(journal, age)| journal.blame(theirs, age, rank))).unwrap_or_else(|| {
        error!(Other, "rank {rank} was in {call}, which this rank did not make in the same way")
    })
}
