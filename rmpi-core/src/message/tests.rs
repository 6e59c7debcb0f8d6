//! The queues of posted receives and unexpected messages, against plain lists.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::envelope::{ContextId, Envelope};
use super::operation::OperationId;
use super::posted::Posted;
use super::unexpected::{EarlyId, Unexpected};
use crate::ids::{Rank, Tag};

#[derive(Clone, Debug)]
enum Step {
    Receive(Envelope),
    Message(Envelope),
    /// Takes back a member of the queue, as a cancel does.
    Withdraw(Index),
}

fn envelopes(sources: &'static [Rank], tags: &'static [Tag]) -> impl Strategy<Value = Envelope> {
    (0..2u64, select(sources), select(tags)).prop_map(|(context, source, tag)| Envelope {
        context: ContextId(context),
        source,
        tag,
    })
}

/// Steps, each with a coin that chooses between two ways to take it.
fn scripts() -> impl Strategy<Value = Vec<(Step, bool)>> {
    let step = |receives: u32| {
        prop_oneof![
            receives => envelopes(&[Rank(0), Rank(1), Rank::ANY], &[Tag(0), Tag(1), Tag::MAX, Tag::ANY]).prop_map(Step::Receive),
            30 - receives => envelopes(&[Rank(0), Rank(1)], &[Tag(0), Tag(1), Tag::MAX]).prop_map(Step::Message),
            1 => any::<Index>().prop_map(Step::Withdraw),
        ]
    };
    // The share of receives decides whether a queue stays short or grows deep.
    (5..25u32).prop_flat_map(move |receives| vec((step(receives), any::<bool>()), 0..500))
}

/// Envelopes and their ids, oldest first. As in the engine, an id that is free is used again.
#[derive(Default)]
struct List {
    members: Vec<(Envelope, u32)>,
    free: Vec<u32>,
}

impl List {
    fn push(&mut self, envelope: Envelope) -> u32 {
        let id = self.free.pop().unwrap_or(self.members.len() as u32);
        self.members.push((envelope, id));
        id
    }

    fn remove(&mut self, place: usize) -> (Envelope, u32) {
        self.free.push(self.members[place].1);
        self.members.remove(place)
    }

    fn position(&self, test: impl Fn(Envelope) -> bool) -> Option<usize> {
        self.members.iter().position(|&(envelope, _)| test(envelope))
    }
}

/// MPI's rule, written apart from the engine's.
fn matches(receive: Envelope, message: Envelope) -> bool {
    receive.context == message.context
        && [message.source, Rank::ANY].contains(&receive.source)
        && [message.tag, Tag::ANY].contains(&receive.tag)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_message_takes_the_oldest_receive_that_matches(script in scripts()) {
        let (mut posted, mut list) = (Posted::default(), List::default());
        for (step, short_cut) in script {
            match step {
                Step::Receive(wanted) => posted.push(wanted, OperationId(list.push(wanted))),
                Step::Message(message) => {
                    let oldest = posted.oldest_for(message).filter(|_| short_cut);
                    let taken = oldest.inspect(|_| posted.take_oldest()).or_else(|| posted.take(message));
                    let place = list.position(|wanted| matches(wanted, message));
                    prop_assert_eq!(taken, place.map(|place| OperationId(list.remove(place).1)));
                }
                Step::Withdraw(_) if list.members.is_empty() => {}
                Step::Withdraw(index) => {
                    let (wanted, id) = list.remove(index.index(list.members.len()));
                    posted.remove(wanted, OperationId(id));
                }
            }
            prop_assert_eq!(posted.is_empty(), list.members.is_empty());
        }
    }

    #[test]
    fn a_receive_finds_the_oldest_message_that_matches(script in scripts()) {
        let (mut unexpected, mut list) = (Unexpected::default(), List::default());
        for (step, only_probe) in script {
            let taken = match step {
                Step::Message(message) => {
                    unexpected.push(message, EarlyId(list.push(message)));
                    None
                }
                Step::Receive(wanted) => {
                    let place = list.position(|message| matches(wanted, message));
                    prop_assert_eq!(unexpected.find(wanted), place.map(|place| EarlyId(list.members[place].1)));
                    place.filter(|_| !only_probe)
                }
                Step::Withdraw(_) if list.members.is_empty() => None,
                Step::Withdraw(index) => {
                    let (envelope, _) = *index.get(&list.members);
                    let alike = list.members.iter().filter(|member| member.0 == envelope);
                    prop_assert!(unexpected.with_envelope(envelope).eq(alike.map(|member| EarlyId(member.1))));
                    Some(index.index(list.members.len()))
                }
            };
            if let Some((envelope, id)) = taken.map(|place| list.remove(place)) {
                unexpected.remove(envelope, EarlyId(id));
            }
            prop_assert_eq!(unexpected.is_empty(), list.members.is_empty());
        }
    }
}
