//! No sleeper misses a ring. Loom reports one that does as a deadlock.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::check;
use crate::doorbell::Doorbell;
use crate::primitive::{AtomicU32, Ordering};

/// Sleeps until `attempt` gives a value, as the engine does.
pub(crate) fn sleep_until<T>(bell: &AtomicU32, mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        let armed = Doorbell(bell).arm();
        if let Some(value) = attempt() {
            return value;
        }
        armed.sleep();
    }
}

/// The count is relaxed, so only the doorbell makes it visible.
#[derive(Default)]
struct Door {
    bell: AtomicU32,
    visitors: AtomicU32,
}

impl Door {
    fn visit(&self) {
        self.visitors.fetch_add(1, Ordering::Relaxed);
        Doorbell(&self.bell).ring();
    }

    fn has(&self, visitors: u32) -> bool {
        self.visitors.load(Ordering::Relaxed) >= visitors
    }

    fn expect(&self, visitors: u32) {
        sleep_until(&self.bell, || self.has(visitors).then_some(()));
    }

    fn spawn(self: &Arc<Self>, action: fn(&Self)) -> JoinHandle<()> {
        let door = Arc::clone(self);
        thread::spawn(move || action(&door))
    }
}

#[test]
fn a_woken_sleeper_sees_what_the_ringer_stored() {
    check(4, || {
        let door = Arc::new(Door::default());
        let visitor = door.spawn(Door::visit);
        let armed = Doorbell(&door.bell).arm();
        if !door.has(1) {
            armed.sleep();
        }
        assert!(door.has(1));
        visitor.join().unwrap();
    });
}

#[test]
fn a_ringer_that_leaves_the_waking_to_another_is_not_missed() {
    check(2, || {
        let door = Arc::new(Door::default());
        let visitors = [door.spawn(Door::visit), door.spawn(Door::visit)];
        door.expect(2);
        visitors.into_iter().for_each(|visitor| visitor.join().unwrap());
    });
}

#[test]
fn one_ring_wakes_every_sleeper() {
    check(2, || {
        let door = Arc::new(Door::default());
        let sleepers = [door.spawn(|door| door.expect(1)), door.spawn(|door| door.expect(1))];
        door.visit();
        sleepers.into_iter().for_each(|sleeper| sleeper.join().unwrap());
    });
}
