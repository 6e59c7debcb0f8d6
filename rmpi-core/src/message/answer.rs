//! A rank's answer to the question what it waits for: sentences made of the notes of `describe`.

use std::cell::Cell;
use std::path::Path;

use super::describe::{self, Awaited, Notes, Place, Recording};
use super::engine::Engine;
use super::envelope::{ContextId, Envelope};
use super::exchange::Exchange;
use super::leftovers::bytes;
use super::object::{self, title, whom};
use super::operation::{OperationId, Owner, Work};
use crate::ids::{Peer, Tag};
use crate::job::{Entry, Lock, Question};

/// How many operations of each kind are described. The table shows fewer, so its reader learns that there are more.
const MOST: usize = 16;

thread_local!(static ANSWERED: Cell<Option<Question>> = const { Cell::new(None) });

/// One thing that is waited for.
#[derive(Default)]
struct Wait {
    /// Such as "a receive with tag 7", and its context.
    call: Option<(String, ContextId)>,
    /// Such as "rank 1".
    partner: Option<String>,
    lock: Option<(Lock, String)>,
    sentence: Option<String>,
}

impl Wait {
    fn for_peer(call: String, context: ContextId, peer: Option<Peer>) -> Self {
        let partner = peer.map_or("any rank".into(), |peer| whom(context, peer));
        // The tags and lengths of the library's own messages would mean nothing to the user.
        let call = if context.is_users() { call } else { "a collective call".into() };
        Self { call: Some((call, context)), partner: Some(partner), ..Self::default() }
    }

    fn text(&self) -> String {
        let partner = self.partner.as_deref().unwrap_or("an earlier call of this rank's");
        match self {
            Self { sentence: Some(sentence), .. } => sentence.clone(),
            Self { lock: Some((lock, words)), .. } => {
                format!("waits for {words} of {}", title(ContextId(lock.object)))
            }
            Self { call: Some((call, context)), .. } => {
                format!("{call} on {} waits for {partner}", title(*context))
            }
            _ => format!("a call waits for {partner}"),
        }
    }

    fn at(self, place: Option<Place>) -> Entry {
        let place = place.filter(|place| !is_ours(place)).map(ToString::to_string);
        Entry::Waits { text: self.text(), place, lock: self.lock.map(|(lock, _)| lock) }
    }
}

/// Destructors and closures have no caller, so a wait in one seems to come from rmpi's own source, or std's.
fn is_ours(place: Place) -> bool {
    let folders: Vec<_> = Path::new(place.file()).iter().filter_map(|name| name.to_str()).collect();
    let is_crate =
        |name: &str| ["rmpi-core", "rmpi-safe", "rmpi-async"].iter().any(|ours| name.starts_with(ours));
    folders.windows(2).any(|pair| is_crate(pair[0]) && pair[1] == "src" || pair == ["library", "core"])
}

pub(super) fn with_tag(tag: Tag) -> String {
    if tag == Tag::ANY { "with any tag".into() } else { format!("with tag {tag}") }
}

impl Engine {
    /// The question that this thread has yet to answer.
    pub(super) fn open_question(&self) -> Option<Question> {
        self.witness.question().filter(|&question| ANSWERED.replace(Some(question)) != Some(question))
    }

    /// Answers for this thread, whose call at that place has noted this, or which waits for nothing of its own.
    #[cold]
    pub(super) fn answer(&self, question: Question, call: Option<(Notes, Place)>) {
        let (mut entries, mut seen) = (Vec::new(), Vec::new());
        if let Some((notes, place)) = call {
            let place = if is_ours(place) { describe::principal() } else { Some(place) };
            entries.extend(self.resolve(notes, &mut seen).into_iter().map(|wait| wait.at(place)));
        }
        if self.witness.is_first_at(question) {
            self.describe_rank(&mut entries, &mut seen);
        }
        self.witness.answer(question, &entries);
    }

    /// Adds the futures that wait, the other operations, the messages that nobody has received, and the locks.
    fn describe_rank(&self, entries: &mut Vec<Entry>, seen: &mut Vec<OperationId>) {
        let select = |test: fn(&Work, &Owner) -> bool| -> Vec<OperationId> {
            self.inspect(|exchange| {
                let operations = exchange.protocol.operations.iter();
                operations
                    .filter_map(|(id, work, owner)| test(work, owner).then_some(id))
                    .take(MOST)
                    .collect()
            })
        };
        for id in select(|_, owner| matches!(owner, Owner::Parked(_))) {
            let place = self.inspect(|exchange| exchange.awaited_at.get(&id.0).copied());
            entries.extend(self.describe(id, seen).into_iter().map(|wait| wait.at(place)));
        }
        // Tasks come first, so that their transfers are known as theirs.
        let is_users = |work: &Work, _: &Owner| envelope(work).is_some_and(|it| it.context.is_users());
        for id in select(|work, _| matches!(work, Work::Task(task) if !task.is_service))
            .into_iter()
            .chain(select(is_users))
        {
            let is_telling = |wait: &Wait| wait.partner.is_some() && wait.lock.is_none();
            entries.extend(
                self.describe(id, seen).into_iter().filter(is_telling).map(|it| Entry::Pending(it.text())),
            );
        }
        let unreceived = self.unreceived(MOST).0.into_iter();
        entries.extend(unreceived.map(|message| Entry::Remark(format!("has not received {message}"))));
        entries.extend(object::locks().into_iter().map(Entry::Holds));
    }

    /// What an attempt that has left these notes waits for. Operations are added to `seen`, and described only once.
    fn resolve(&self, notes: Notes, seen: &mut Vec<OperationId>) -> Vec<Wait> {
        let Notes { call, awaited, lock, sentence } = notes;
        if lock.is_some() || sentence.is_some() {
            return vec![Wait { lock, sentence, ..Wait::default() }];
        }
        let mut waits = Vec::new();
        for awaited in awaited.into_iter().take(MOST) {
            match awaited {
                Awaited::Operation(id) => waits.extend(self.describe(id, seen)),
                Awaited::Rank(context, peer) => waits.push(Wait::for_peer("a call".into(), context, peer)),
            }
        }
        if waits.is_empty() {
            waits.push(Wait::default());
        }
        for wait in waits.iter_mut().filter(|_| call.is_some()) {
            wait.call.clone_from(&call);
        }
        waits
    }

    fn describe(&self, id: OperationId, seen: &mut Vec<OperationId>) -> Vec<Wait> {
        if seen.contains(&id) {
            return Vec::new();
        }
        seen.push(id);
        if let Some(transfer) = self.inspect(|exchange| describe_transfer(exchange, id)) {
            return vec![transfer];
        }
        let recording = Recording::begin();
        let is_pending = self.poll_out_of_turn(id);
        let notes = recording.end();
        if is_pending { self.resolve(notes, seen) } else { Vec::new() }
    }
}

fn envelope(work: &Work) -> Option<Envelope> {
    match work {
        Work::Send(sending) => Some(sending.address().1),
        Work::Receive(receiving) => receiving.pattern().map(|pattern| pattern.wanted),
        _ => None,
    }
}

fn describe_transfer(exchange: &mut Exchange, id: OperationId) -> Option<Wait> {
    match exchange.protocol.operations.work(id) {
        Work::Send(sending) => {
            let (peer, Envelope { context, tag, .. }, len) = sending.address();
            Some(Wait::for_peer(format!("a send of {} with tag {tag}", bytes(len)), context, Some(peer)))
        }
        Work::Receive(receiving) => Some(match receiving.pattern() {
            Some(it) => {
                Wait::for_peer(format!("a receive {}", with_tag(it.wanted.tag)), it.wanted.context, it.from)
            }
            None => Wait { partner: Some("the rest of a message".into()), ..Wait::default() },
        }),
        _ => None,
    }
}
