//! Files.

use std::fs;
use std::io::SeekFrom;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rmpi_async::delete_file;
use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;
use tempfile::TempDir;

/// The path of a file that does not exist, and on rank 0 the owner of its directory.
async fn fresh_path(world: &AsyncComm) -> Result<(PathBuf, Option<TempDir>)> {
    let directory = (world.rank() == 0).then(tempfile::tempdir).transpose()?;
    let name = directory.as_ref().map(|directory| directory.path().to_str().unwrap().as_bytes().to_vec());
    let name = String::from_utf8(world.broadcast_vec(0, name.unwrap_or_default()).await?).unwrap();
    Ok((PathBuf::from(name).join("data"), directory))
}

async fn tasks_write_and_read_through_views(world: AsyncComm) -> Result<()> {
    let ((path, _directory), rank, size) =
        (fresh_path(&world).await?, world.rank() as usize, world.size() as usize);
    let file = AsyncFile::<u8>::create(&world, &path).await?;
    file.preallocate(8).await?;
    let file = file.with_view(FileView::<usize>::interleaved(1, rank, size).displacement(8)).await?;
    let file = Arc::new(file.with_info(&Info::from([("cb_block_size", "1024")])).await?);
    let row =
        move |row: usize| (100 * row..100 * (row + 1)).map(|index| index * size + rank).collect::<Vec<_>>();

    let (first, second, third) = (file.write_all(row(0)), file.write(row(1)), file.write_at_all(200, row(2)));
    let tasks = (3..10).map(|index| {
        let file = Arc::clone(&file);
        tokio::spawn(async move { file.write_at(100 * index as u64, row(index)).await.unwrap() })
    });
    futures_util::future::try_join_all(tasks).await.unwrap();
    // The other is finished although nobody awaits it.
    drop(second);
    assert_eq!(tokio::try_join!(third, first)?, (row(2), row(0)));
    file.sync().await?;
    assert_eq!(file.size().await?, 8 + 8000 * size as u64);

    assert_eq!([file.seek(SeekFrom::End(-900)).await?, file.seek(SeekFrom::Current(0)).await?], [100; 2]);
    let room = || vec![0; 100];
    let read = tokio::try_join!(
        file.read(room()),
        file.read_all(room()),
        file.read_at(900, room()),
        file.read_at_all(0, room())
    )?;
    assert_eq!(read, (row(1), row(2), row(9), row(0)));
    let refused = file.read_at(950, vec![7; 100]).await.unwrap_err();
    assert_eq!((refused.error.class(), refused.buffer[99]), (ErrorClass::Io, 7));
    assert_eq!(refused.error.location().unwrap().file(), file!());

    let file =
        Arc::into_inner(file).unwrap().with_view(FileView::<usize>::whole()).await?.with_atomic(true).await?;
    file.set_size(0).await?;
    tokio::try_join!(file.write_shared([9]), file.write_ordered([rank]))?;
    assert_eq!((file.shared_position().await?, file.blocking().is_atomic()), (2 * size as u64, true));
    file.seek_shared(SeekFrom::Start(0)).await?;
    assert_eq!(tokio::try_join!(file.read_shared([0]), file.read_ordered([0]))?, ([9], [rank]));
    file.close().await?;

    if rank == 0 {
        delete_file(&path).await?;
    }
    world.barrier().await?;
    assert_eq!(AsyncFile::<u8>::open(&world, &path).await.unwrap_err().class(), ErrorClass::NoSuchFile);
    Ok(())
}
on_both_runtimes!(tasks_write_and_read_through_views, ranks = [1, 3]);

/// A pipe stands for a slow disk. This task is the only one that can make it ready, on the runtime's only thread.
#[rmpi_async::test(ranks = 1)]
async fn no_poll_waits_for_the_disk(world: AsyncComm) -> Result<()> {
    let (path, _directory) = fresh_path(&world).await?;
    assert!(Command::new("mkfifo").arg(&path).status()?.success());
    let mut opening =
        AsyncFile::<u8>::open_with(&world, &path, &OpenOptions::new().read(true).sequential(true));
    assert!(futures_util::poll!(&mut opening).is_pending());
    let holder = fs::File::options().write(true).open(&path)?;
    let file = opening.await?;
    let mut reading = file.read_shared(UpTo([0; 8]));
    assert!(futures_util::poll!(&mut reading).is_pending());
    fs::write(&path, "late")?;
    drop(holder);
    let (UpTo(bytes), count) = reading.await?;
    assert_eq!(bytes[..count], *b"late");
    file.close().await
}
