//! Partitioned messages and generalized requests are awaited.

use std::time::Duration;

use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;

#[rmpi_async::test(ranks = [1, 3])]
async fn partitions_are_awaited_as_they_come(world: AsyncComm) -> Result<()> {
    const EACH: usize = 1 << 17;
    let (next, previous) =
        ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
    let mut send = world.blocking().partitioned_send(next, 0, vec![world.rank(); 2 * EACH], 2)?;
    let mut receive = world.blocking().partitioned_receive(previous, 0, vec![-1; 2 * EACH], 4)?;
    send.start().and(receive.start())?;
    send.ready([1])?;
    let (third, fourth) = tokio::try_join!(receive.partition(2), receive.partition(3))?;
    assert!(third == fourth && third == vec![previous; EACH / 2]);
    assert!(tokio::time::timeout(Duration::from_millis(5), receive.finish()).await.is_err());
    assert_eq!(send.finish().await.unwrap_err().class(), ErrorClass::Request);
    world.barrier().await?;

    send.ready([0])?;
    let ((), status) = tokio::try_join!(send.finish(), receive.finish())?;
    assert_eq!(status.count_of::<Rank>(), Some(2 * EACH));
    assert!(receive.into_buffer() == vec![previous; 2 * EACH]);
    Ok(())
}

#[rmpi_async::test(ranks = 1)]
async fn a_task_completes_a_generalized_request(_world: AsyncComm) -> Result<()> {
    let (request, completer) = OwnedRequest::generalized(|_| ())?;
    tokio::spawn(async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        completer.complete(Ok(7));
    });
    assert_eq!(Completion::from(request).await?, 7);
    Ok(())
}
