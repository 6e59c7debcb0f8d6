//! A gate's owner changes nothing while a visitor is inside.

use std::sync::Arc;

use loom::thread;

use crate::check;
use crate::gate::{Gate, Presence};
use crate::primitive::{AtomicU32, AtomicU64};
use crate::witness::Witness;

#[derive(Default)]
struct Yard {
    word: AtomicU64,
    inside: AtomicU32,
    favourite: AtomicU64,
    changes: Witness,
}

impl Yard {
    fn gate(&self) -> Gate<'_> {
        Gate { word: &self.word, name: 1 }
    }

    fn presence(&self) -> Presence<'_> {
        Presence { inside: &self.inside, favourite: &self.favourite }
    }

    fn change(&self) {
        self.gate().shut([self.presence()].into_iter(), Some(7), || self.changes.set(1));
    }
}

#[test]
fn visits_and_changes_exclude_each_other_and_the_version_counts_changes() {
    check(3, || {
        let yard = Arc::new(Yard::default());
        let visited = Arc::clone(&yard);
        let visitor = thread::spawn(move || {
            for _ in 0..2 {
                let visit = visited.gate().enter(visited.presence());
                assert_eq!(u64::from(2 * visited.changes.get()), visit.version);
            }
        });
        yard.change();
        visitor.join().unwrap();
    });
}

#[test]
fn a_favourite_is_not_changed_during_a_visit_with_a_light_fence() {
    check(3, || {
        let yard = Arc::new(Yard::default());
        let visited = Arc::clone(&yard);
        let visitor = thread::spawn(move || {
            let (gate, presence) = (visited.gate(), visited.presence());
            let first = gate.enter(presence);
            presence.name_favourite(7);
            let version = first.version;
            drop(first);
            if let Some(_visit) = gate.enter_for_favourite(presence, version) {
                assert_eq!(u64::from(2 * visited.changes.get()), version);
            }
            let _visit = gate.enter(presence);
            presence.name_favourite(8);
        });
        yard.change();
        visitor.join().unwrap();
    });
}
