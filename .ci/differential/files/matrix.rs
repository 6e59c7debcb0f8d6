//! Writes a matrix in quarters on 4 ranks, or reads and checks it in cyclic columns on 3. It is `matrix.c` in Rust.
//!
//! Usage: `matrix write|read REPRESENTATION PATH`

use mpi::datatype::{Darray, DarrayAxis, Distribution, Order};
use mpi::prelude::*;

const ROWS: usize = 300;
const COLUMNS: usize = 502;
const HEADER: u64 = 24;
const BLOCK: usize = 4;

fn entry(index: usize) -> f64 {
    index as f64 * 0.37 - 1000.0
}

#[mpi::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    let [_, verb, representation, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: matrix write|read REPRESENTATION PATH");
    };
    let (rank, representation) = (world.rank() as usize, DataRepresentation::named(representation)?);
    let place = |view: FileView<f64>| view.displacement(HEADER).representation(representation);
    if verb == "write" {
        let half = |size: usize, which: usize| which * size / 2..(which + 1) * size / 2;
        let (rows, columns) = (half(ROWS, rank / 2), half(COLUMNS, rank % 2));
        let indices = rows.clone().flat_map(|row| columns.clone().map(move |column| row * COLUMNS + column));
        let values: Vec<_> = indices.map(entry).collect();
        let quarter = FileView::subarray(Subarray::new([ROWS, COLUMNS], [rows, columns]));
        let file = File::<f64>::create(&world, path)?.with_view(place(quarter))?;
        file.write_all(&values)?;
        return file.close();
    }
    let axis = |size, processes, distribution| DarrayAxis { size, processes, distribution };
    let axes = vec![axis(ROWS, 1, Distribution::None), axis(COLUMNS, 3, Distribution::Cyclic(BLOCK))];
    let share = FileView::darray(Darray { rank, axes, order: Order::RowMajor });
    let expected: Vec<_> =
        (0..ROWS * COLUMNS).filter(|index| index % COLUMNS / BLOCK % 3 == rank).map(entry).collect();
    let mut values = vec![0.0; expected.len()];
    File::<f64>::open(&world, path)?.with_view(place(share))?.read_all(&mut values)?;
    assert!(values == expected, "rank {rank} has read wrong values");
    Ok(())
}
