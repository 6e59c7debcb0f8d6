//! A seeded mix of epochs and operations, from several threads, against a sequential model.
//!
//! Every rank draws the same script. In each phase a part is cut into a slice for each worker, in which that worker
//! does anything, and a common tail, into which all only add. So the outcome does not depend on the schedule.

use std::thread;

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rmpi_safe::window::Location;

use super::*;

const THREADS: usize = 2;
const SLICE: usize = 700;
const TAIL: usize = 3000;

#[derive(Clone, Copy, Debug)]
enum Verb {
    Put,
    Get,
    Accumulate(Op),
    GetAccumulate(Op),
    /// Whether the comparison is to succeed.
    CompareAndSwap(bool),
}

#[derive(Debug)]
struct Step {
    verb: Verb,
    target: Rank,
    at: usize,
    stride: usize,
    operand: Vec<u64>,
    /// The values before the step, unless other workers affect them.
    old: Option<Vec<u64>>,
}

/// Draws one step of a worker, and applies it to the model.
fn draw(random: &mut impl Rng, model: &mut [Vec<u64>], target: usize, slice: usize) -> Step {
    let is_common = random.random_bool(0.4);
    let (start, room) = if is_common { (model[target].len() - TAIL, TAIL) } else { (slice * SLICE, SLICE) };
    let op = [Op::Sum, Op::Max, Op::BitwiseXor, Op::Replace, Op::NoOp]
        [if is_common { 0 } else { random.random_range(0..5) }];
    let verb = match random.random_range(if is_common { 0..2 } else { 0..5 }) {
        0 if op != Op::NoOp => Verb::Accumulate(op),
        0 | 1 => Verb::GetAccumulate(op),
        2 => Verb::Put,
        3 => Verb::Get,
        _ => Verb::CompareAndSwap(random.random()),
    };
    let is_single = matches!(verb, Verb::CompareAndSwap(_)) || random.random_bool(0.4);
    let stride = if is_single { 1 } else { random.random_range(1..=3) };
    let len = if is_single { 1 } else { random.random_range(0..=room / stride) };
    let at = start + random.random_range(0..=room - len * stride);
    let operand: Vec<u64> = (0..len).map(|_| random.random()).collect();
    let apply = |(cell, &operand): (&mut u64, &u64)| {
        let new = match verb {
            Verb::Put | Verb::CompareAndSwap(true) => operand,
            Verb::Get | Verb::CompareAndSwap(false) => *cell,
            _ => match op {
                Op::Sum => cell.wrapping_add(operand),
                Op::Max => operand.max(*cell),
                Op::BitwiseXor => operand ^ *cell,
                Op::Replace => operand,
                _ => *cell,
            },
        };
        std::mem::replace(cell, new)
    };
    let old: Vec<u64> = model[target][at..].iter_mut().step_by(stride).zip(&operand).map(apply).collect();
    Step { verb, target: target as Rank, at, stride, operand, old: (!is_common).then_some(old) }
}

impl Step {
    fn run<K, L: Location<u64, K>>(
        &self,
        epoch: &impl Access<u64, K>,
        locate: impl Fn(Rank, usize) -> L,
    ) -> Result<()> {
        let at = locate(self.target, self.at);
        match self.stride {
            1 => self.run_at(epoch, at),
            stride => self.run_at(epoch, Selection::<u64>::strided(self.operand.len(), 1, stride)?.on(at)),
        }
    }

    fn run_at<K>(&self, epoch: &impl Access<u64, K>, at: impl Location<u64, K>) -> Result<()> {
        let (Self { target, operand, .. }, mut old) = (self, vec![0; self.operand.len()]);
        match self.verb {
            Verb::Put => return epoch.put(*target, at, operand),
            Verb::Accumulate(op) => return epoch.accumulate(*target, at, operand, op),
            Verb::Get => epoch.get(*target, at, &mut old)?,
            Verb::GetAccumulate(op) => epoch.get_accumulate(*target, at, operand, &mut old, op)?,
            Verb::CompareAndSwap(hits) => {
                let expected = self.old.as_ref().unwrap()[0] ^ u64::from(!hits);
                old[0] = epoch.compare_and_swap(*target, at, expected, operand[0])?;
            }
        }
        assert!(self.old.as_ref().is_none_or(|expected| old == *expected), "{:?} at {}", self.verb, self.at);
        Ok(())
    }
}

/// Runs each thread's steps on the targets that `includes`.
fn work<K, L: Location<u64, K>>(
    epoch: &(impl Access<u64, K> + Sync),
    scripts: &[Vec<Step>],
    locate: &(impl Fn(Rank, usize) -> L + Sync),
    includes: impl Fn(Rank) -> bool + Sync,
) -> Result<()> {
    let run = |script: &[Step]| {
        script.iter().filter(|step| includes(step.target)).try_for_each(|step| step.run(epoch, locate))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = scripts.iter().map(|script| scope.spawn(|| run(script))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn part_len(world: &SimpleCommunicator) -> usize {
    world.size() as usize * THREADS * SLICE + TAIL
}

fn play<K, L: Location<u64, K>>(
    world: &SimpleCommunicator,
    window: &mut Window<u64, K>,
    seed: u8,
    locate: impl Fn(Rank, usize) -> L + Sync,
) -> Result<()> {
    let (own, size) = (world.rank() as usize, world.size() as usize);
    let mut random = TestRng::from_seed(RngAlgorithm::XorShift, &[seed + size as u8; 16]);
    let mut model = vec![vec![0; part_len(world)]; size];
    for _ in 0..12 {
        let (kind, shift, drops) =
            (random.random_range(0..4), random.random_range(0..size * THREADS), random.random::<u8>());
        let draw_targets = |_| (0..size as Rank).filter(|_| random.random_bool(0.7)).collect();
        let targets: Vec<Vec<Rank>> = (0..size).map(draw_targets).collect();
        let script = |worker: usize| {
            let steps = targets[worker / THREADS].repeat(3).into_iter();
            steps
                .map(|target| {
                    draw(&mut random, &mut model, target as usize, (worker + shift) % (size * THREADS))
                })
                .collect()
        };
        let scripts: Vec<Vec<Step>> = (0..size * THREADS).map(script).collect();
        let (scripts, closes) = (&scripts[own * THREADS..][..THREADS], drops >> own & 1 == 0);
        match kind {
            0 => {
                let epoch = window.fence()?;
                work(&epoch, scripts, &locate, |_| true)?;
                closes.then(|| epoch.close()).transpose()?;
            }
            1 => {
                let origins: Vec<Rank> = (0..size as Rank)
                    .filter(|&origin| targets[origin as usize].contains(&world.rank()))
                    .collect();
                let exposure = window.post(&origins)?;
                work(&window.start(&targets[own])?, scripts, &locate, |_| true)?;
                closes.then(|| exposure.wait()).transpose()?;
            }
            // Passive epochs of all kinds run side by side.
            _ if (own + kind) % 3 == 0 => work(&window.lock_all()?, scripts, &locate, |_| true)?,
            _ => targets[own].iter().try_for_each(|&target| {
                let kind = if closes { LockKind::Exclusive } else { LockKind::Shared };
                work(&window.lock(target, kind)?, scripts, &locate, |rank| rank == target)
            })?,
        }
        world.barrier();
        let part = window
            .lock_all()?
            .rget(world.rank(), locate(world.rank(), 0), vec![0; part_len(world)])?
            .wait()?;
        assert!(part == model[own], "rank {own}'s part differs after a phase of kind {kind}");
        world.barrier();
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3, 4, 5, 6], nodes = [0, 0, 1, 1])]
fn a_random_mix_of_epochs_and_operations_matches_a_model(world: SimpleCommunicator) -> Result<()> {
    let (zeros, mut seed) = (vec![0; part_len(&world)], 0);
    on_each_kind(&world, &zeros, |window| {
        seed += 10;
        play(&world, window, seed, |_, at| at)
    })?;
    let mut window = DynamicWindow::new(&world)?;
    let region = window.attach(zeros)?;
    let addresses = world.all_gather(region.address())?;
    play(&world, &mut window, 100, |rank, at| addresses[rank as usize].offset(at as isize))
}
