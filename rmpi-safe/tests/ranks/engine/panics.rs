//! A user's destructors and wakers, which the engine runs in the middle of unrelated calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

use rmpi_safe::prelude::*;

/// A send of this length waits for its receive, and then takes two passes.
const LEN: usize = 300 << 10;

static DROPS: AtomicUsize = AtomicUsize::new(0);

#[derive(Equivalence)]
struct Fragile([u8; LEN]);

impl Drop for Fragile {
    fn drop(&mut self) {
        DROPS.fetch_add(1, Ordering::Relaxed);
        panic!("a buffer's destructor panics");
    }
}

/// To unwind out of the start of a send would leave the engine with a buffer that is no longer borrowed.
#[rmpi_safe::test(ranks = 1)]
fn a_panic_in_an_abandoned_buffers_destructor_reaches_no_other_call(world: SimpleCommunicator) -> Result<()> {
    for (round, passes) in [2, 1, 3, 0].into_iter().enumerate() {
        drop(world.start_send(0, 0, vec![Fragile([0; LEN])])?);
        let first = world.start_receive_into(0, 0, vec![0u8; LEN])?;
        let second = world.start_receive_into(0, 1, vec![0u8; LEN])?;
        for _ in 0..passes {
            first.is_complete();
        }
        let mut data = vec![1u8; LEN];
        let sent = catch_unwind(AssertUnwindSafe(|| world.send_to(0, 1, &data)));
        data.fill(2);
        let received = catch_unwind(AssertUnwindSafe(|| first.wait().and_then(|_| second.wait())));
        assert!(!matches!(&received, Ok(Ok((bytes, _))) if bytes.contains(&2)), "a returned buffer was read");
        assert!(matches!((sent, received), (Ok(Ok(())), Ok(Ok(_)))), "a call failed after {passes} passes");
        assert_eq!(DROPS.load(Ordering::Relaxed), round + 1);
    }
    Ok(())
}

/// Panics when it is woken by the engine, and not by its own future's poll.
struct Alarm(std::sync::mpsc::Sender<()>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
        panic!("a waker panics");
    }

    fn wake_by_ref(self: &Arc<Self>) {}
}

#[rmpi_safe::test(ranks = 1)]
fn a_waker_that_panics_leaves_later_futures_their_wake_ups(world: SimpleCommunicator) -> Result<()> {
    let (sender, woken) = std::sync::mpsc::channel();
    let waker = Waker::from(Arc::new(Alarm(sender)));
    for value in 0..3 {
        let mut receive = world.start_receive::<i32>(0, 0)?;
        // The engine keeps a clone of the waker once the future has stopped spinning.
        for _ in 0..1000 {
            assert!(Pin::new(&mut receive).poll(&mut Context::from_waker(&waker)).is_pending());
        }
        world.send_to(0, 0, &value)?;
        woken.recv().unwrap();
        assert_eq!(receive.wait()?.0, value);
    }
    Ok(())
}
