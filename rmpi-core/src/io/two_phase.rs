//! Collective accesses whose ranks interleave finely.
//!
//! The file is cut into blocks, which are dealt in turn to a few ranks, the *collectors*. In each round every
//! collector serves one block: it exchanges data with the ranks that reach into it, one after another, and makes one
//! system call for all of them. So it needs memory for two blocks, however much the ranks overlap.
//!
//! A rank that fails goes through the remaining rounds without data, and the caller's vote tells the others.

use std::ops::Range;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::coverage::Coverage;
use super::meeting::Meeting;
use super::sieve::Sieve;
use super::stream::{Sink, Source, front};
use super::stripes::{self, Stripe};
use super::view::View;
use crate::comm::Comm;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::{Rank, Tag};
use crate::info::FileSettings;
use crate::message::SendMode;

const PLACES: Tag = Tag(0);
const DATA: Tag = Tag(1);

/// On one node, a run of this length takes as long to pass to another rank as a system call takes.
const LONG_RUN: usize = 8 << 10;

/// Passing a byte on through a collector takes about as long as reading this many from the system's cache.
const DETOUR: u128 = 5;

/// What one rank accesses.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Share {
    start: usize,
    end: usize,
    bytes: usize,
    runs: usize,
    /// What reading it alone costs, as so many bytes from the system's cache.
    effort: usize,
}

impl Share {
    fn reaches(&self, block: &Range<usize>) -> bool {
        self.start.max(block.start) < self.end.min(block.end)
    }
}

/// A collector's buffers.
#[derive(Debug, Default)]
pub(super) struct Depot {
    block: Vec<u8>,
    transit: Vec<u8>,
    list: Vec<Stripe>,
    coverage: Coverage,
}

/// This rank's dealings with one collector in one round.
struct Errand {
    collector: Rank,
    places: Vec<Stripe>,
    bytes: usize,
}

/// Who serves which block. It is the same on all ranks.
pub(super) struct Schedule {
    comm: Comm,
    shares: Vec<Share>,
    span: Range<usize>,
    block: usize,
    collectors: Vec<Rank>,
}

impl Schedule {
    /// The schedule for an access to `range` of this rank's stream, if collecting pays and has the memory for its
    /// messages. Collective.
    pub(super) fn new(
        meeting: &mut Meeting,
        sieve: &Sieve<'_>,
        range: &Range<usize>,
        writes: bool,
    ) -> Result<Option<Self>> {
        let (view, settings, nodes) = (&sieve.state.view, &sieve.state.settings, &sieve.file.nodes);
        let Range { start, end } = view.span(range);
        let runs = view.run_count(range);
        let effort = if settings.data_sieving { end - start } else { runs.saturating_mul(LONG_RUN) };
        let shares = meeting.gather(Share { start, end, bytes: range.len(), runs, effort })?;

        let active = || shares.iter().filter(|share| share.bytes > 0);
        let sum = |of: fn(&Share) -> usize| active().map(|share| of(share) as u128).sum::<u128>();
        let span = active().map(|share| share.start).min().unwrap_or(0)
            ..active().map(|share| share.end).max().unwrap_or(0);
        let (len, runs, block) = (span.len() as u128, sum(|share| share.runs), settings.block_size());
        // Between nodes a system call is a request to a server, and blocks that two nodes write go back and forth.
        let long = if nodes.len() > 1 { block.max(LONG_RUN) } else { LONG_RUN };
        // A collector reads its whole block, but writes only what it was given.
        let far = if writes { long.max(block / 8) } else { 2 * long };
        let interleave = sum(|share| share.end - share.start) > len;
        let bytes = sum(|share| share.bytes);
        let pays = interleave && bytes < runs * long as u128 && len <= runs * far as u128;
        // The ranks of a node share its cache, so a few of them may as well all read the same bytes.
        let is_cheap = !writes && nodes.len() == 1 && sum(|share| share.effort) <= len + DETOUR * bytes;
        if !pays || is_cheap {
            return Ok(None);
        }
        let (comm, collectors) = (meeting.comm.clone(), collectors(nodes, settings));
        let schedule = Self { comm, collectors, shares, span, block };
        // A rank that cannot send could not tell its partners so later. Then each does its own access instead.
        let (_, [is_ready]) = meeting.vote(Ok(()), [schedule.prepare(writes).is_ok().into()])?;
        Ok((is_ready.least == 1).then_some(schedule))
    }

    /// Gets the memory for all that this rank may send. The collector of a write only acknowledges.
    fn prepare(&self, writes: bool) -> Result<()> {
        let (own, blocks) = (self.comm.rank(), self.rounds().take(2).flat_map(|round| self.blocks(round)));
        for (collector, _) in blocks {
            if collector == own {
                let len = if writes { 0 } else { usize::MAX };
                self.clients(&self.span).try_for_each(|client| self.comm.prepare(client, len))?;
            } else if self.shares[own.index()].bytes > 0 {
                self.comm.prepare(collector, usize::MAX)?;
            }
        }
        Ok(())
    }

    fn rounds(&self) -> Range<usize> {
        let round = self.block * self.collectors.len();
        self.span.start / round..self.span.end.div_ceil(round)
    }

    /// The collectors that have something to do in a round, each with the part of its block that is accessed.
    fn blocks(&self, round: usize) -> impl Iterator<Item = (Rank, Range<usize>)> {
        let starts = (round * self.collectors.len()..).map(|index| index * self.block);
        let blocks = starts.map(|start| start.max(self.span.start)..self.span.end.min(start + self.block));
        self.collectors.iter().copied().zip(blocks).filter(|(_, block)| !block.is_empty())
    }

    fn own_block(&self, round: usize) -> Option<Range<usize>> {
        self.blocks(round).find(|&(collector, _)| collector == self.comm.rank()).map(|(_, block)| block)
    }

    /// The other ranks that reach into a block. Each collector starts with another.
    fn clients(&self, block: &Range<usize>) -> impl Iterator<Item = Rank> {
        let own = self.comm.rank().index();
        (own + 1..self.shares.len())
            .chain(0..own)
            .filter(|&rank| self.shares[rank].reaches(block))
            .map(Rank::at)
    }

    /// Takes a round's part off the front of `rest`, a range of the stream.
    fn errands(&self, round: usize, view: &View, rest: &mut Range<usize>) -> Vec<Errand> {
        let own = self.shares[self.comm.rank().index()];
        let errand = |(collector, block): (Rank, Range<usize>)| {
            let (part, mut places) = (rest.start..view.cut(rest.clone(), block.end), Vec::new());
            rest.start = part.end;
            view.stripes(part.clone(), &mut places);
            Errand { collector, places, bytes: part.len() }
        };
        self.blocks(round).filter(|(_, block)| own.reaches(block)).map(errand).collect()
    }

    fn receive_places(&self, client: Rank, list: &mut Vec<Stripe>) -> Result<()> {
        let message = self.comm.claim(client, PLACES)?;
        list.resize(message.status().len / size_of::<Stripe>(), Stripe::new_zeroed());
        message.receive(BufferMut::bytes(list.as_mut_bytes())).map(drop)
    }

    /// The outer error says that a rank has gone, and the inner one is this rank's outcome.
    pub(super) fn write(
        &self,
        sieve: &mut Sieve<'_>,
        depot: &mut Depot,
        range: Range<usize>,
        source: &mut Source<'_>,
    ) -> Result<Result<()>> {
        let (comm, mut rest, mut outcome) = (&self.comm, range.clone(), Ok(()));
        for round in self.rounds() {
            let start = rest.start - range.start;
            let mut errands = self.errands(round, &sieve.state.view, &mut rest);
            let data = outcome.clone().and_then(|()| source.get(start..rest.start - range.start));
            let mut data = data.unwrap_or_else(|error| {
                outcome = Err(error);
                errands.iter_mut().for_each(|errand| (errand.places, errand.bytes) = (Vec::new(), 0));
                &[]
            });
            let (mut sends, mut kept) = (Vec::new(), None);
            for Errand { collector, places, bytes } in &errands {
                let part = data.split_off(..*bytes).expect("the errands make up the data");
                if *collector == comm.rank() {
                    kept = Some((places, part));
                } else {
                    sends.push(comm.outgoing(*collector, PLACES, Buffer::bytes(places.as_bytes()))?);
                    sends.push(comm.outgoing(*collector, DATA, Buffer::bytes(part))?);
                }
            }

            let block = self.own_block(round);
            if let Some(block) = &block {
                let Depot { block: image, transit, list, coverage } = depot;
                let image = front(image, block.len());
                coverage.reset(block.len());
                let mut accept = |places: &[Stripe], data: &[u8]| {
                    stripes::scatter(places, data, image, block.start);
                    places.iter().for_each(|&stripe| coverage.add(stripe, block.start));
                };
                for client in self.clients(block) {
                    self.receive_places(client, list)?;
                    let data = front(transit, stripes::bytes(list));
                    comm.receive(client, DATA, BufferMut::bytes(data))?;
                    accept(list, data);
                }
                kept.into_iter().for_each(|(places, data)| accept(places, data));
            }
            // A send moves only while this rank waits, so the disk comes after all of them.
            sends.into_iter().try_for_each(|send| comm.engine().block_on(send).map(drop))?;
            if let Some(block) = block {
                outcome = outcome.and_then(|()| depot.flush(sieve, block.start));
            }
        }
        Ok(outcome)
    }

    /// Stops at the first byte that the file lacks, and fails like [`write`](Self::write).
    pub(super) fn read(
        &self,
        sieve: &Sieve<'_>,
        depot: &mut Depot,
        mut rest: Range<usize>,
        sink: &mut Sink<'_>,
    ) -> Result<Result<()>> {
        let (comm, mut outcome) = (&self.comm, Ok(()));
        for round in self.rounds() {
            let errands = self.errands(round, &sieve.state.view, &mut rest);
            let mut room = sink.room(errands.iter().map(|errand| errand.bytes).sum());
            let (mut transfers, mut kept, mut own_len) = (Vec::new(), None, 0);
            for Errand { collector, places, bytes } in &errands {
                let part = room.split_off_mut(..*bytes).expect("the errands make up the room");
                transfers.push(if *collector == comm.rank() {
                    kept = Some((places, part));
                    None
                } else {
                    let answer = comm.incoming(*collector, DATA, BufferMut::bytes(part))?;
                    Some((comm.outgoing(*collector, PLACES, Buffer::bytes(places.as_bytes()))?, answer))
                });
            }

            if let Some(block) = self.own_block(round) {
                let Depot { block: image, transit, list, .. } = depot;
                let image = front(image, block.len());
                let found = outcome.and_then(|()| sieve.file.disk.read(block.start, image));
                let image = &image[..*found.as_ref().unwrap_or(&0)];
                outcome = found.map(drop);
                for client in self.clients(&block) {
                    self.receive_places(client, list)?;
                    let data = front(transit, stripes::bytes(list));
                    let len = stripes::gather(list, data, image, block.start);
                    comm.send(client, DATA, SendMode::Standard, Buffer::bytes(&data[..len]))?;
                }
                own_len = kept.map_or(0, |(places, part)| stripes::gather(places, part, image, block.start));
            }

            let (mut filled, mut is_whole) = (0, true);
            for (errand, transfers) in errands.iter().zip(transfers) {
                let len = match transfers {
                    Some((question, answer)) => {
                        comm.engine().block_on(async { question.await.and(answer.await) })?.len
                    }
                    None => own_len,
                };
                filled += if is_whole { len } else { 0 };
                is_whole &= len == errand.bytes;
            }
            outcome = outcome.and_then(|()| sink.commit(filled));
            if !is_whole || outcome.is_err() {
                rest.end = rest.start;
            }
        }
        Ok(outcome)
    }
}

impl Depot {
    /// Writes what has come for the block at `origin`.
    fn flush(&mut self, sieve: &mut Sieve<'_>, origin: usize) -> Result<()> {
        let (list, mut packed) = (&mut self.list, None::<Range<usize>>);
        list.clear();
        for run in self.coverage.runs() {
            let packed = packed.get_or_insert(run.start..run.start);
            if packed.end < run.start {
                self.block.copy_within(run.clone(), packed.end);
            }
            packed.end += run.len();
            stripes::push(list, Stripe::run(origin + run.start, run.len()));
        }
        packed.map_or(Ok(()), |packed| sieve.write_stripes(list, &self.block[packed], None))
    }
}

/// As many ranks of each collecting node as its buffer has blocks. Neighbouring blocks go to different nodes.
fn collectors(nodes: &[Vec<Rank>], settings: &FileSettings) -> Vec<Rank> {
    let nodes = &nodes[..nodes.len().min(settings.cb_nodes)];
    let depth =
        nodes.iter().map(Vec::len).max().unwrap_or(0).min(settings.cb_buffer_size / settings.block_size());
    (0..depth).flat_map(|index| nodes.iter().filter_map(move |ranks| ranks.get(index).copied())).collect()
}
