//! A failure has its class and the path, on every rank of a collective.

use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

use rmpi_safe::datatype::Primitive;
use rmpi_safe::error::Error;
use rmpi_safe::handler::{ErrorHandler, ErrorHandling};
use rmpi_safe::window::Shaped;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::*;

#[rmpi_safe::test(ranks = 3)]
fn opening_fails_on_all_ranks_if_it_does_on_one(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (name, is_last) = (path.to_str().unwrap(), world.rank() == 2);
        let open = |options: OpenOptions, path: &Path| options.open::<u8>(&world, path);
        assert_fails(File::<u8>::open(&world, path), ErrorClass::NoSuchFile, name);
        for mode in
            [OpenOptions::new(), OpenOptions::new().read(true).create(true), updating().sequential(true)]
        {
            assert_fails(open(mode, path), ErrorClass::Amode, name);
        }
        assert_fails(open(updating().create(true).append(is_last), path), ErrorClass::NotSame, "mode");
        assert!(!path.exists());

        prepare(&world, path, b"kept")?;
        assert_fails(open(updating().create_new(true), path), ErrorClass::FileExists, name);
        let elsewhere = path.with_extension(if is_last { "other" } else { "" });
        assert_fails(open(OpenOptions::creating(), &elsewhere), ErrorClass::NoSuchFile, name);
        for bad in [
            path.parent().unwrap(),
            &path.join("below"),
            &path.with_file_name("x".repeat(300)),
            Path::new("a\0b"),
        ] {
            assert_fails(File::<u8>::open(&world, bad), ErrorClass::BadFile, "cannot open");
        }
        let mixed = if is_last {
            File::<u16>::open(&world, path).map(drop)
        } else {
            File::<u8>::open(&world, path).map(drop)
        };
        assert_fails(mixed, ErrorClass::NotSame, "element");
        assert_eq!(contents::<u8>(&world, path)?, b"kept");
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 0])]
fn a_full_disk_on_one_rank_fails_a_collective_on_all(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), name) = (place(&world), path.to_str().unwrap());
        let own = path.with_extension(if rank == 1 { "full" } else { "" });
        if rank == 1 {
            symlink("/dev/full", &own)?;
        }
        let mut file =
            updating().create(true).info(FileHints::builder().cb_block_size(64).build()).open(&world, own)?;
        assert_fails(file.write_at_all(0, &[1u64]), ErrorClass::NoSpace, name);
        assert_fails(file.begin_write_ordered([1])?.wait(), ErrorClass::NoSpace, name);
        assert_eq!(
            file.write_at(0, &[1]).map_err(|error| error.class()).err(),
            (rank == 1).then_some(ErrorClass::NoSpace)
        );
        file.set_view(FileView::interleaved(1, rank, size))?;
        assert_fails(
            file.write_all(&[1; 100]),
            ErrorClass::NoSpace,
            if rank == 1 { name } else { "on rank 1" },
        );
        // These ranks do not see each other's locks.
        assert_fails(file.set_atomic(true), ErrorClass::UnsupportedOperation, "locks");
        file.sync()?;
        drop(file.start_write([1])?);
        assert_fails(file.close(), ErrorClass::NoSpace, name);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 1)]
fn closing_reports_a_dropped_collective_write_that_has_failed(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        prepare(&world, path, &[0u8])?;
        for _ in 0..200 {
            let file = File::<u8>::open(&world, path)?;
            drop(file.start_write_all([1])?);
            assert_fails(file.close(), ErrorClass::ReadOnly, "reading");
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_limit_on_the_size_of_files_gives_an_error_and_no_signal(world: SimpleCommunicator) -> Result<()> {
    // The job's shared memory is a sparse file too, and must stay below it.
    const LIMIT: u64 = 1 << 43;
    with_path(&world, |path| {
        setrlimit(Resource::Fsize, Rlimit { current: Some(LIMIT), ..getrlimit(Resource::Fsize) }).unwrap();
        let file = File::<u8>::create(&world, path)?;
        assert_fails(
            file.write_at_all(LIMIT - 1 + world.rank() as u64, &[1]),
            ErrorClass::NoSpace,
            "limited",
        );
        assert_fails(file.set_size(LIMIT + 1), ErrorClass::NoSpace, "limited");
        assert_eq!(file.size()?, LIMIT);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3)]
fn a_short_read_is_an_error_unless_it_is_expected(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), name) = (place(&world), path.to_str().unwrap());
        // Eight elements and a half.
        prepare(&world, path, &[1u8; 17])?;
        let mut file = File::<u16>::open(&world, path)?;
        assert_fails(file.read_at(6, &mut [0; 3]), ErrorClass::Io, "ends after 2 of the 3 elements");
        assert_fails(file.read_at_all(3 * rank as u64, &mut [0; 3]), ErrorClass::Io, name);
        assert_eq!(file.read_at(100, &mut UpTo([0; 3]))?, 0);
        assert_eq!(file.read_ordered(&mut UpTo([0; 3]))?, [3, 3, 2][rank]);
        file.set_view(FileView::interleaved(1, rank, size))?;
        assert_fails(file.start_read_at_all(0, [0; 3])?.wait(), ErrorClass::Io, name);
        let (UpTo(values), count) = file.start_read_all(UpTo([0; 5]))?.wait()?;
        assert_eq!((count, values[1], values[3], file.position()?), ([3, 3, 2][rank], 0x0101, 0, 5));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn bad_arguments_on_one_rank_leave_the_file_usable(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let ((rank, size), mut file) = (place(&world), File::<i32>::create(&world, path)?);
        let shaped = |count, primitive: Primitive| Shaped::new([1, 2], count * rank, primitive.layout());
        for view in [FileView::whole(), FileView::interleaved(1, rank, size)] {
            file.set_view(view)?;
            assert_fails(file.write_all(&shaped(2, Primitive::F32)), ErrorClass::Type, "f32");
            assert_fails(file.write_all(&shaped(3, Primitive::Byte)), ErrorClass::Type, "byte");
            assert_fails(file.read_all(&mut shaped(3, Primitive::I32)), ErrorClass::Buffer, "reach");
            assert_eq!(file.position()?, 0);
        }
        let mixed = if rank == 0 { file.write_all(&[0; 0]) } else { file.read_all(&mut [0; 0]) };
        assert_fails(mixed, ErrorClass::NotSame, "another call");
        file.write_all(&[3, 4])?;
        assert_fails(File::<i32>::open(&world, path)?.write_all(&[0]), ErrorClass::ReadOnly, "reading");
        assert_fails(
            OpenOptions::new().write(true).open(&world, path)?.read(&mut [0i32]),
            ErrorClass::Access,
            "writing",
        );
        assert_eq!(contents::<i32>(&world, path)?, [3, 3, 4, 4]);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_collective_with_a_rank_that_has_finalized_fails(world: SimpleCommunicator) -> Result<()> {
    let mut kept = None;
    with_path(&world, |path| File::<u8>::create(&world, path).map(|file| kept = Some(file)))?;
    if world.rank() == 1 {
        assert_fails(kept.unwrap().write_all(&[1]), ErrorClass::ProcAborted, "data");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_files_handler_sees_each_of_its_errors_once(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (file, seen) = (File::<f32>::create(&world, path)?, Arc::new(Mutex::new(Vec::new())));
        assert_eq!(file.error_handler(), ErrorHandler::returning());
        let log = Arc::clone(&seen);
        let handler = ErrorHandler::new(move |file: &File, error| {
            log.lock().unwrap().push((file.path().to_owned(), error.class()))
        });
        file.set_error_handler(&handler);
        assert_eq!(file.error_handler(), handler);
        assert!(file.read(&mut [0.0]).is_err() && file.start_write_at(u64::MAX, [0.0])?.wait().is_err());
        file.call_error_handler(Error::new(ErrorClass::Quota, "on purpose"));
        let expected =
            [ErrorClass::Io, ErrorClass::Arg, ErrorClass::Quota].map(|class| (path.to_owned(), class));
        assert_eq!(*seen.lock().unwrap(), expected);
        Ok(())
    })
}
