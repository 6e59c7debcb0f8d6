//! Cases of the other families, awaited on a current-thread tokio runtime.

use std::hint::black_box;

use rmpi_async::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::harness::{Case, Harness};
use crate::pages::Pages;
use crate::rma::LEN;

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    one_sided(harness, &runtime)?;
    let world = AsyncComm::new(SimpleCommunicator::world())?;
    if harness.wants("async/pingpong") {
        pingpong(harness, &runtime, &world)?;
    }
    if harness.wants("async/allreduce") {
        all_reduce(harness, &runtime, &world)?;
    }
    Ok(())
}

fn pingpong(harness: &Harness, runtime: &Runtime, world: &AsyncComm) -> Result<()> {
    let (peer, sent, mut received) = (harness.peer(), [world.rank() as u8; 8], [u8::MAX; 8]);
    let mut bounce = async |rounds| {
        for _ in 0..rounds {
            if harness.leads() {
                world.send(peer, 0, black_box(sent)).await?;
            }
            (received, _) = world.receive_into(peer, 0, received).await?;
            if !harness.leads() {
                world.send(peer, 0, black_box(sent)).await?;
            }
        }
        Ok(())
    };
    let case = Case { name: "async/pingpong", bytes: 8, operations: 2 };
    harness.measure(case, |rounds| runtime.block_on(bounce(rounds)))?;
    assert_eq!(received, [peer as u8; 8]);
    Ok(())
}

fn all_reduce(harness: &Harness, runtime: &Runtime, world: &AsyncComm) -> Result<()> {
    let mut sum = 0.0;
    let mut add = async |rounds| {
        for _ in 0..rounds {
            sum = world.all_reduce(black_box(f64::from(world.rank())), SystemOperation::sum()).await?;
        }
        Ok(())
    };
    let case = Case { name: "async/allreduce", bytes: 8, operations: 1 };
    harness.measure(case, |rounds| runtime.block_on(add(rounds)))?;
    assert_eq!(sum, f64::from((0..world.size()).sum::<Rank>()));
    Ok(())
}

/// Times `run` on rank 0, while the others wait in the library. Returns whether it ran here.
fn on_origin(
    harness: &Harness,
    runtime: &Runtime,
    (name, bytes): (&str, usize),
    mut run: impl AsyncFnMut(usize) -> Result<()>,
) -> Result<bool> {
    let is_origin = harness.world.rank() == 0;
    if harness.wants(name) {
        harness.measure(Case { name, bytes, operations: 1 }, |rounds| {
            runtime.block_on(run(if is_origin { rounds } else { 0 }))?;
            harness.world.try_barrier()
        })?;
    }
    Ok(harness.wants(name) && is_origin)
}

fn one_sided(harness: &Harness, runtime: &Runtime) -> Result<()> {
    if !["async/rput", "async/rget", "async/get"].iter().any(|name| harness.wants(name)) {
        return Ok(());
    }
    let contents = || (0..LEN).map(|index| index as f64);
    let mut window = Window::allocate(&harness.world, LEN)?;
    window.local()?.iter_mut().zip(contents()).for_each(|(element, value)| *element = value);
    harness.world.barrier();
    let window = AsyncWindow::from(window);
    let epoch = runtime.block_on(window.lock_all())?;
    let (peer, at) = black_box((harness.peer(), 0));

    let mut sink = Pages::from_fn(LEN, |_| -1.0);
    let get = async |rounds| {
        for _ in 0..rounds {
            epoch.get(peer, at, &mut sink[..]).await?;
            epoch.flush(peer).await?;
        }
        Ok(())
    };
    if on_origin(harness, runtime, ("async/get", 8 * LEN), get)? {
        assert!(sink.iter().copied().eq(contents()));
    }
    let mut cell = [0.5];
    let rput = async |rounds| {
        for _ in 0..rounds {
            cell = epoch.rput(peer, at, cell).await?;
        }
        Ok(())
    };
    if on_origin(harness, runtime, ("async/rput", 8), rput)? {
        assert_eq!(runtime.block_on(epoch.load(peer, at))?, 0.5);
    }
    let rget = async |rounds| {
        for _ in 0..rounds {
            cell = black_box(epoch.rget(peer, at + 7, cell).await?);
        }
        Ok(())
    };
    if on_origin(harness, runtime, ("async/rget", 8), rget)? {
        assert_eq!(cell, [7.0]);
    }
    runtime.block_on(epoch.close())?;
    runtime.block_on(window.free())
}
