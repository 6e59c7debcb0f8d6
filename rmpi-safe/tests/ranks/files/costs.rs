//! System calls and memory.

use super::*;
use crate::footprint::peak_resident_bytes;

/// The reads and writes that all ranks ask of the system during `access`.
fn system_calls(world: &SimpleCommunicator, access: impl FnOnce() -> Result<()>) -> Result<u64> {
    let count = || -> Result<u64> {
        let text = fs::read_to_string("/proc/self/io")?;
        Ok(text.lines().filter_map(|line| line.strip_prefix("sysc")?[3..].parse::<u64>().ok()).sum())
    };
    let (idle, before) = (count()?, count()?);
    access()?;
    world.all_reduce((count()? - before).saturating_sub(before - idle), SystemOperation::sum())
}

#[rmpi_safe::test(ranks = [1, 3], nodes = [0, 1, 1], one_node = "the count would include the network's calls")]
fn a_strided_access_makes_a_few_system_calls_for_each_megabyte(world: SimpleCommunicator) -> Result<()> {
    const LEN: usize = 100_000;
    with_path(&world, |path| {
        let (rank, size) = place(&world);
        // The second number of parties leaves holes.
        for parties in [size.max(2), size + 2] {
            let mut file = OpenOptions::new().write(true).create(true).truncate(true).open(&world, path)?;
            let (data, mut read) = (vec![rank + 1; LEN], vec![0; LEN]);
            let (view, megabytes) =
                (FileView::interleaved(1, rank, parties), (8 * LEN * parties).div_ceil(1 << 20) as u64);
            file.set_view(view.clone())?;
            let reader = File::<usize>::open(&world, path)?.with_view(view)?;
            let together = [
                system_calls(&world, || file.write_at_all(0, &data))?,
                system_calls(&world, || reader.read_at_all(0, &mut read))?,
            ];
            let alone = [
                system_calls(&world, || file.write_at(0, &data))?,
                system_calls(&world, || reader.read_at(0, &mut read))?,
            ];
            assert!(together.iter().all(|calls| (1..=8 * megabytes).contains(calls)), "{together:?}");
            assert!(alone.iter().all(|calls| (1..=8 * megabytes * size as u64).contains(calls)), "{alone:?}");
            assert_eq!(read, data);

            file.set_info(
                &FileHints::builder().collective_buffering(false).data_sieving(false).build().into(),
            )?;
            assert!(system_calls(&world, || file.write_at_all(0, &data[..100]))? >= 100 * size as u64);
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3)]
fn a_collective_needs_little_memory_beside_its_data(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), mut file) = (place(&world), File::<u64>::create(&world, path)?);
        file.set_view(FileView::interleaved(4, rank, size).representation(DataRepresentation::EXTERNAL32))?;
        let mut data = vec![7; 2 << 20];
        let before = peak_resident_bytes()?;
        file.write_at_all(0, &data)?;
        file.read_at_all(0, &mut data)?;
        let growth = peak_resident_bytes()? - before;
        assert!(growth < 12 << 20, "16 MiB of data took {growth} bytes more");
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2, one_node = "the count would include the network's calls")]
fn the_holes_of_a_sparse_view_are_not_visited(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let mut file = File::<u8>::create(&world, path)?;
        file.set_view(FileView::interleaved(1, world.rank() as usize, 1 << 32))?;
        assert!(system_calls(&world, || file.write_at_all(0, &[5; 10]))? <= 24);
        assert!(system_calls(&world, || file.read_at_all(0, &mut [0; 10]))? <= 24);
        Ok(())
    })
}
