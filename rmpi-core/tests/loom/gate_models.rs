//! A gate's owner changes nothing while a visitor is inside.

use std::sync::Arc;

use loom::thread;

use crate::check;
use crate::gate::Gate;
use crate::primitive::{AtomicU32, AtomicU64};
use crate::witness::Witness;

#[derive(Default)]
struct Yard {
    word: AtomicU64,
    presence: AtomicU32,
    changes: Witness,
}

impl Yard {
    fn gate(&self) -> Gate<'_> {
        Gate { word: &self.word, name: 1 }
    }
}

#[test]
fn visits_and_changes_exclude_each_other_and_the_version_counts_changes() {
    check(3, || {
        let yard = Arc::new(Yard::default());
        let visited = Arc::clone(&yard);
        let visitor = thread::spawn(move || {
            for _ in 0..2 {
                let visit = visited.gate().enter(&visited.presence);
                assert_eq!(u64::from(2 * visited.changes.get()), visit.version);
            }
        });
        yard.gate().shut([&yard.presence], || yard.changes.set(1));
        visitor.join().unwrap();
    });
}
