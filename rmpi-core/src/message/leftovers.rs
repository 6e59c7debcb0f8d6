//! What nobody has taken when a rank finalizes: messages, and the errors of operations that were let go.

use super::announcement::Announcement;
use super::engine::Engine;
use super::envelope::{ContextId, Envelope};
use super::object::{title, whom};
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};

/// How many of each kind are named.
const NAMED: usize = 4;

/// The errors of detached operations.
#[derive(Default)]
pub(super) struct Unheard {
    /// The first few that only tell of a peer that has finalized or given up, which has its own say.
    deserted: Vec<Error>,
    /// The first other one.
    first: Option<Error>,
}

impl Unheard {
    #[cold]
    pub(super) fn keep(&mut self, error: &Error) {
        if error.class() == ErrorClass::Port {
            // Closing its port is the way to end an accept that is no longer wanted.
            return;
        }
        if error.class() != ErrorClass::ProcAborted {
            self.first.get_or_insert_with(|| error.clone());
        } else if self.deserted.len() < NAMED {
            self.deserted.push(error.clone());
        }
    }
}

/// A message of the library's own that no receive has taken.
pub(crate) struct Stray {
    pub(crate) context: ContextId,
    pub(crate) source: Rank,
    pub(crate) tag: Tag,
}

impl Engine {
    /// The messages that have come and not been received, the oldest first.
    fn early_messages(&self) -> Vec<Announcement> {
        let mut messages: Vec<_> = self.inspect(|exchange| {
            exchange.protocol.early.iter().map(|(_, early)| (early.age, early.announcement)).collect()
        });
        messages.sort_unstable_by_key(|&(age, _)| age);
        messages.into_iter().map(|(_, message)| message).collect()
    }

    /// Words for the oldest `most` of the program's messages that have not been received, and the number of all.
    pub(super) fn unreceived(&self, most: usize) -> (Vec<String>, usize) {
        let mut messages = self.early_messages();
        messages.retain(|message| message.envelope.context.is_users());
        let words = messages.iter().take(most).map(|message| {
            let Envelope { context, tag, .. } = message.envelope;
            let (len, sender) = (bytes(message.len), whom(context, message.peer));
            format!("a message of {len} from {sender} with tag {tag} on {}", title(context))
        });
        (words.collect(), messages.len())
    }

    pub(crate) fn strays(&self) -> Vec<Stray> {
        let stray = |Announcement { envelope: Envelope { context, source, tag }, .. }| {
            (!context.is_users()).then_some(Stray { context, source, tag })
        };
        self.early_messages().into_iter().filter_map(stray).collect()
    }

    /// Lists what is left over on the standard error, once all ranks have finalized.
    ///
    /// # Errors
    /// The first of an operation that was left to finish by itself, unless a peer was the cause.
    pub(crate) fn report_leftovers(&self) -> Result<()> {
        let Unheard { deserted, first } =
            self.inspect(|exchange| std::mem::take(&mut exchange.protocol.operations.unheard));
        let (mut lines, count) = self.unreceived(NAMED);
        lines.iter_mut().for_each(|message| message.insert_str(0, "it never received "));
        lines.extend((count > NAMED).then(|| format!("and {} more", count - NAMED)));
        lines.extend(deserted.iter().map(|error| format!("an operation that it had let go failed: {error}")));
        if !lines.is_empty() {
            // One write keeps the lines together.
            let text =
                format!("rmpi: rank {} has finalized, but\n  {}\n", self.member().peer(), lines.join("\n  "));
            eprint!("{text}");
        }
        first.map_or(Ok(()), |error| {
            Err(Error::new(
                error.class(),
                format_args!("an operation that nobody waited for failed: {error}"),
            ))
        })
    }
}

pub(super) fn bytes(len: usize) -> String {
    format!("{len} byte{}", if len == 1 { "" } else { "s" })
}
