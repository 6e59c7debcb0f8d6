//! Reads and writes: what is checked, and which pointer moves, at the call.

use std::sync::Arc;

use super::file::{File, Shared, State};
use super::lane::Mark;
use super::meeting::{Meeting, Purpose};
use super::representation::Codec;
use super::run::{Data, Mover, Run};
use super::stream::{Sink, Source};
use crate::datatype::{Buffer, BufferMut, Signature};
use crate::ensure;
use crate::error::Result;
use crate::message::Pending;
use crate::mutex::lock;

/// Where an access starts, in elements of the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At an offset. No pointer moves.
    At(u64),
    /// At this rank's own pointer, which moves past the whole buffer at the call.
    Own,
    /// At the shared pointer, which moves likewise. The ranks of a collective come in their order.
    Shared,
}

/// Who takes part in an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// This rank alone.
    Independent,
    /// All ranks of the file, and it fails on all or on none.
    Collective,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Writes the buffer.
    Write,
    /// Fills the buffer, and fails with `Io` if the file ends before that.
    Read,
    /// Fills the buffer up to the end of the file.
    ReadUpTo,
}

/// A read or write that has been called, and has its place among the file's collectives if it is one.
///
/// # Errors
/// - `ReadOnly` or `Access` if the file was not opened for it;
/// - `Type` if the buffer does not consist of the view's elements;
/// - `Arg` for an offset beyond any file, or for the shared pointer if the ranks' views differ;
/// - `UnsupportedOperation` in a sequential file, except at the shared pointer;
/// - `Conversion`, `NoSpace`, `Quota` or `Io` on the way. Some of the data may have been moved then.
#[must_use = "nothing has been read or written yet"]
pub struct Access {
    file: File,
    state: Arc<State>,
    intent: Intent,
    /// It is `Shared` until that pointer has been moved, and never `Own`.
    position: Position,
    amount: Result<Amount>,
    meeting: Option<Meeting>,
    /// The accesses that must have moved the shared pointer before this one does.
    earlier: Option<Mark>,
}

/// The buffer and the outcome of an access that was started. If a write's failure is not [taken](Self::take), the
/// file's next sync or close reports it.
#[derive(Debug)]
pub struct Ended<B, T> {
    buffer: B,
    outcome: Result<T>,
    /// The file that has noted the failure.
    noted: Option<File>,
}

impl<B, T> Ended<B, T> {
    /// Both, for the program.
    pub fn take(self) -> (B, Result<T>) {
        if let (Some(file), Err(error)) = (&self.noted, &self.outcome) {
            let mut unheard = lock(&file.0.unheard);
            if let Some(index) = unheard.iter().position(|noted| noted == error) {
                unheard.swap_remove(index);
            }
        }
        (self.buffer, self.outcome)
    }
}

/// How much an access moves.
struct Amount {
    /// The buffer's packed bytes.
    packed: usize,
    /// The bytes of the view's stream.
    stored: usize,
    elements: u64,
    codec: Option<Codec>,
}

impl File {
    /// Begins an access with a buffer like `buffer`. Any error, also the caller's in place of that, is reported when
    /// it is carried out, so that the other ranks of a collective learn of it.
    #[track_caller]
    pub fn access(
        &self,
        intent: Intent,
        position: Position,
        manner: Manner,
        buffer: Result<Buffer<'_>>,
    ) -> Access {
        let file = &*self.0;
        let state = file.state();
        let purpose = match (intent, position) {
            (Intent::Write, Position::Shared) => Purpose::WriteOrdered,
            (Intent::Write, _) => Purpose::Write,
            (_, Position::Shared) => Purpose::ReadOrdered,
            _ => Purpose::Read,
        };
        let mut amount = buffer.and_then(|buffer| measure(file, &state, intent, position, buffer));
        let earlier = (position == Position::Shared).then(|| file.own_lane.mark());
        let position = match (position, &amount) {
            (Position::Own, Ok(Amount { stored, elements, .. })) => {
                let mut cursor = lock(&file.cursor);
                let offset = cursor.position;
                match state.view.range(offset, *stored) {
                    Ok(_) => cursor.position += elements,
                    Err(error) => amount = Err(error),
                }
                Position::At(offset)
            }
            (Position::Own, Err(_)) => Position::At(0),
            (other, _) => other,
        };
        let meeting = match manner {
            Manner::Independent => None,
            Manner::Collective => Some(Meeting::new(&file.comm, purpose)),
        };
        Access { file: self.clone(), state, intent, position, amount, meeting, earlier }
    }
}

fn measure(
    file: &Shared,
    state: &State,
    intent: Intent,
    position: Position,
    buffer: Buffer<'_>,
) -> Result<Amount> {
    let (view, packed, layout) = (&state.view, buffer.len(), buffer.layout());
    file.comm.engine().check_open()?;
    match intent {
        Intent::Write => file.mode.check_writable()?,
        _ => ensure!(file.mode.read, Access, "the file was opened only for writing"),
    }
    match position {
        Position::Shared => view.check_common()?,
        _ => file.mode.check_random("an access that is not at the shared pointer")?,
    }
    let (element, count) = (&*view.plan.element, buffer.count());
    let fits = packed.is_multiple_of(element.size()) && element.accepts(buffer.signature(), packed);
    ensure!(fits, Type, "{count} elements of {layout} do not consist of the view's element, {element}");

    let is_untyped = element.size() == 1 && element.signature(1) == Signature::BYTES;
    let codec = view.plan.representation.codec(if is_untyped { layout } else { element })?;
    let stored = codec.as_ref().map_or(packed, |codec| (packed / codec.native).saturating_mul(codec.stored));
    ensure!(
        stored.is_multiple_of(view.unit),
        Type,
        "{count} elements of {layout} end inside an element of the view"
    );
    view.range(0, stored)?;
    Ok(Amount { packed, stored, elements: (stored / view.unit) as u64, codec })
}

impl Access {
    /// Moves the shared pointer now, if the access starts there. That waits for no disk, but in a collective for all
    /// ranks. Otherwise the pointer moves when the access is carried out.
    pub fn take_shared_pointer(mut self) -> Self {
        let Shared { shared_pointer, disk, .. } = &*self.file.0;
        if self.position != Position::Shared || disk.is_stream {
            return self;
        }
        let elements = self.amount.as_ref().map(|amount| amount.elements).map_err(Clone::clone);
        let offset = match &mut self.meeting {
            Some(meeting) => shared_pointer.advance_in_order(meeting, elements),
            None => elements.and_then(|elements| shared_pointer.advance(elements)),
        };
        match offset {
            Ok(offset) => (self.position, self.earlier) = (Position::At(offset), None),
            // All ranks of a collective have failed, and the call is over.
            Err(error) => (self.amount, self.meeting) = (Err(error), None),
        }
        self
    }

    /// Has a thread of the file's carry it out, by calling `finish`.
    pub fn start<B: Send + 'static, T: Send + 'static>(
        self,
        buffer: B,
        finish: impl FnOnce(Self, &mut B) -> Result<T> + Send + 'static,
    ) -> Pending<Ended<B, T>> {
        let file = self.file.clone();
        let written = (self.intent == Intent::Write).then(|| file.clone());
        let lane = if self.meeting.is_some() { &file.0.collective_lane } else { &file.0.own_lane };
        let conclude = |buffer, outcome: Result<T>| {
            let noted = written.zip(outcome.as_ref().err()).map(|(file, error)| {
                lock(&file.0.unheard).push(error.clone());
                file
            });
            Ok(Ended { buffer, outcome, noted })
        };
        lane.start_with(buffer, move |buffer| finish(self, buffer), conclude)
    }

    /// Carries out a write.
    ///
    /// # Panics
    /// If this is a read.
    pub fn write(self, buffer: Result<Buffer<'_>>) -> Result<()> {
        assert_eq!(self.intent, Intent::Write);
        let buffer = buffer.unwrap_or(Buffer::empty());
        self.finish(buffer.len(), |run, codec| run.perform(Data::Out(Source::new(buffer, codec)))).map(drop)
    }

    /// Carries out a read, and returns how many whole elements of the view it has got.
    ///
    /// # Panics
    /// If this is a write.
    pub fn read(self, buffer: Result<BufferMut<'_>>) -> Result<usize> {
        assert_ne!(self.intent, Intent::Write);
        let buffer = buffer.unwrap_or(BufferMut::empty());
        self.finish(buffer.len(), |run, codec| run.perform(Data::In(Sink::new(buffer, codec))))
    }

    fn finish(
        self,
        len: usize,
        perform: impl FnOnce(Run<'_>, Option<&Codec>) -> Result<usize>,
    ) -> Result<usize> {
        let Self { file, state, intent, position, amount, meeting, earlier } = self;
        earlier.inspect(Mark::wait);
        let size =
            amount.as_ref().map_err(Clone::clone).and_then(|&Amount { packed, stored, elements, .. }| {
                ensure!(
                    packed == len,
                    Buffer,
                    "the buffer had {packed} bytes at the call, and now has {len}"
                );
                Ok((stored, elements))
            });
        let mover = Mover { file: &file.0, state: &state, is_exact: intent == Intent::Read };
        let codec = amount.as_ref().ok().and_then(|amount| amount.codec.as_ref());
        file.report(perform(Run { mover, position, size, meeting }, codec))
    }
}
