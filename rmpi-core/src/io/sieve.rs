//! One rank's reads and writes. Runs that lie close together go through a buffer, with one system call for all.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering;

use super::exclusion::Held;
use super::file::{Shared, State};
use super::stream::{Sink, Source, front};
use super::stripes::{self, Stripe};
use crate::error::Result;
use crate::os::disk::Hold;

/// A system call takes about as long as copying this many bytes to and from the kernel.
const REACH: usize = 8 << 10;
/// The most bytes of the file that are sieved at a time, and of the stream that are listed or converted.
const PIECE: usize = 512 << 10;

/// Runs that one step moves.
enum Batch<'a> {
    Run(Range<usize>),
    Sieved(&'a [Stripe], Range<usize>),
}

/// Divides `list` into batches, in order. Runs that end within `reach` of the one before share a batch.
fn for_each_batch<B>(
    list: &[Stripe],
    reach: usize,
    mut visit: impl FnMut(Batch<'_>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let (mut batch, mut span) = (Vec::new(), 0..0);
    let mut flush = |batch: &mut Vec<Stripe>, span: Range<usize>| {
        let flow = match batch[..] {
            [] => ControlFlow::Continue(()),
            [Stripe { count: 1, .. }] => visit(Batch::Run(span)),
            _ => visit(Batch::Sieved(batch, span)),
        };
        batch.clear();
        flow
    };
    for mut rest in list.iter().copied() {
        while rest.count > 0 {
            let end = rest.at + rest.len;
            if batch.is_empty()
                || reach == 0
                || rest.at < span.start
                || end > (span.end + reach).min(span.start + PIECE)
            {
                flush(&mut batch, span)?;
                span = rest.at..end;
            }
            let room = (span.start + PIECE).saturating_sub(end);
            let count = if rest.stride > reach { 1 } else { rest.count.min(room / rest.stride + 1) };
            let taken = Stripe { count, ..rest };
            batch.push(taken);
            span.end = span.end.max(taken.end());
            (rest.at, rest.count) = (rest.at + count * rest.stride, rest.count - count);
        }
    }
    flush(&mut batch, span)
}

/// A file as one access sees it.
pub(super) struct Sieve<'a> {
    pub(super) file: &'a Shared,
    pub(super) state: &'a State,
    pub(super) image: &'a mut Vec<u8>,
}

impl<'a> Sieve<'a> {
    /// Writes a range of the view's stream.
    pub(super) fn write(&mut self, range: Range<usize>, source: &mut Source<'_>) -> Result<()> {
        let view = &self.state.view;
        let whole = self.hold_if_atomic(&range, Hold::Exclusive)?;
        let mut list = Vec::new();
        for piece in self.pieces(&range, source.is_direct()) {
            view.stripes(range.start + piece.start..range.start + piece.end, &mut list);
            self.write_stripes(&list, source.get(piece)?, whole.as_ref())?;
        }
        Ok(())
    }

    /// Reads a range of the view's stream, up to the first byte that the file lacks.
    pub(super) fn read(&mut self, range: Range<usize>, sink: &mut Sink<'_>) -> Result<()> {
        let view = &self.state.view;
        let _whole = self.hold_if_atomic(&range, Hold::Shared)?;
        let mut list = Vec::new();
        for piece in self.pieces(&range, sink.is_direct()) {
            view.stripes(range.start + piece.start..range.start + piece.end, &mut list);
            let len = self.read_stripes(&list, sink.room(piece.len()))?;
            sink.commit(len)?;
            if len < piece.len() {
                break;
            }
        }
        Ok(())
    }

    /// The parts of `range`, counted from its start, that are moved at a time.
    fn pieces(&self, range: &Range<usize>, is_direct: bool) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = range.len();
        let step = if is_direct && self.state.view.run_count(range) == 1 { len } else { PIECE };
        (0..len).step_by(step).map(move |start| start..len.min(start + step))
    }

    fn hold_if_atomic(&self, range: &Range<usize>, hold: Hold) -> Result<Option<Held<'a>>> {
        let Shared { exclusion, disk, mode, .. } = self.file;
        // If no rank can write, every read is atomic.
        let is_needed = self.state.is_atomic && mode.write && !disk.is_stream && !range.is_empty();
        is_needed.then(|| exclusion.hold(disk, self.state.view.span(range), hold)).transpose()
    }

    /// Writes `packed` to the places in `list`, which ascend. The caller may hold all of them exclusively.
    pub(super) fn write_stripes(
        &mut self,
        list: &[Stripe],
        mut packed: &[u8],
        whole: Option<&Held<'_>>,
    ) -> Result<()> {
        let Shared { exclusion, disk, .. } = self.file;
        let is_close = |batch: Batch<'_>| match batch {
            Batch::Run(_) => ControlFlow::Continue(()),
            Batch::Sieved(..) => ControlFlow::Break(()),
        };
        let wishes = self.file.may_sieve_writes
            && self.state.settings.data_sieving
            && !matches!(list, [Stripe { count: 1, .. }])
            && for_each_batch(list, REACH, is_close).is_break();
        let mut own = None;
        if whole.is_none() && self.file.is_careful(self.state) {
            let hold = if wishes { Hold::Exclusive } else { Hold::Shared };
            own = Some(exclusion.hold(disk, stripes::span(list), hold)?);
        } else if whole.is_none() {
            exclusion.become_careless(disk)?;
        }
        let sieves = wishes && whole.or(own.as_ref()).map_or(Ok(false), Held::permits_sieving)?;

        let mut next = |len: usize| packed.split_off(..len).expect("the list is that of the data");
        let mut write = |batch: Batch<'_>| match batch {
            Batch::Run(run) => disk.write(run.start, next(run.len())),
            Batch::Sieved(list, span) => {
                let image = front(self.image, span.len());
                let old = disk.read(span.start, image)?;
                image[old..].fill(0);
                stripes::scatter(list, next(stripes::bytes(list)), image, span.start);
                disk.write(span.start, image)
            }
        };
        let reach = if sieves { REACH } else { 0 };
        let stop_at_error =
            |outcome: Result<()>| outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue);
        let flow = for_each_batch(list, reach, |batch| stop_at_error(write(batch)));
        // Only now, or a sync that runs meanwhile would take the rest for synced. Release pairs with its acquire.
        self.file.is_dirty.store(true, Ordering::Release);
        flow.break_value().map_or(Ok(()), Err)
    }

    /// Returns how many bytes of `packed` came before the first that the file lacks.
    fn read_stripes(&mut self, list: &[Stripe], packed: &mut [u8]) -> Result<usize> {
        let (disk, mut done) = (&self.file.disk, 0);
        let mut read = |batch: Batch<'_>| {
            let (wanted, found) = match batch {
                Batch::Run(run) => (run.len(), disk.read(run.start, &mut packed[done..][..run.len()])?),
                Batch::Sieved(list, span) => {
                    let image = front(self.image, span.len());
                    let len = disk.read(span.start, image)?;
                    (
                        stripes::bytes(list),
                        stripes::gather(list, &mut packed[done..], &image[..len], span.start),
                    )
                }
            };
            done += found;
            Ok(found == wanted)
        };
        let reach = if self.state.settings.data_sieving { REACH } else { 0 };
        let flow = for_each_batch(list, reach, |batch| match read(batch) {
            Ok(true) => ControlFlow::Continue(()),
            short_or_failed => ControlFlow::Break(short_or_failed),
        });
        flow.break_value().transpose().map(|_| done)
    }
}
