//! One-sided communication, on each flavour of window.

use std::hint::black_box;

use rmpi_safe::prelude::*;
use rmpi_safe::window::{Location, Locked};

use crate::harness::{Case, Harness};
use crate::pages::Pages;

/// The elements of every window: 1 MiB of them.
pub(crate) const LEN: usize = 1 << 17;
const SIZES: [usize; 3] = [8, 8 << 10, 1 << 20];

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let (world, peer) = (&harness.world, harness.peer() as usize);
    if harness.wants("object/win_allocate") {
        let case = Case { name: "object/win_allocate", bytes: 4096, operations: 1 };
        assert_eq!(Window::<u8>::allocate(world, case.bytes)?.into_vec()?, [0; 4096]);
        harness.measure(case, |rounds| {
            (0..rounds).try_for_each(|_| Window::<u8>::allocate(world, case.bytes)?.free())
        })?;
    }

    // A window has one element type, so the two cases on integers get a window of their own.
    let family = Family { harness, prefix: "rma/allocate/" };
    if family.is_wanted() {
        family.on_floats(Window::allocate(world, LEN)?, 0)?;
        family.on_integers(Window::allocate(world, LEN)?, 0)?;
    }
    let family = Family { harness, prefix: "rma/create/" };
    if family.is_wanted() {
        family.on_floats(Window::from_vec(world, vec![0.0; LEN])?, 0)?;
        family.on_integers(Window::from_vec(world, vec![0; LEN])?, 0)?;
    }
    let family = Family { harness, prefix: "rma/dynamic/" };
    if family.is_wanted() {
        let window = DynamicWindow::new(world)?;
        let region = window.attach(vec![0.0; LEN])?;
        family.on_floats(window, world.all_gather(region.address())?[peer])?;
        let window = DynamicWindow::new(world)?;
        let region = window.attach(vec![0; LEN])?;
        family.on_integers(window, world.all_gather(region.address())?[peer])?;
    }
    Ok(())
}

struct Family<'a> {
    harness: &'a Harness,
    prefix: &'static str,
}

impl Family<'_> {
    fn is_wanted(&self) -> bool {
        let cases = [
            "put",
            "get",
            "accumulate",
            "rput",
            "rget",
            "fetch_add",
            "compare_swap",
            "lock_put",
            "fence_put",
            "pscw_put",
        ];
        cases.iter().any(|case| self.wants(case))
    }

    fn wants(&self, case: &str) -> bool {
        self.harness.wants(&format!("{}{case}", self.prefix))
    }

    /// Times `round` on all ranks. Returns whether the case is wanted.
    fn on_all(&self, case: &str, bytes: usize, mut round: impl FnMut() -> Result<()>) -> Result<bool> {
        self.time(case, bytes, |rounds| (0..rounds).try_for_each(|_| round()))
    }

    /// Times `round` on rank 0, while the others wait in the library. Returns whether it ran here.
    fn on_origin(&self, case: &str, bytes: usize, mut round: impl FnMut() -> Result<()>) -> Result<bool> {
        let (world, is_origin) = (&self.harness.world, self.harness.world.rank() == 0);
        let run = |rounds| {
            (0..if is_origin { rounds } else { 0 }).try_for_each(|_| round()).map(|()| world.barrier())
        };
        Ok(self.time(case, bytes, run)? && is_origin)
    }

    fn time(&self, case: &str, bytes: usize, run: impl FnMut(usize) -> Result<()>) -> Result<bool> {
        if self.wants(case) {
            self.harness
                .measure(Case { name: &format!("{}{case}", self.prefix), bytes, operations: 1 }, run)?;
        }
        Ok(self.wants(case))
    }

    fn on_floats<K>(&self, mut window: Window<f64, K>, at: impl Location<f64, K> + Copy) -> Result<()> {
        let (world, peer) = (&self.harness.world, self.harness.peer());
        let (source, mut sink) =
            (Pages::from_fn(LEN, |index| index as f64 + 1.0), Pages::from_fn(LEN, |_| 0.0));
        let read = |epoch: &Locked<'_, f64, K>, len| epoch.rget(peer, at, vec![0.0; len])?.wait();

        let epoch = window.lock_all()?;
        // The length, the rank and the place are known only at run time, as they are to a C library.
        let (peer, at) = black_box((peer, at));
        for bytes in SIZES {
            let (source, sink) = black_box((&source[..bytes / 8], &mut sink[..bytes / 8]));
            if self
                .on_origin("put", bytes, || epoch.put(peer, at, source).and_then(|()| epoch.flush(peer)))?
            {
                assert_eq!(read(&epoch, source.len())?, source);
            }
            epoch.put(peer, at, source)?;
            if self.on_origin("get", bytes, || epoch.get(peer, at, sink).and_then(|()| epoch.flush(peer)))? {
                assert_eq!(sink, source);
            }
            let mut sums = 1.0;
            let accumulate = || {
                sums += 1.0;
                epoch.accumulate(peer, at, source, Op::Sum).and_then(|()| epoch.flush(peer))
            };
            if self.on_origin("accumulate", bytes, accumulate)? {
                assert!(read(&epoch, source.len())?.into_iter().eq(source.iter().map(|value| value * sums)));
            }
        }
        let mut cell = [0.5];
        if self.on_origin("rput", 8, || epoch.rput(peer, at, cell)?.wait().map(|back| cell = back))? {
            assert_eq!(read(&epoch, 1)?, [0.5]);
        }
        epoch.put(peer, at, &[1.5])?;
        if self
            .on_origin("rget", 8, || epoch.rget(peer, at, cell)?.wait().map(|back| cell = black_box(back)))?
        {
            assert_eq!(cell, [1.5]);
        }
        epoch.close()?;
        world.barrier();

        let verify = |window: &Window<f64, K>, ran: bool, value: &[f64]| {
            let found = if ran { read(&window.lock_all()?, 1)? } else { value.to_vec() };
            assert_eq!(found, value);
            world.try_barrier()
        };
        let value = black_box(&source[1..2]);
        let ran = self.on_origin("lock_put", 8, || {
            let epoch = window.lock(peer, LockKind::Exclusive)?;
            epoch.put(peer, at, value)?;
            epoch.close()
        })?;
        verify(&window, ran, value)?;

        let value = black_box(&source[2..3]);
        let ran = self.time("fence_put", 8, |rounds| {
            let mut epoch = window.fence()?;
            for _ in 1..rounds {
                epoch.put(peer, at, value)?;
                epoch.next()?;
            }
            epoch.put(peer, at, value)?;
            epoch.close()
        })?;
        verify(&window, ran, value)?;

        let value = black_box(&source[3..4]);
        let ran = self.on_all("pscw_put", 8, || {
            let exposure = window.post(&[peer])?;
            let epoch = window.start(&[peer])?;
            epoch.put(peer, at, value)?;
            epoch.close()?;
            exposure.wait()
        })?;
        verify(&window, ran, value)?;
        window.free()
    }

    fn on_integers<K>(&self, window: Window<i64, K>, at: impl Location<i64, K> + Copy) -> Result<()> {
        let (peer, at, one) = black_box((self.harness.peer(), at, 1));
        let (epoch, mut last, mut count) = (window.lock_all()?, 0, 0);
        let fetch_add = || {
            (last, count) = (epoch.fetch_and_op(peer, at, one, Op::Sum)?, count + 1);
            epoch.flush(peer)
        };
        if self.on_origin("fetch_add", 8, fetch_add)? {
            assert_eq!(last + 1, count);
        }
        epoch.put(peer, at, &[0])?;
        let compare_swap = || {
            last = black_box(epoch.compare_and_swap(peer, at, 0, one)?);
            epoch.flush(peer)
        };
        if self.on_origin("compare_swap", 8, compare_swap)? {
            assert_eq!(last, one);
        }
        epoch.close()?;
        window.free()
    }
}
