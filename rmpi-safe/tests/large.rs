//! Messages and collectives whose length or count does not fit in 32 bits. Each test needs up to 8 GiB of memory.

use rmpi_safe::collective::Scatter;
use rmpi_safe::prelude::*;

/// A prime number of bytes, so that the marks fall on ever different places within pieces and pages.
const MARK_EVERY: usize = 65_521;

/// The indices at which a buffer of `count` values of `T` is marked: throughout, and at the end.
fn marks<T>(count: usize) -> impl Iterator<Item = usize> {
    (0..count).step_by(MARK_EVERY / size_of::<T>()).chain([count - 1])
}

#[rmpi_safe::test(ranks = 2)]
fn a_message_may_be_longer_than_4_gib(world: SimpleCommunicator) -> Result<()> {
    const LEN: usize = (4 << 30) + 4099;
    let mark = |index: usize| (index % 255 + 1) as u8;
    if world.rank() == 0 {
        let mut data = vec![0u8; LEN];
        marks::<u8>(LEN).for_each(|index| data[index] = mark(index));
        world.process_at_rank(1).send(&data);
        return Ok(());
    }
    let (mut data, status) = world.receive_vec_from::<u8>(0, 0)?;
    assert_eq!((data.len(), status.count_of::<u8>()), (LEN, Some(LEN)));
    assert!(status.count(u8::equivalent_datatype()) < 0);
    marks::<u8>(LEN).for_each(|index| data[index] ^= mark(index));
    let zeros = [0; 1 << 16];
    assert!(data.chunks(zeros.len()).all(|chunk| *chunk == zeros[..chunk.len()]));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn doubles_are_replaced_on_both_sides_of_2_gib(world: SimpleCommunicator) -> Result<()> {
    let peer = 1 - world.rank();
    let mut values = vec![0.0; (1 << 28) + 1];
    for count in (1 << 28) - 1..=(1 << 28) + 1 {
        let mark = |rank: Rank, index: usize| ((count + index) * 2) as f64 + f64::from(rank);
        marks::<f64>(count).for_each(|index| values[index] = mark(world.rank(), index));
        let status = world.exchange_in_place(Route::new(peer, peer), &mut values[..count])?;
        assert_eq!(status.count_of::<f64>(), Some(count));
        assert!(marks::<f64>(count).all(|index| values[index] == mark(peer, index)));
        assert!(values[count..].iter().all(|&value| value == 0.0));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 4)]
fn a_scatter_may_total_more_than_2_gib(world: SimpleCommunicator) -> Result<()> {
    const COUNT: usize = (1 << 27) + 1;
    let mark = |rank: Rank, index: usize| index as i32 + rank + 1;
    let mut all = vec![0; if world.rank() == 0 { 4 * COUNT } else { 0 }];
    for (part, rank) in all.chunks_mut(COUNT).zip(0..) {
        marks::<i32>(COUNT).for_each(|index| part[index] = mark(rank, index));
    }
    let (mut own, zeros) = (vec![0; COUNT], [0; 1 << 14]);
    for shared in [false, true] {
        world.set_info(&CommHints::builder().use_shared_memory(shared).build().into())?;
        world.collective(Scatter { root: 0, send: &all, receive: &mut own })?;
        marks::<i32>(COUNT).for_each(|index| own[index] ^= mark(world.rank(), index));
        assert!(own.chunks(zeros.len()).all(|chunk| *chunk == zeros[..chunk.len()]));
    }
    Ok(())
}
