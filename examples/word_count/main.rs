//! Counts the words of some files in one hash table that is spread over all ranks.
//!
//! `cargo run --release --example word_count -- --top 5 README.md`

mod share;
mod table;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Parser;
use rmpi_async::prelude::{AsyncComm, Result, SystemOperation};

use crate::table::{Entry, Table};

/// Prints `count<TAB>word`, most frequent first and ties in byte order. A word is a run of bytes between ASCII white
/// space. It starts 4 ranks, unless it runs under rmpirun.
#[derive(Parser)]
#[command(name = "word_count")]
struct Arguments {
    /// How many words to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print all words
    #[arg(long, conflicts_with = "top")]
    all: bool,
    /// The files to read
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

fn main() -> Result<()> {
    // Help and usage errors come once, before any rank has started.
    let arguments = Arguments::parse();
    rmpi_async::launch(4, async |world| count_words(world, &arguments).await)
}

async fn count_words(world: AsyncComm, arguments: &Arguments) -> Result<()> {
    let Arguments { top, all, files } = arguments;
    // The ranks must divide the same sizes, even of a file that is growing.
    let sizes = world.all_reduce(share::sizes(files)?, SystemOperation::max()).await?;
    let counts = share::count(files, &sizes, world.rank() as u64, world.size() as u64)?;

    let table = Table::of(&world, &counts).await?;
    drop(counts);
    let ranking = table.into_ranking(&world, if *all { usize::MAX } else { *top }).await?;
    match print(&ranking) {
        // Whoever reads the output has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn print(ranking: &[Entry]) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    for Entry { count, word, .. } in ranking {
        write!(output, "{count}\t")?;
        output.write_all(word)?;
        writeln!(output)?;
    }
    output.flush()
}
