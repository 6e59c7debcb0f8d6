//! Error handlers see the errors of futures.

use std::sync::mpsc::channel;

use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;

#[rmpi_async::test(ranks = 1)]
async fn a_handler_sees_the_error_of_a_future_once(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    let (to_comm, of_comm) = channel();
    let (to_window, of_window) = channel();
    world
        .blocking()
        .set_error_handler(&ErrorHandler::new(move |_, error| to_comm.send(error.clone()).unwrap()));
    window.set_error_handler(&ErrorHandler::new(move |_, error| to_window.send(error.clone()).unwrap()));

    assert!(world.send(9, 0, 0).await.is_err());
    let receive = world.receive::<u8>(0, 0);
    let request = Completion::from(world.blocking().start_receive::<u8>(0, 0));
    world.send(0, 0, [0u8; 2]).await?;
    world.send(0, 0, [0u8; 2]).await?;
    assert!(receive.await.is_err() && request.await.is_err());
    assert!(world.broadcast(9, 0).await.is_err());

    assert!(window.lock(9, LockKind::Shared).await.is_err());
    let epoch = window.lock_all().await?;
    assert!(epoch.rput(0, 1, [0]).await.is_err());
    assert!(epoch.put(0, 0, &vec![0; 1 << 22][..]).await.is_err());
    epoch.close().await?;

    use ErrorClass::{Rank, RmaRange, Root, Truncate};
    for (seen, classes) in
        [(of_comm, &[Rank, Truncate, Truncate, Root][..]), (of_window, &[Rank, RmaRange, RmaRange])]
    {
        let seen: Vec<_> = seen.try_iter().collect();
        assert!(seen.iter().map(|error| error.class()).eq(classes.iter().copied()), "{seen:?}");
        assert!(seen.iter().all(|error| error.location().unwrap().file() == file!()), "{seen:?}");
    }
    window.free().await
}
