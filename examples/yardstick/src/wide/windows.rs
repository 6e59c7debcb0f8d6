//! One-sided operations, each with its flush or epoch.

use std::hint::black_box;

use rmpi_safe::prelude::*;
use rmpi_safe::window::Locked;

use crate::bench::{Bench, Row};
use crate::types::every_other;

const SIZES: &[usize] = &[8, 160, 4000, 400_000];

/// Times a transfer of rank 0 to its peer.
fn flushed(
    b: &mut Bench,
    window: &Window<u64>,
    mut transfer: impl FnMut(&mut Bench, &Locked<'_, u64>) -> Result<()>,
) -> Result<()> {
    let epoch = window.lock_all()?;
    b.on_origin(|b| transfer(b, &epoch).and_then(|()| epoch.flush(b.peer)))
}

/// Cases of one origin.
pub(crate) const CASES: &[Row] = &[
    ("get", SIZES, |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.get(b.peer, 1, &mut b.got[..b.len])))
    }),
    ("put_own", SIZES, |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.put(b.peer, 1, &Own(0..b.len))))
    }),
    ("get_own", SIZES, |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.get(b.peer, 1, &mut Own(0..b.len))))
    }),
    ("put_strided", SIZES, |b| {
        b.with_window(|b, w| {
            let selection = every_other(b)?;
            flushed(b, w, |b, epoch| epoch.put(b.peer, selection.on(0), b.data()))
        })
    }),
    ("get_strided", SIZES, |b| {
        b.with_window(|b, w| {
            let selection = every_other(b)?;
            flushed(b, w, |b, epoch| epoch.get(b.peer, selection.on(0), &mut b.got[..b.len]))
        })
    }),
    ("put_both_strided", SIZES, |b| {
        b.with_window(|b, w| {
            let selection = every_other(b)?;
            flushed(b, w, |b, epoch| epoch.put(b.peer, selection.on(1), &selection.on(b.sent)))
        })
    }),
    ("accumulate_strided", SIZES, |b| {
        b.with_window(|b, w| {
            let selection = every_other(b)?;
            flushed(b, w, |b, epoch| epoch.accumulate(b.peer, selection.on(0), b.data(), Op::Sum))
        })
    }),
    ("accumulate_xor", SIZES, |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.accumulate(b.peer, 1, b.data(), Op::BitwiseXor)))
    }),
    ("replace", SIZES, |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.accumulate(b.peer, 1, b.data(), Op::Replace)))
    }),
    ("get_accumulate", SIZES, |b| {
        b.with_window(|b, w| {
            flushed(b, w, |b, epoch| epoch.get_accumulate(b.peer, 1, b.data(), &mut b.got[..b.len], Op::Sum))
        })
    }),
    ("fetch", &[8], |b| {
        b.with_window(|b, w| flushed(b, w, |b, epoch| epoch.fetch(b.peer, 1).map(|word| b.got[0] = word)))
    }),
    ("lock_all_put", &[8], |b| {
        b.with_window(|b, w| {
            b.on_origin(|b| w.lock_all().and_then(|epoch| epoch.put(b.peer, 1, b.data()).and(epoch.close())))
        })
    }),
];

/// Cases in which all ranks are at work on one window.
pub(crate) const CONTENDED: &[Row] = &[
    ("counter", &[8], |b| {
        b.with_window(|b, w| {
            let epoch = w.lock_all()?;
            b.time(|_| black_box(epoch.fetch_and_op(0, 0, 1, Op::Sum)).and(epoch.flush(0)))
        })
    }),
    ("compare_swap", &[8], |b| {
        b.with_window(|b, w| {
            let (epoch, mut seen) = (w.lock_all()?, 0_u64);
            b.time(|_| {
                loop {
                    let expected = seen;
                    seen = epoch.compare_and_swap(0, 0, expected, expected.wrapping_add(1))?;
                    epoch.flush(0)?;
                    if seen == expected {
                        seen = seen.wrapping_add(1);
                        return Ok(());
                    }
                }
            })
        })
    }),
    ("accumulate", &[8, 4000, 400_000], |b| {
        b.with_window(|b, w| {
            let epoch = w.lock_all()?;
            b.time(|b| epoch.accumulate(0, 0, b.data(), Op::Sum).and(epoch.flush(0)))
        })
    }),
    ("exclusive_lock", &[8], |b| {
        b.with_window(|b, w| {
            b.time(|_| {
                let (epoch, mut word) = (w.lock(0, LockKind::Exclusive)?, [0]);
                epoch.get(0, 0, &mut word).and(epoch.flush(0))?;
                epoch.put(0, 0, &[word[0].wrapping_add(1)]).and(epoch.close())
            })
        })
    }),
    ("shared_lock", &[8], |b| {
        b.with_window(|b, w| {
            b.time(|b| {
                w.lock(0, LockKind::Shared)
                    .and_then(|epoch| epoch.get(0, 0, &mut b.got[..1]).and(epoch.close()))
            })
        })
    }),
    ("fence_to_all", &[8, 4000], |b| {
        b.with_window(|b, w| {
            let mut epoch = w.fence()?;
            b.time(|b| {
                (0..b.ranks as Rank).try_for_each(|rank| epoch.put(rank, b.rank * b.len, b.data()))?;
                epoch.next()
            })?;
            epoch.close()
        })
    }),
    ("pscw_ring", &[8, 4000], |b| {
        b.with_window(|b, w| {
            let [lower, higher] = b.neighbors();
            b.time(|b| {
                let (exposure, epoch) = (w.post(&[lower])?, w.start(&[higher])?);
                epoch.put(higher, 1, b.data()).and(epoch.close()).and(exposure.wait())
            })
        })
    }),
];
