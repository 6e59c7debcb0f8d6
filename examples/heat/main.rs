//! Heat spreads through a plate, of which each rank holds a tile and puts the edges into its neighbours' halos.
//!
//! `cargo run --release --example heat -- --checkpoint plate.bin`

mod checkpoint;
mod physics;
mod picture;
mod plate;
mod tile;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use rmpi_safe::prelude::{Communicator, SimpleCommunicator};

use crate::plate::Plate;

/// Far more than rounding adds up to, and far less than one wrong halo does.
const TOLERANCE: f64 = 1e-10;

/// Lets hot and cold spots on a plate even out, checks the result against the exact one, and draws it. It starts 4
/// ranks, unless it runs under rmpirun, where the progress bar needs --direct-output.
#[derive(Parser)]
#[command(name = "heat")]
struct Arguments {
    /// The cells in a row
    #[arg(long, value_name = "N", default_value = "900")]
    width: NonZero<u16>,
    /// The cells in a column
    #[arg(long, value_name = "N", default_value = "600")]
    height: NonZero<u16>,
    /// The step at which to stop
    #[arg(long, value_name = "N", default_value_t = 3000)]
    steps: u64,
    /// Where to save the plate. If the file exists the run goes on from it, on any number of ranks
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The steps between two checkpoints. The last step has one too
    #[arg(long, value_name = "N", default_value = "1000", requires = "checkpoint")]
    every: NonZero<u64>,
    /// Where to draw the result
    #[arg(long, value_name = "FILE", default_value = "heat.png")]
    png: PathBuf,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(
        arguments.checkpoint.as_ref() != Some(&arguments.png),
        "the picture would replace the checkpoint"
    );
    rmpi_safe::launch(4, |world| simulate(&world, &arguments))
}

fn simulate(world: &SimpleCommunicator, arguments: &Arguments) -> Result<()> {
    let &Arguments { width, height, steps, ref checkpoint, every, ref png } = arguments;
    let speaks = world.rank() == 0;
    let mut plate = Plate::new(world, [height, width].map(|cells| cells.get().into()))?;
    if let Some(path) = checkpoint {
        checkpoint::restore(&mut plate, path)?;
        ensure!(plate.step <= steps, "{path:?} is at step {}, which is past step {steps}", plate.step);
    }
    let first = plate.step;

    let bar = if speaks { ProgressBar::new(steps) } else { ProgressBar::hidden() };
    bar.set_style(ProgressStyle::with_template("{wide_bar} step {pos} of {len}, {eta} left")?);
    bar.set_position(first);
    bar.reset_eta();
    while plate.step < steps {
        plate.advance()?;
        if let Some(path) = checkpoint
            && (plate.step % every == 0 || plate.step == steps)
        {
            checkpoint::save(&mut plate, path)?;
        }
        bar.inc(1);
    }
    bar.finish_and_clear();

    let error = plate.error()?;
    ensure!(error < TOLERANCE, "a cell is {error:e} from its exact temperature");
    picture::draw(&mut plate, png)?;
    if speaks {
        println!("from step {first} to {steps}: every cell is within {error:.1e} of its exact temperature");
        println!("the picture is in {png:?}");
    }
    Ok(())
}
