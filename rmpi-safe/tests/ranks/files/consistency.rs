//! Ranks and threads that access a file at once.

use std::thread;

use super::*;

#[rmpi_safe::test(ranks = [2, 4], nodes = [0, 1, 2])]
fn in_atomic_mode_no_read_sees_a_mixture_of_writes(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let mut file = File::<i32>::create(&world, path)?;
        // Runs so far apart that each is a system call of its own.
        file.set_view(FileView::interleaved(1, 0, 5000))?;
        file.write_at_all(0, &[0; 20])?;
        assert_fails(file.set_atomic(world.rank() == 0), ErrorClass::NotSame, "atomicity");
        file.set_atomic(true)?;
        assert!(file.is_atomic());
        let work = |thread: i32| {
            for round in 0..150 {
                file.write_at(0, &[1000 * round + 2 * world.rank() + thread; 20]).unwrap();
                let mut read = [0; 20];
                file.read_at(0, &mut read).unwrap();
                assert_eq!(read, [read[0]; 20]);
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| work(1));
            work(0);
        });
        file.write_at_all(0, &[world.rank(); 20])?;
        let read = file.start_read_at(0, [0; 20])?.wait()?;
        assert_eq!(read, [read[0]; 20]);
        file.set_atomic(false)?;
        assert!(!file.is_atomic());
        Ok(())
    })
}

/// Rank 0 writes its elements one by one through a view with no holes, while the others sieve around them.
fn check_that_sieving_loses_nothing(world: &SimpleCommunicator, opener: &SimpleCommunicator) -> Result<()> {
    const LEN: usize = 300;
    with_path(world, |path| {
        let (rank, size) = place(world);
        prepare(world, path, &[0u8])?;
        for round in 1..=30 {
            let mut file = updating().open::<usize>(opener, path)?;
            file.set_view(if rank == 0 { FileView::whole() } else { FileView::interleaved(1, rank, size) })?;
            world.barrier();
            if rank == 0 {
                (0..LEN).try_for_each(|index| file.write_at((index * size) as u64, &[round]))?;
            } else {
                (0..LEN).step_by(3).try_for_each(|index| file.write_at(index as u64, &[round; 3]))?;
            }
            assert_eq!(contents::<usize>(world, path)?, vec![round; LEN * size]);
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 3], nodes = [0, 1])]
fn a_sieved_write_undoes_no_other_ranks(world: SimpleCommunicator) -> Result<()> {
    check_that_sieving_loses_nothing(&world, &world)
}

#[rmpi_safe::test(ranks = [2, 3])]
fn a_sieved_write_undoes_none_through_another_open(world: SimpleCommunicator) -> Result<()> {
    check_that_sieving_loses_nothing(&world, &SimpleCommunicator::self_comm())
}

#[rmpi_safe::test(ranks = 2)]
fn sync_waits_for_started_writes_and_shows_them_to_another_open(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (writer, reader) = (File::<u8>::create(&world, path)?, File::<u8>::open(&world, path)?);
        let started = (world.rank() == 0).then(|| writer.start_write(vec![5; 1 << 20])).transpose()?;
        writer.sync()?;
        reader.sync()?;
        assert_eq!(reader.start_read(vec![0; 1 << 20])?.wait()?, vec![5; 1 << 20]);
        assert!(started.is_none_or(|started| started.is_complete()));
        Ok(())
    })
}
