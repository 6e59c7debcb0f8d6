//! Carrying out an access: where it starts, and by which way its data moves.

use std::mem::take;
use std::ops::Range;

use super::access::Position;
use super::file::{Buffers, Shared, State};
use super::meeting::Meeting;
use super::sieve::Sieve;
use super::stream::{Sink, Source};
use super::two_phase::Schedule;
use crate::ensure;
use crate::error::Result;
use crate::mutex::lock;

pub(super) enum Data<'a> {
    Out(Source<'a>),
    In(Sink<'a>),
}

/// An access that is being carried out.
pub(super) struct Run<'a> {
    pub(super) mover: Mover<'a>,
    pub(super) position: Position,
    /// The bytes of the stream, and the elements.
    pub(super) size: Result<(usize, u64)>,
    pub(super) meeting: Option<Meeting>,
}

impl Run<'_> {
    pub(super) fn perform(self, mut data: Data<'_>) -> Result<usize> {
        let Self { mover, position, size, meeting } = self;
        let (file, view) = (mover.file, &mover.state.view);
        let Some(mut meeting) = meeting else {
            let (stored, elements) = size?;
            let mut alone = |offset| mover.transfer(view.range(offset, stored)?, &mut data, None)?;
            return match position {
                Position::At(offset) => alone(offset),
                _ if file.disk.is_stream => file.shared_pointer.advance_for(elements, alone),
                _ => alone(file.shared_pointer.advance(elements)?),
            };
        };

        let range = match position {
            Position::At(offset) => size.and_then(|(stored, _)| view.range(offset, stored)),
            _ => {
                let offset =
                    file.shared_pointer.advance_in_order(&mut meeting, size.clone().map(|size| size.1))?;
                size.and_then(|(stored, _)| view.range(offset, stored))
            }
        };
        if file.disk.is_stream {
            // A pipe has no offsets, so the ranks take turns.
            let mut count = 0;
            for rank in 0..meeting.comm.size() {
                let is_due = rank == meeting.comm.rank().index();
                let own = if is_due {
                    range.clone().and_then(|range| mover.transfer(range, &mut data, None)?)
                } else {
                    Ok(0)
                };
                count += meeting.agree(own)?;
            }
            return Ok(count);
        }
        let State { settings, is_atomic, .. } = mover.state;
        let may_collect = view.company.any_has_holes
            && view.company.all_ascend
            && settings.collective_buffering
            && !is_atomic
            && meeting.comm.size() > 1;
        let own = match range {
            range if may_collect => {
                let runs = range.as_ref().map_or(0, |range| view.run_count(range));
                let (range, [runs]) = meeting.vote(range, [runs as u64])?;
                mover.transfer(range, &mut data, (runs.most > 1).then_some(&mut meeting))?
            }
            Ok(range) => mover.transfer(range, &mut data, None)?,
            Err(error) => Err(error),
        };
        meeting.agree(own)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Mover<'a> {
    pub(super) file: &'a Shared,
    pub(super) state: &'a State,
    pub(super) is_exact: bool,
}

impl Mover<'_> {
    /// Moves a range of the stream, through collectors if there is a meeting and that pays. The outer error says that
    /// the ranks have lost step, and the inner result counts this rank's elements.
    fn transfer(
        self,
        range: Range<usize>,
        data: &mut Data<'_>,
        meeting: Option<&mut Meeting>,
    ) -> Result<Result<usize>> {
        let Self { file, state, is_exact } = self;
        let needs_buffers = meeting.is_some() || !state.view.is_contiguous();
        let mut buffers = if needs_buffers { take(&mut *lock(&file.buffers)) } else { Buffers::default() };
        let mut sieve = Sieve { file, state, image: &mut buffers.image };
        let writes = matches!(data, Data::Out(_));
        let schedule = meeting.map_or(Ok(None), |meeting| Schedule::new(meeting, &sieve, &range, writes))?;
        let (whole, depot) = (range.clone(), &mut buffers.depot);
        let outcome = match (&schedule, &mut *data) {
            (None, Data::Out(source)) => sieve.write(whole, source),
            (None, Data::In(sink)) => sieve.read(whole, sink),
            (Some(schedule), Data::Out(source)) => schedule.write(&mut sieve, depot, whole, source)?,
            (Some(schedule), Data::In(sink)) => schedule.read(&sieve, depot, whole, sink)?,
        };
        if needs_buffers {
            *lock(&file.buffers) = buffers;
        }
        Ok(outcome.and_then(|()| {
            let moved = if let Data::In(sink) = data { sink.filled } else { range.len() };
            let [offset, wanted, found] =
                [range.start, range.len(), moved].map(|bytes| bytes / state.view.unit);
            ensure!(
                found == wanted || !is_exact,
                Io,
                "the file ends after {found} of the {wanted} elements to be read at offset {offset}"
            );
            Ok(found)
        }))
    }
}
