//! Frames arrive whole and in order, the two ends never share a place, and neither waits for ever.

use std::iter::{once, repeat_with};
use std::sync::Arc;

use loom::thread;

use crate::check;
use crate::doorbell::Doorbell;
use crate::doorbell_models::sleep_until;
use crate::primitive::{AtomicU32, AtomicU64};
use crate::ring::{Consumer, Geometry, Payload, Place, Producer, Shuttles, Words};
use crate::witness::Witness;

struct Memory {
    stamps: Vec<AtomicU64>,
    released: AtomicU64,
    slots: Vec<Witness>,
    bytes: Vec<Witness>,
    producer_bell: AtomicU32,
    consumer_bell: AtomicU32,
}

impl Memory {
    fn new(Geometry { slots, bytes, .. }: Geometry) -> Self {
        fn zeros<T: Default>(count: u32) -> Vec<T> {
            repeat_with(T::default).take(count as usize).collect()
        }
        Self {
            stamps: zeros(slots),
            released: AtomicU64::default(),
            slots: zeros(slots),
            bytes: zeros(bytes),
            producer_bell: AtomicU32::default(),
            consumer_bell: AtomicU32::default(),
        }
    }

    fn contents(&self, place: Place) -> impl Iterator<Item = &Witness> {
        let run = if let Payload::Run(offset) = place.payload { offset..offset + place.len } else { 0..0 };
        once(&self.slots[place.slot]).chain(&self.bytes[run])
    }
}

impl Words for Memory {
    const INLINE: usize = 1;
    const BATCH: u32 = 2;

    fn stamp(&self, slot: usize) -> &AtomicU64 {
        &self.stamps[slot]
    }

    fn released(&self) -> &AtomicU64 {
        &self.released
    }
}

/// How an end waits for the other.
#[derive(Clone, Copy, PartialEq)]
enum Waiting {
    /// Nothing but the ring orders the two ends.
    Polling,
    Sleeping,
}

impl Waiting {
    fn until(self, bell: &AtomicU32, mut attempt: impl FnMut() -> Option<Place>) -> Place {
        if self == Self::Sleeping {
            return sleep_until(bell, attempt);
        }
        loop {
            match attempt() {
                Some(place) => return place,
                None => thread::yield_now(),
            }
        }
    }

    fn wake(self, bell: &AtomicU32) {
        if self == Self::Sleeping {
            Doorbell(bell).ring();
        }
    }
}

/// Passes frames with these lengths, each filled with its number.
fn transfer(preemptions: usize, geometry: Geometry, waiting: Waiting, lens: &'static [usize]) {
    check(preemptions, move || {
        let memory = Arc::new(Memory::new(geometry));
        let theirs = Arc::clone(&memory);
        let producer = thread::spawn(move || {
            let (memory, mut end) = (&*theirs, Producer::new(geometry));
            for (number, &len) in (1..).zip(lens) {
                let place = waiting
                    .until(&memory.producer_bell, || end.reserve(memory, len, &mut Shuttles::new(geometry)));
                memory.contents(place).for_each(|cell| cell.set(number));
                end.publish(memory, place);
                waiting.wake(&memory.consumer_bell);
                end.expect_to_send(memory);
            }
        });
        let (memory, mut end) = (&*memory, Consumer::new(geometry));
        for (number, &len) in (1..).zip(lens) {
            let place = waiting.until(&memory.consumer_bell, || end.peek(memory));
            assert_eq!(place.len, len);
            assert!(memory.contents(place).all(|cell| cell.get() == number));
            if end.release(memory, place, &mut Shuttles::new(geometry)) {
                waiting.wake(&memory.producer_bell);
            }
        }
        producer.join().unwrap();
        assert!(end.peek(memory).is_none());
    });
}

const FEW_SLOTS: Geometry = Geometry { slots: 2, bytes: 8, align: 1, shuttles: 0, shuttle_len: 0 };
const FEW_BYTES: Geometry = Geometry { slots: 16, bytes: 16, align: 1, shuttles: 0, shuttle_len: 0 };

#[test]
fn a_slot_is_reused_only_after_its_release() {
    transfer(3, FEW_SLOTS, Waiting::Polling, &[1, 0, 2, 1]);
}

#[test]
fn warming_slots_hides_no_frame_and_announces_none() {
    transfer(2, Geometry { slots: 4, ..FEW_SLOTS }, Waiting::Polling, &[1, 0, 1, 1, 0, 1, 1]);
}

#[test]
fn bytes_are_reused_only_after_their_release() {
    // The fifth frame skips the end of the area, and not every release is announced.
    transfer(2, FEW_BYTES, Waiting::Polling, &[3, 4, 4, 2, 4, 3]);
}

#[test]
fn both_ends_may_sleep() {
    transfer(2, FEW_SLOTS, Waiting::Sleeping, &[1, 2, 1]);
}

#[test]
fn a_sleeping_producer_is_woken_although_releases_come_in_batches() {
    transfer(2, FEW_BYTES, Waiting::Sleeping, &[3, 4, 4, 2, 4]);
}

/// Two parties send and receive as their scripts say, and write a number of their own into each shuttle.
#[test]
fn a_shuttle_has_one_holder_at_a_time() {
    const GEOMETRY: Geometry = Geometry { shuttles: 1, shuttle_len: 2, ..FEW_BYTES };
    fn play(party: usize, script: &str, rings: &[Memory; 2], cargo: &[Witness; 2]) {
        let (outward, inward) = (&rings[party], &rings[1 - party]);
        let (mut producer, mut consumer) = (Producer::new(GEOMETRY), Consumer::new(GEOMETRY));
        let (mut shuttles, mut held) = (Shuttles::new(GEOMETRY), 1);
        let cargo = |place: Place| match place.payload {
            Payload::Shuttle(shuttle) => {
                Some(&cargo[party ^ usize::from(!shuttle.is_ours()) ^ shuttle.index()])
            }
            _ => None,
        };
        let (mut sent, mut received) = (10 * party as u32, 10 * (1 - party) as u32);
        for step in script.chars() {
            if step == 's' {
                let place = producer.reserve(outward, 2, &mut shuttles).expect("the ring has room");
                assert_eq!(cargo(place).is_some(), held > 0);
                (sent, held) = (sent + 1, 0.max(held - 1));
                outward.contents(place).chain(cargo(place)).for_each(|cell| cell.set(sent));
                producer.publish(outward, place);
            } else {
                let place = Waiting::Polling.until(&inward.consumer_bell, || consumer.peek(inward));
                (received, held) = (received + 1, held + i32::from(cargo(place).is_some()));
                assert!(inward.contents(place).chain(cargo(place)).all(|cell| cell.get() == received));
                consumer.release(inward, place, &mut shuttles);
            }
        }
    }
    check(2, || {
        let shared = Arc::new(([Memory::new(GEOMETRY), Memory::new(GEOMETRY)], <[Witness; 2]>::default()));
        let theirs = Arc::clone(&shared);
        let other = thread::spawn(move || play(1, "rssrr", &theirs.0, &theirs.1));
        play(0, "ssrsr", &shared.0, &shared.1);
        other.join().unwrap();
    });
}
