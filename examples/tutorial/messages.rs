//! The book's "Messages".

// ANCHOR: main
use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    report(&world)?;
    pass_right(&world)?;
    overlap(&world)?;
    as_they_come(&world)?;
    long_message(&world)
}
// ANCHOR_END: main

// ANCHOR: report
fn report(world: &SimpleCommunicator) -> Result<()> {
    const REPORT: i32 = 7;
    if world.rank() > 0 {
        let readings = vec![0.5; world.rank() as usize];
        return world.send_to(0, REPORT, &readings);
    }
    for _ in 1..world.size() {
        let (readings, status) = world.receive_vec_from::<f64>(ANY_SOURCE, REPORT)?;
        println!("rank {} reports {readings:?}", status.source_rank());
    }
    Ok(())
}
// ANCHOR_END: report

/* ANCHOR: report_prints
rank 1 reports [0.5]
rank 2 reports [0.5, 0.5]
rank 3 reports [0.5, 0.5, 0.5]
ANCHOR_END: report_prints */

// ANCHOR: pass_right
fn pass_right(world: &SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let right = (rank + 1 < world.size()).then_some(rank + 1);
    let left = (rank > 0).then_some(rank - 1);

    let mut received = -1;
    world.exchange_into(Route::new(right, left), &(10 * rank), &mut received)?;
    println!("rank {rank} has {received}");
    Ok(())
}
// ANCHOR_END: pass_right

/* ANCHOR: pass_right_prints
rank 0 has -1
rank 1 has 0
rank 2 has 10
rank 3 has 20
ANCHOR_END: pass_right_prints */

// ANCHOR: overlap
fn overlap(world: &SimpleCommunicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);

    let receiving = world.start_receive_into(left, 1, vec![0; 1000])?;
    let sending = world.start_send(right, 1, vec![rank; 1000])?;
    // Work that needs neither vector goes here.
    let (theirs, _status) = receiving.wait()?;
    let mine = sending.wait()?;
    println!("rank {rank} sent {}s and received {}s", mine[0], theirs[0]);
    Ok(())
}
// ANCHOR_END: overlap

/* ANCHOR: overlap_prints
rank 0 sent 0s and received 3s
rank 1 sent 1s and received 0s
rank 2 sent 2s and received 1s
rank 3 sent 3s and received 2s
ANCHOR_END: overlap_prints */

// ANCHOR: as_they_come
fn as_they_come(world: &SimpleCommunicator) -> Result<()> {
    if world.rank() > 0 {
        let mut sending = world.start_send(0, 3, 10 * world.rank())?;
        while sending.test().transpose()?.is_none() {
            // One slice of a long computation goes here.
        }
        return Ok(());
    }
    let mut answers = RequestSet::new();
    for source in 1..world.size() {
        answers.insert(world.start_receive::<i32>(source, 3)?);
    }
    while let Some((_key, outcome)) = answers.wait_any() {
        let (answer, status) = outcome?;
        println!("rank {} answers {answer}", status.source_rank());
    }
    Ok(())
}
// ANCHOR_END: as_they_come

/* ANCHOR: as_they_come_prints
rank 1 answers 10
rank 2 answers 20
rank 3 answers 30
ANCHOR_END: as_they_come_prints */

// ANCHOR: long_message
#[global_allocator]
static HEAP: SharedHeap = SharedHeap;

fn long_message(world: &SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        world.send_to(1, 2, &vec![0.5; 100_000])?;
    } else if world.rank() == 1 {
        let (field, _) = world.receive_vec_from::<f64>(0, 2)?;
        println!("the field adds up to {}", field.iter().sum::<f64>());
    }
    Ok(())
}
// ANCHOR_END: long_message

/* ANCHOR: long_message_prints
the field adds up to 50000
ANCHOR_END: long_message_prints */
