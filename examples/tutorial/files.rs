//! The book's "Files". It makes two files in the working directory, and deletes them.

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    matrix(&world)?;
    log(&world)
}

// ANCHOR: matrix
fn matrix(world: &SimpleCommunicator) -> Result<()> {
    // Each rank has two columns of a matrix of two rows.
    let (rank, width) = (world.rank() as usize, 2 * world.size() as usize);
    let columns = Subarray::new([2, width], [0..2, 2 * rank..2 * rank + 2]);

    let mut file = File::<i32>::create(world, "matrix.bin")?;
    file.set_view(FileView::subarray(columns))?;
    file.write_all(&[world.rank(); 4])?;
    file.close()?;

    let file =
        OpenOptions::new().read(true).delete_on_close(true).open::<i32>(world, "matrix.bin")?;
    if rank == 0 {
        let mut all = vec![0; 2 * width];
        file.read_at(0, &mut all)?;
        all.chunks(width).for_each(|row| println!("{row:?}"));
    }
    file.close()
}
// ANCHOR_END: matrix

/* ANCHOR: matrix_prints
[0, 0, 1, 1, 2, 2, 3, 3]
[0, 0, 1, 1, 2, 2, 3, 3]
ANCHOR_END: matrix_prints */

// ANCHOR: log
fn log(world: &SimpleCommunicator) -> Result<()> {
    let file = OpenOptions::creating().delete_on_close(true).open::<u8>(world, "run.log")?;
    file.write_ordered(format!("<{}>", "#".repeat(world.rank() as usize)).as_bytes())?;
    file.sync()?;

    if world.rank() == 0 {
        let mut text = [0; 1000];
        let len = file.read_at(0, &mut UpTo(&mut text))?;
        println!("{}", String::from_utf8_lossy(&text[..len]));
    }
    file.close()
}
// ANCHOR_END: log

/* ANCHOR: log_prints
<><#><##><###>
ANCHOR_END: log_prints */
