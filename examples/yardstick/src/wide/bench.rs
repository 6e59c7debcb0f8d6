//! What a wide case is given, and how a table of them is checked and timed.

use std::hint::black_box;
use std::iter;

use rmpi_safe::prelude::*;
use rmpi_safe::topology::Process;

use crate::harness::{Case, Harness};

/// A name, sizes and a body, which sets up, calls [`Bench::time`] or its like once, and cleans up.
pub(crate) type Row = (&'static str, &'static [usize], fn(&mut Bench) -> Result<()>);

/// One case at one size.
pub(crate) struct Bench<'a> {
    harness: &'a Harness,
    /// The name to report. Without one the case is being checked, and runs one round.
    timed_as: Option<&'a str>,
    pub(crate) world: &'a SimpleCommunicator,
    pub(crate) rank: usize,
    pub(crate) ranks: usize,
    /// The other one of two ranks.
    pub(crate) peer: Rank,
    /// Bytes, or a number of things.
    pub(crate) size: usize,
    /// The words in `size` bytes.
    pub(crate) len: usize,
    /// Another rank in each round.
    pub(crate) root: Rank,
    /// At least `size` words for each rank, up to 16 Ki, and otherwise `size` bytes for each. So has `got`.
    pub(crate) sent: &'a [u64],
    pub(crate) got: &'a mut [u64],
    /// What has been received, if that is not in `got`.
    pub(crate) result: Vec<u64>,
}

/// Checks and times the cases that the command line asks for.
pub(crate) fn run(harness: &Harness, family: &str, cases: &[Row]) -> Result<()> {
    let world = &harness.world;
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let room = |size: usize| ranks * size.div_ceil(8).max(size.min(16 << 10)).max(1);
    let word = |index: usize| (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ rank as u64;
    let (mut sent, mut got) = (Vec::new(), Vec::new());
    for &(name, sizes, body) in cases {
        let name = format!("wide/{family}/{name}");
        for &size in sizes.iter().filter(|_| harness.wants(&name)) {
            sent.extend((sent.len()..room(size)).map(word));
            got.clear();
            got.resize(room(size), 0);
            let (peer, len, result) = (harness.peer(), size / 8, Vec::new());
            let (sent, got) = (&sent[..], &mut got[..]);
            let mut bench = Bench {
                harness,
                timed_as: None,
                world,
                rank,
                ranks,
                peer,
                size,
                len,
                root: 0,
                sent,
                got,
                result,
            };
            body(&mut bench)?;
            let ours =
                digest(bench.got).wrapping_add(digest(&bench.result)).wrapping_mul(2 * rank as u64 + 1);
            if let Some(all) = world.reduce(0, ours, Op::Sum)? {
                println!("digest\t{name}\t{size}\t{all:x}");
            }
            // A wildcard of the first run must not take a message of the second.
            world.barrier();
            bench.timed_as = Some(&name);
            body(black_box(&mut bench))?;
        }
    }
    Ok(())
}

/// A weighted sum of the first words and of ever fewer later ones.
fn digest(words: &[u64]) -> u64 {
    let indices = iter::successors(Some(0), |index| Some(index + 1 + index / 64));
    let weighted = indices.map_while(|index| Some(words.get(index)?.wrapping_mul(2 * index as u64 + 1)));
    weighted.fold(0, u64::wrapping_add)
}

impl<'a> Bench<'a> {
    /// The first `len` words of `sent`.
    pub(crate) fn data(&self) -> &'a [u64] {
        &self.sent[..self.len]
    }

    /// A different number of words for odd and even ranks.
    pub(crate) fn len_of(&self, rank: usize) -> usize {
        self.len - rank % 2 * (self.len / 2)
    }

    pub(crate) fn other(&self) -> Process<'a> {
        self.world.process_at_rank(self.peer)
    }

    /// The lower and the higher neighbour in a ring of all ranks.
    pub(crate) fn neighbors(&self) -> [Rank; 2] {
        [self.ranks - 1, 1].map(|step| ((self.rank + step) % self.ranks) as Rank)
    }

    pub(crate) fn leads(&self) -> bool {
        self.harness.leads()
    }

    /// Times `run`, which gets a number of rounds of so many `operations` each.
    pub(crate) fn time_rounds(
        &mut self,
        operations: usize,
        run: &mut dyn FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let (harness, bytes) = (self.harness, self.size);
        // Each pair of ranks gets its memory at its first message, so each rank is the root once beforehand.
        if self.timed_as.is_some() && self.ranks > 2 && bytes <= 32 << 10 {
            run(self, self.ranks)?;
        }
        match self.timed_as {
            Some(name) => harness.measure(Case { name, bytes, operations }, |rounds| run(self, rounds)),
            None => run(self, 1),
        }
    }

    /// Times a `round` of so many `operations`.
    pub(crate) fn time_each(
        &mut self,
        operations: usize,
        mut round: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.time_rounds(operations, &mut |bench, rounds| {
            for _ in 0..rounds {
                bench.root = if bench.root + 1 == bench.ranks as Rank { 0 } else { bench.root + 1 };
                round(black_box(bench))?;
            }
            Ok(())
        })
    }

    /// Times one operation.
    pub(crate) fn time(&mut self, operation: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.time_each(1, operation)
    }

    /// Times one of rsmpi's operations, which have no errors.
    pub(crate) fn time_call(&mut self, mut operation: impl FnMut(&mut Self)) -> Result<()> {
        self.time(|bench| {
            operation(bench);
            Ok(())
        })
    }

    /// Times an operation that gives what it has received.
    pub(crate) fn time_value(&mut self, mut operation: impl FnMut(&Self) -> Result<Vec<u64>>) -> Result<()> {
        self.time(|bench| operation(bench).map(|result| bench.result = result))
    }

    /// Times one way of a ping-pong. `step` is told whether to send.
    pub(crate) fn bounce(&mut self, mut step: impl FnMut(&mut Self, bool) -> Result<()>) -> Result<()> {
        let leads = self.leads();
        self.time_each(2, |bench| [leads, !leads].into_iter().try_for_each(|sends| step(bench, sends)))
    }

    /// Times one way of a ping-pong in which [`data`](Self::data) is sent plainly.
    pub(crate) fn bounce_into(&mut self, mut receive: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.bounce(|b, sends| if sends { b.world.send_to(b.peer, 0, b.data()) } else { receive(b) })
    }

    /// Times an operation on rank 0, while the others wait in the library.
    pub(crate) fn on_origin(&mut self, mut operation: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.time_rounds(1, &mut |bench, rounds| {
            (0..if bench.rank == 0 { rounds } else { 0 }).try_for_each(|_| operation(black_box(bench)))?;
            bench.world.try_barrier()
        })
    }

    /// Runs `body` on a window that starts as a copy of `sent`. What it holds at the end is the result.
    pub(crate) fn with_window(&mut self, body: fn(&mut Self, &mut Window<u64>) -> Result<()>) -> Result<()> {
        let contents = &self.sent[..self.ranks * self.len.max(1)];
        let mut window = Window::allocate(self.world, contents.len())?;
        window.local()?.copy_from_slice(contents);
        self.world.barrier();
        body(self, &mut window)?;
        self.world.barrier();
        self.result = window.local()?.to_vec();
        window.free()
    }
}
