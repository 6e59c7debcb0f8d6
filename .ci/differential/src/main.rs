//! Random calls of rsmpi's API, drawn from the seed in the first argument. It prints every result that MPI
//! determines, so its output must be the same on any implementation.

mod collectives;
mod communicators;
mod datatypes;
mod element;
mod messages;
mod step;

use fastrand::Rng;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::element::Particle;
use crate::step::Step;

const STEPS: i32 = 1500;
const COMMUNICATORS: usize = 6;

/// Calls a generic function with one of the types, chosen at random.
macro_rules! with_one_of {
    ($step:ident, $($function:ident)::+, $types:tt) => { with_one_of!(@ $step, ($($function)::+), $types) };
    (@ $step:ident, $function:tt, [$($element:ty),*]) => {{
        let choices: &[fn(&mut Step)] = &[$(with_one_of!(@ $function $element)),*];
        choices[$step.shared.usize(..choices.len())](&mut $step)
    }};
    (@ ($($function:tt)*) $element:ty) => { $($function)*::<$element> };
}

/// Takes one step. It may give a new communicator.
fn take(mut step: Step, kind: u32) -> Option<SimpleCommunicator> {
    match kind {
        0..5 => with_one_of!(step, messages::any, [u8, i32, f64, bool, Particle]),
        5..8 => datatypes::any(&mut step),
        8..13 => with_one_of!(step, collectives::movement, [u8, i32, f64, bool, Particle]),
        13..16 => with_one_of!(step, collectives::reduction, [i8, u16, i32, usize, f32, f64, bool]),
        16 => collectives::user_reduction(&mut step),
        17 => communicators::groups(&mut step),
        18 => communicators::grid(&mut step),
        _ => return communicators::construct(&mut step),
    }
    None
}

fn main() {
    let seed = std::env::args().nth(1).and_then(|seed| seed.parse().ok()).expect("a seed as the argument");
    let mut universe = mpi::initialize().unwrap();
    universe.set_buffer_size(64 << 20);
    let world = universe.world();

    // A rank that a constructor has left out has `None`, and skips the steps on that communicator.
    let mut comms: [_; COMMUNICATORS] = std::array::from_fn(|_| Some(world.duplicate()));
    let (mut plan, mut log) = (Rng::with_seed(seed), String::new());
    for number in 0..STEPS {
        let (index, kind, seed) = (plan.usize(..COMMUNICATORS), plan.u32(..21), plan.u64(..));
        let made = comms[index].as_ref().and_then(|comm| take(Step::new(comm, number, seed, &mut log), kind));
        // The first always has all ranks. A later one is made from an earlier one, so that they do not dwindle.
        if kind >= 19 && index + 1 < COMMUNICATORS {
            comms[plan.usize(index + 1..COMMUNICATORS)] = made;
        }
    }

    // Launchers interleave the ranks' output as they like.
    if world.rank() > 0 {
        return world.process_at_rank(0).send(log.as_bytes());
    }
    print!("rank 0\n{log}");
    for rank in 1..world.size() {
        let (log, _) = world.process_at_rank(rank).receive_vec();
        print!("rank {rank}\n{}", String::from_utf8(log).unwrap());
    }
}
