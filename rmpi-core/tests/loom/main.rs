//! Runs the real source of `sync` through every interleaving and weak-memory outcome that loom finds.
//!
//! Those files import nothing but `primitive`, for which this crate has a twin.

#[path = "../../src/sync/biased.rs"]
mod biased;
#[path = "../../src/sync/doorbell.rs"]
#[expect(dead_code, reason = "a sleep that ends by itself cannot miss a ring")]
mod doorbell;
#[path = "../../src/sync/gate.rs"]
mod gate;
#[path = "../../src/sync/joint_copy.rs"]
mod joint_copy;
#[path = "../../src/sync/lock_word.rs"]
#[expect(unreachable_pub)]
mod lock_word;
#[path = "../../src/sync/ring.rs"]
mod ring;
#[path = "../../src/sync/visits.rs"]
mod visits;
#[path = "../../src/sync/watch.rs"]
mod watch;

mod primitive;
mod witness;

mod biased_models;
mod doorbell_models;
mod gate_models;
mod lock_word_models;
mod ring_models;
mod single_copy_models;
mod watch_models;

/// Checks all executions of `model` in which threads are interrupted at most `preemptions` times.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        primitive::boot();
        model();
    });
}
