//! Offsets, each rank's own pointer and the shared one, in the blocking and the started forms.

use std::io::SeekFrom;

use super::*;

#[rmpi_safe::test(ranks = [1, 3])]
fn an_access_at_an_offset_moves_no_pointer(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (file, at, len) =
            (File::<u64>::create(&world, path)?, 4 * world.rank() as u64, 4 * world.size() as u64);
        file.write_at(at, &[at])?;
        file.write_at_all(at + 1, &[at + 1])?;
        assert_eq!(file.start_write_at(at + 2, vec![at + 2])?.wait()?, [at + 2]);
        file.start_write_at_all(at + 3, [at + 3])?.wait()?;
        assert!(contents::<u64>(&world, path)?.into_iter().eq(0..len));

        let (next, mut one, mut two) = ((at + 4) % len, [0], [0]);
        file.read_at(next, &mut one)?;
        file.read_at_all(next + 1, &mut two)?;
        let (three, four) = (file.start_read_at(next + 2, [0])?, file.start_read_at_all(next + 3, [0])?);
        assert_eq!([one, two, three.wait()?, four.wait()?], [[next], [next + 1], [next + 2], [next + 3]]);
        assert_eq!((file.position()?, file.shared_position()?), (0, 0));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_ranks_own_pointer_moves_at_the_call(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), mut file) = (place(&world), File::<usize>::create(&world, path)?);
        file.set_view(FileView::interleaved(1, rank, size))?;
        let pair = |first: usize| [first * size + rank, (first + 1) * size + rank];
        let started = [file.start_write(pair(0))?, file.start_write_all(pair(2))?];
        assert_eq!(file.position()?, 4);
        file.write(&pair(4))?;
        file.write_all(&pair(6))?;
        started.into_iter().try_for_each(|request| request.wait().map(drop))?;
        assert!(contents::<usize>(&world, path)?.into_iter().eq(0..8 * size));

        assert_eq!(file.seek(SeekFrom::Current(-8))?, 0);
        let (first, second) = (file.start_read([0; 2])?, file.start_read_all([0; 2])?);
        let (mut third, mut fourth) = ([0; 2], [0; 2]);
        file.read(&mut third)?;
        file.read_all(&mut fourth)?;
        assert_eq!([first.wait()?, second.wait()?, third, fourth], [0, 2, 4, 6].map(pair));
        assert_eq!((file.position()?, file.shared_position()?), (8, 0));

        assert_eq!([file.seek(SeekFrom::End(-3))?, file.seek(SeekFrom::Start(20))?], [5, 20]);
        assert_fails(file.seek(SeekFrom::Current(-21)), ErrorClass::Arg, "outside the view");
        assert_eq!(file.position()?, 20);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [1, 2, 5], nodes = [0, 1, 1])]
fn each_access_at_the_shared_pointer_gets_a_place_of_its_own(world: SimpleCommunicator) -> Result<()> {
    const EACH: usize = 100;
    with_path(&world, |path| {
        let ((rank, size), file) = (place(&world), File::<usize>::create(&world, path)?);
        for value in (rank * EACH..).take(EACH).step_by(2) {
            let started = file.start_write_shared([value; 3])?;
            file.write_shared(&[value + 1; 3])?;
            started.wait()?;
        }
        let written = contents::<[usize; 3]>(&world, path)?;
        assert!(written.iter().all(|record| *record == [record[0]; 3]));
        assert!(
            written
                .iter()
                .map(|record| record[0])
                .filter(|value| value / EACH == rank)
                .eq((rank * EACH..).take(EACH))
        );
        assert_eq!((file.shared_position()?, file.position()?), ((3 * EACH * size) as u64, 0));

        file.seek_shared(SeekFrom::Start(0))?;
        let mut read = Vec::new();
        for _ in 0..EACH / 2 {
            let (started, mut record) = (file.start_read_shared([0; 3])?, [0; 3]);
            file.read_shared(&mut record)?;
            read.extend([started.wait()?[2], record[2]]);
        }
        let mut all = world.all_gather_vec(&read)?;
        all.sort_unstable();
        assert!(all.into_iter().eq(0..EACH * size));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [1, 4], nodes = [0, 0, 1, 1])]
fn ordered_accesses_go_by_rank_after_all_earlier_shared_ones(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), mut file) = (place(&world), File::<usize>::create(&world, path)?);
        file.set_view(FileView::interleaved(2, 1, 2).displacement(8))?;
        file.write_shared(&[99])?;
        file.write_ordered(&vec![rank; rank])?;
        let begun = file.begin_write_ordered(vec![10 + rank])?;
        assert_eq!(file.shared_position()?, (size * (size + 3) / 2) as u64);
        begun.wait()?;
        let triangle = (0..size).flat_map(|rank| vec![rank; rank]);
        let expected: Vec<_> = vec![99; size].into_iter().chain(triangle).chain(10..10 + size).collect();
        let stored = contents::<usize>(&world, path)?;
        assert!(stored[3..].chunks(2).step_by(2).flatten().eq(&expected));
        assert_eq!(file.shared_position()?, expected.len() as u64);

        assert_eq!(file.seek_shared(SeekFrom::End(-(size as i64)))?, (expected.len() - size) as u64);
        assert_eq!(file.begin_read_ordered([0])?.wait()?, [10 + rank]);
        assert_eq!(file.seek_shared(SeekFrom::Current(size as i64 - expected.len() as i64))?, size as u64);
        let mut own = vec![0; rank];
        file.read_ordered(&mut own)?;
        assert_eq!(own, vec![rank; rank]);

        assert_fails(file.seek_shared(SeekFrom::Current(-99)), ErrorClass::Arg, "outside the view");
        file.seek(SeekFrom::Start(3))?;
        file.set_view(FileView::interleaved(1, rank, size))?;
        assert_eq!((file.position()?, file.shared_position()?), (0, 0));
        if size > 1 {
            assert_fails(file.write_shared(&[0]), ErrorClass::Arg, "the same view");
            file.set_view(FileView::whole())?;
            assert_fails(file.seek_shared(SeekFrom::Start(rank as u64)), ErrorClass::NotSame, "seek");
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_started_collective_holds_up_neither_its_caller_nor_independent_accesses(
    world: SimpleCommunicator,
) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), mut file) = (place(&world), File::<usize>::create(&world, path)?);
        file.set_view(FileView::interleaved(1, rank, size))?;
        if rank == 1 {
            world.receive_from::<u8>(0, 0)?;
        }
        let started = (0..200)
            .map(|index| file.start_write_at_all(2 * index, [rank; 2]))
            .collect::<Result<Vec<_>>>()?;
        file.start_write_at(400, [rank])?.wait()?;
        if rank == 0 {
            assert!(!started[0].is_complete());
            world.send_to(1, 0, &0u8)?;
        }
        // Dropped accesses are finished, and closing waits for them.
        drop((started, file.start_write_at(401, vec![rank; 50_000])?));
        file.close()?;
        assert_eq!(contents::<usize>(&world, path)?, [0, 1].repeat(50_401));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn the_shared_pointer_outlives_rank_0s_handle(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let file = Some(File::<u8>::create(&world, path)?).filter(|_| world.rank() == 1);
        world.barrier();
        if let Some(file) = file {
            file.write_shared(b"still ")?;
            file.write_shared(b"there")?;
        }
        assert_eq!(contents::<u8>(&world, path)?, b"still there");
        Ok(())
    })
}
