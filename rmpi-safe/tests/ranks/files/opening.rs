//! Opening, closing, deleting and resizing.

use std::io::SeekFrom;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use rmpi_safe::file::{Mode, delete};
use rmpi_safe::topology::GroupRelation;

use super::*;
use crate::footprint::assert_flat;

#[rmpi_safe::test(ranks = [1, 3])]
fn a_file_knows_its_mode_group_and_path_and_outlives_its_communicator(
    world: SimpleCommunicator,
) -> Result<()> {
    with_path(&world, |path| {
        let reversed = world.split_by_color_with_key(Color::with_value(0), -world.rank()).unwrap();
        let file = OpenOptions::new().write(true).create_new(true).unique(true).open(&reversed, path)?;
        assert_eq!(file.group().as_core().compare(reversed.group().as_core()), GroupRelation::Identical);
        drop(reversed);
        assert_eq!(file.mode(), Mode { write: true, create_new: true, unique: true, ..Mode::default() });
        assert_eq!((file.path(), file.size()?, file.is_atomic()), (path, 0, false));
        file.write_ordered(&[world.rank()])?;
        file.close()?;
        assert!(contents::<i32>(&world, path)?.into_iter().eq((0..world.size()).rev()));
        assert_eq!(fs::read_dir(path.parent().unwrap())?.count(), 1, "something was left beside the file");
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn only_truncate_empties_a_file_and_append_starts_both_pointers_at_its_end(
    world: SimpleCommunicator,
) -> Result<()> {
    with_path(&world, |path| {
        prepare(&world, path, &[1u16, 2, 3])?;
        let file = updating().create(true).append(true).open::<u16>(&world, path)?;
        assert_eq!((file.size()?, file.position()?, file.shared_position()?), (6, 3, 3));
        file.write_ordered(&[4 + world.rank() as u16])?;
        file.seek(SeekFrom::Start(world.rank() as u64))?;
        file.write(&[0])?;
        assert_eq!(contents::<u16>(&world, path)?, [0, 0, 3, 4, 5]);
        assert_eq!(File::<u16>::create(&world, path)?.size()?, 0);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3)]
fn a_file_is_deleted_by_name_or_when_it_is_closed_or_dropped(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let temporary = OpenOptions::creating().delete_on_close(true);
        let file = temporary.open::<u8>(&world, path)?;
        assert!(path.exists());
        file.close()?;
        assert!(!path.exists());
        drop(temporary.open::<u8>(&world, path)?);
        world.barrier();
        assert!(!path.exists());
        File::<u8>::create(&world, path)?.close()?;
        if world.rank() == 1 {
            delete(path)?;
            assert_fails(delete(path), ErrorClass::NoSuchFile, path.to_str().unwrap());
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn resizing_keeps_the_data_and_the_pointers(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let file = File::<u8>::create(&world, path)?;
        file.write_all(b"abcdef")?;
        file.set_size(3)?;
        file.set_size(5)?;
        assert_eq!((contents::<u8>(&world, path)?, file.position()?), (b"abc\0\0".to_vec(), 6));
        file.preallocate(2)?;
        file.preallocate(0)?;
        assert_eq!(file.size()?, 5);
        file.preallocate(1 << 20)?;
        assert_eq!(file.size()?, 1 << 20);
        assert!(fs::metadata(path)?.blocks() * 512 >= 1 << 20);
        assert_eq!(contents::<u8>(&world, path)?[..3], *b"abc");
        assert_fails(file.set_size(world.rank() as u64), ErrorClass::NotSame, "size");
        assert_fails(file.set_size(u64::MAX), ErrorClass::Arg, "no file can have");
        assert_fails(File::<u8>::open(&world, path)?.set_size(0), ErrorClass::ReadOnly, "reading");
        assert_eq!(file.size()?, 1 << 20);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_sequential_file_has_only_the_shared_pointer(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let mut file = OpenOptions::new().write(true).create(true).sequential(true).open(&world, path)?;
        file.write_ordered(&[1u8])?;
        for refused in [
            file.write(&[0]),
            file.write_at_all(0, &[0]),
            file.set_size(0),
            file.preallocate(9),
            file.seek(SeekFrom::Start(0)).map(drop),
            file.seek_shared(SeekFrom::Start(0)).map(drop),
            file.shared_position().map(drop),
            file.set_view(FileView::whole().displacement(0)),
        ] {
            assert_fails(refused, ErrorClass::UnsupportedOperation, "sequential");
        }
        assert_fails(file.set_view(FileView::interleaved(1, 0, 2)), ErrorClass::Type, "holes");
        let file = file.with_view(FileView::<u16>::whole())?;
        assert_eq!(file.view().displacement, Some(2));
        file.write_ordered(&[0x0202])?;
        assert_eq!(contents::<u8>(&world, path)?, [1, 1, 2, 2, 2, 2]);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 1])]
fn ranks_take_turns_on_a_pipe(world: SimpleCommunicator) -> Result<()> {
    // More than a pipe holds, so that writes which did not take turns would mix.
    const LEN: usize = 100_000;
    with_path(&world, |path| {
        let reader = (world.rank() == 0).then(|| {
            assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
            let path = path.to_owned();
            std::thread::spawn(move || fs::read(path).unwrap())
        });
        let file = OpenOptions::new().write(true).sequential(true).open(&world, path)?;
        file.write_ordered(&vec![world.rank() as u8; LEN])?;
        file.write_shared(&vec![world.rank() as u8; LEN])?;
        file.close()?;
        if let Some(reader) = reader {
            let bytes = reader.join().unwrap();
            let mut rows: Vec<_> = bytes.chunks(LEN).map(|row| (row[0], row == vec![row[0]; LEN])).collect();
            rows[3..].sort_unstable();
            assert_eq!(rows, [0, 1, 2, 0, 1, 2].map(|rank| (rank, true)));
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn cycles_of_files_leave_the_footprint_flat(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let cycle = |cycle: usize, len: usize| {
            let mut file =
                OpenOptions::creating().delete_on_close(cycle.is_multiple_of(2)).open(&world, path)?;
            file.set_view(FileView::interleaved(1, world.rank() as usize, 2))?;
            file.write_all(&vec![cycle; len])?;
            if cycle.is_multiple_of(2) { file.close() } else { Ok(()) }
        };
        // The rings between the ranks become resident as they are used, and the world gets its board late.
        (0..1000).for_each(|_| world.barrier());
        cycle(0, 1 << 20)?;
        assert_flat(&world, 200, |index| cycle(index, 4000))
    })
}
