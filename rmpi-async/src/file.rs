//! Files whose calls are awaited.

use std::io::SeekFrom;
use std::path::Path;

use rmpi_core::error::Site;
use rmpi_core::io::Manner::{self, Collective, Independent};
use rmpi_core::io::Position::{self, At, Own, Shared};
use rmpi_core::io::{self, Call, Ended};
use rmpi_core::message::Pending;
use rmpi_safe::file::internal::{Reading, Writing};
use rmpi_safe::file::{Sink, Source};
use rmpi_safe::prelude::*;
use rmpi_safe::window::Returned;

use crate::completion::Outstanding;
use crate::{AsyncComm, Completion};

/// [`rmpi_safe::file::delete`] as a future.
#[track_caller]
pub fn delete_file(path: impl AsRef<Path>) -> Completion<()> {
    match rmpi_safe::is_initialized() {
        true => Completion::running(Site::here(), io::start_delete(path.as_ref().to_owned())),
        false => Completion::ready(
            Site::here().raise(Err(rmpi_core::error!(Other, "MPI has not been initialized"))),
        ),
    }
}

/// A [`File`] for tasks, with the same calls and errors. To share it, put it in an `Arc`.
///
/// Each call starts at once, and a thread of the file's does all that waits for the disk. A rank's independent
/// accesses are carried out in the order of their calls, and so are its collectives. A read or write takes its buffer
/// and gives it back, also inside an error.
///
/// # Cancel safety
/// An operation whose future is dropped is still finished, and [`sync`](Self::sync) and [`close`](Self::close) wait
/// for it. If it was a write and has failed, they report that.
#[derive(Debug)]
pub struct AsyncFile<T = u8>(File<T>);

impl<T: Plain> AsyncFile<T> {
    /// [`File::open`] as a future.
    #[track_caller]
    pub fn open(comm: &AsyncComm, path: impl AsRef<Path>) -> Completion<Self> {
        Self::open_with(comm, path, &OpenOptions::new().read(true))
    }

    /// [`File::create`] as a future.
    #[track_caller]
    pub fn create(comm: &AsyncComm, path: impl AsRef<Path>) -> Completion<Self> {
        Self::open_with(comm, path, &OpenOptions::creating())
    }

    /// [`OpenOptions::open`] as a future.
    #[track_caller]
    pub fn open_with(comm: &AsyncComm, path: impl AsRef<Path>, options: &OpenOptions) -> Completion<Self> {
        let opening = options.opening::<T>(comm.blocking(), path.as_ref()).start();
        Outstanding::new(Site::here(), opening, |core| core.map(|core| Self(File::from_core(core))))
            .completion()
    }

    /// The same file with the calls that block, and with those that only look: `position`, `view`, `info` and more.
    pub fn blocking(&self) -> &File<T> {
        &self.0
    }

    /// [`File::with_view`] as a future. It takes the file, so that no access can overtake it.
    #[track_caller]
    pub fn with_view<U: Plain>(self, view: FileView<U>) -> Completion<AsyncFile<U>> {
        let core = self.0.as_core().clone();
        self.collectively(move |call| view.apply(call).map(|()| AsyncFile(File::from_core(core))))
    }

    /// [`File::close`] as a future.
    #[track_caller]
    pub fn close(self) -> Completion<()> {
        self.collectively(Call::close)
    }

    /// [`File::sync`] as a future.
    #[track_caller]
    pub fn sync(&self) -> Completion<()> {
        self.collectively(Call::sync)
    }

    /// [`File::size`] as a future.
    #[track_caller]
    pub fn size(&self) -> Completion<u64> {
        Completion::running(self.site(), self.0.as_core().start(io::File::size))
    }

    /// [`File::set_size`] as a future.
    #[track_caller]
    pub fn set_size(&self, bytes: u64) -> Completion<()> {
        self.collectively(move |call| call.set_size(bytes))
    }

    /// [`File::preallocate`] as a future.
    #[track_caller]
    pub fn preallocate(&self, bytes: u64) -> Completion<()> {
        self.collectively(move |call| call.preallocate(bytes))
    }

    /// [`File::set_atomic`] as a future. It takes the file, so that no access can overtake it.
    #[track_caller]
    pub fn with_atomic(self, is_atomic: bool) -> Completion<Self> {
        let file = Self(File::from_core(self.0.as_core().clone()));
        self.collectively(move |call| call.set_atomic(is_atomic).map(|()| file))
    }

    /// [`File::set_info`] as a future. It takes the file, so that no access can overtake it.
    #[track_caller]
    pub fn with_info(self, info: &Info) -> Completion<Self> {
        let (file, info) = (Self(File::from_core(self.0.as_core().clone())), info.clone());
        self.collectively(move |call| call.set_info(&info).map(|()| file))
    }

    /// [`File::seek`] as a future. A seek from the end moves the pointer only when it has found the size; any other
    /// moves it at the call.
    #[track_caller]
    pub fn seek(&self, to: SeekFrom) -> Completion<u64> {
        match to {
            SeekFrom::End(_) => {
                Completion::running(self.site(), self.0.as_core().start(move |file| file.seek(to)))
            }
            _ => Completion::ready(self.0.seek(to)),
        }
    }

    /// [`File::shared_position`] as a future.
    #[track_caller]
    pub fn shared_position(&self) -> Completion<u64> {
        Completion::running(self.site(), self.0.as_core().start(io::File::shared_position))
    }

    /// [`File::seek_shared`] as a future.
    #[track_caller]
    pub fn seek_shared(&self, to: SeekFrom) -> Completion<u64> {
        self.collectively(move |call| call.seek_shared(to))
    }

    #[track_caller]
    fn collectively<V: Send + 'static>(
        &self,
        call: impl FnOnce(Call) -> Result<V> + Send + 'static,
    ) -> Completion<V> {
        Completion::running(self.site(), self.0.as_core().call().start(call))
    }

    #[track_caller]
    fn site(&self) -> Site {
        Site::of(self.0.as_core())
    }
}

/// This rank's own pointer moves at the call, and the shared pointer when the access has its turn.
impl<T: Plain> AsyncFile<T> {
    /// [`File::read_at`] as a future.
    #[track_caller]
    pub fn read_at<B: Sink<T> + Send + 'static>(
        &self,
        offset: u64,
        sink: B,
    ) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(At(offset), Independent, sink)
    }

    /// [`File::write_at`] as a future.
    #[track_caller]
    pub fn write_at<B: Source<T> + Send + 'static>(
        &self,
        offset: u64,
        source: B,
    ) -> Completion<B, Returned<B>> {
        self.write_later(At(offset), Independent, source)
    }

    /// [`File::read_at_all`] as a future.
    #[track_caller]
    pub fn read_at_all<B: Sink<T> + Send + 'static>(
        &self,
        offset: u64,
        sink: B,
    ) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(At(offset), Collective, sink)
    }

    /// [`File::write_at_all`] as a future.
    #[track_caller]
    pub fn write_at_all<B: Source<T> + Send + 'static>(
        &self,
        offset: u64,
        source: B,
    ) -> Completion<B, Returned<B>> {
        self.write_later(At(offset), Collective, source)
    }

    /// [`File::read`] as a future.
    #[track_caller]
    pub fn read<B: Sink<T> + Send + 'static>(&self, sink: B) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(Own, Independent, sink)
    }

    /// [`File::write`] as a future.
    #[track_caller]
    pub fn write<B: Source<T> + Send + 'static>(&self, source: B) -> Completion<B, Returned<B>> {
        self.write_later(Own, Independent, source)
    }

    /// [`File::read_all`] as a future.
    #[track_caller]
    pub fn read_all<B: Sink<T> + Send + 'static>(&self, sink: B) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(Own, Collective, sink)
    }

    /// [`File::write_all`] as a future.
    #[track_caller]
    pub fn write_all<B: Source<T> + Send + 'static>(&self, source: B) -> Completion<B, Returned<B>> {
        self.write_later(Own, Collective, source)
    }

    /// [`File::read_shared`] as a future.
    #[track_caller]
    pub fn read_shared<B: Sink<T> + Send + 'static>(&self, sink: B) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(Shared, Independent, sink)
    }

    /// [`File::write_shared`] as a future.
    #[track_caller]
    pub fn write_shared<B: Source<T> + Send + 'static>(&self, source: B) -> Completion<B, Returned<B>> {
        self.write_later(Shared, Independent, source)
    }

    /// [`File::read_ordered`] as a future.
    #[track_caller]
    pub fn read_ordered<B: Sink<T> + Send + 'static>(
        &self,
        sink: B,
    ) -> Completion<B::Filled<B>, Returned<B>> {
        self.read_later(Shared, Collective, sink)
    }

    /// [`File::write_ordered`] as a future.
    #[track_caller]
    pub fn write_ordered<B: Source<T> + Send + 'static>(&self, source: B) -> Completion<B, Returned<B>> {
        self.write_later(Shared, Collective, source)
    }

    #[track_caller]
    fn read_later<B>(
        &self,
        position: Position,
        manner: Manner,
        mut sink: B,
    ) -> Completion<B::Filled<B>, Returned<B>>
    where
        B: Sink<T> + Send + 'static,
    {
        let pending = Reading::new(self.0.as_core(), position, manner, &mut sink).start(sink);
        self.returning(pending, B::filled)
    }

    #[track_caller]
    fn write_later<B>(&self, position: Position, manner: Manner, source: B) -> Completion<B, Returned<B>>
    where
        B: Source<T> + Send + 'static,
    {
        let pending = Writing::new(self.0.as_core(), position, manner, &source).start(source);
        self.returning(pending, |source, ()| source)
    }

    #[track_caller]
    fn returning<B: Send + 'static, V: Send + 'static, R: 'static>(
        &self,
        pending: Pending<Ended<B, V>>,
        combine: fn(B, V) -> R,
    ) -> Completion<R, Returned<B>> {
        let site = self.site();
        let conclude = move |ended: Result<Ended<B, V>>| {
            let (buffer, outcome) = ended.expect("an access hands its buffer back").take();
            match site.raise(outcome) {
                Ok(value) => Ok(combine(buffer, value)),
                Err(error) => Err(Returned { error, buffer }),
            }
        };
        Outstanding::new(site, pending, conclude).completion()
    }
}

impl<T> From<File<T>> for AsyncFile<T> {
    fn from(file: File<T>) -> Self {
        Self(file)
    }
}
