//! Choosing cases, timing them and printing their figures.

use std::time::Instant;

use rmpi_safe::prelude::*;

/// How long a case is measured.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) trials: usize,
    /// The least that one trial takes.
    pub(crate) seconds: f64,
}

/// One line of the output.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) name: &'a str,
    pub(crate) bytes: usize,
    /// How many operations one round of the case counts as.
    pub(crate) operations: usize,
}

pub(crate) fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// What every case runs in.
pub(crate) struct Harness {
    pub(crate) world: SimpleCommunicator,
    pub(crate) pace: Pace,
    filter: String,
}

impl Harness {
    pub(crate) fn new(world: SimpleCommunicator, filter: String) -> Self {
        Self { world, pace: Pace { trials: 7, seconds: 0.01 }, filter }
    }

    /// Whether the command line asks for the case with this name.
    pub(crate) fn wants(&self, name: &str) -> bool {
        name.contains(&self.filter)
    }

    /// The other rank of this one's pair.
    pub(crate) fn peer(&self) -> Rank {
        self.world.rank() ^ 1
    }

    /// Whether this is the even rank of its pair, which sends first.
    pub(crate) fn leads(&self) -> bool {
        self.world.rank() % 2 == 0
    }

    /// Prints the median of several trials. `run` gets the number of rounds to do, which doubles until a trial
    /// is long enough. Collective.
    pub(crate) fn measure(&self, case: Case, mut run: impl FnMut(usize) -> Result<()>) -> Result<()> {
        let (Pace { trials, seconds: least }, mut rounds) = (self.pace, 1);
        self.trial(&mut run, rounds)?;
        // One long trial may have been an interruption, so it takes two.
        while self.trial(&mut run, rounds)? < least || self.trial(&mut run, rounds)? < least {
            rounds *= 2;
        }
        let seconds = (0..trials).map(|_| self.trial(&mut run, rounds)).collect::<Result<Vec<_>>>()?;
        self.report(case.name, case.bytes, median(seconds) / (rounds * case.operations) as f64);
        Ok(())
    }

    /// Prints rank 0's figure for a case.
    pub(crate) fn report(&self, name: &str, size: usize, seconds: f64) {
        if self.world.rank() == 0 {
            println!("{name}\t{size}\t{:.1}", seconds * 1e9);
        }
    }

    /// The slowest rank's seconds.
    fn trial(&self, run: &mut dyn FnMut(usize) -> Result<()>, rounds: usize) -> Result<f64> {
        self.world.barrier();
        let start = Instant::now();
        run(rounds)?;
        let mut slowest = 0.0;
        self.world.all_reduce_into(&start.elapsed().as_secs_f64(), &mut slowest, SystemOperation::max());
        Ok(slowest)
    }
}
