//! What all communicators can do, under rsmpi's names.

use std::ffi::c_int;

use rmpi_core::comm::Comm;
use rmpi_core::datatype::Representation;
use rmpi_core::{error, ids, runtime};

use super::cartesian::grid;
use super::{
    AnyProcess, AsHandle, CartesianCommunicator, CommunicatorHandle, CommunicatorRelation, Group, Process,
    Rank, SimpleCommunicator, UserGroup,
};
use crate::datatype::{self, Buffer, BufferMut, Datatype};
use crate::error::{On, OrPanic, Result};
use crate::{Count, Tag};

/// Says which part of a split a rank joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub(super) Option<u32>);

impl Color {
    /// The color of ranks that join none.
    #[doc(alias = "MPI_UNDEFINED")]
    pub fn undefined() -> Self {
        Self(None)
    }

    /// The color with this number.
    ///
    /// # Panics
    /// If it is negative.
    #[inline]
    #[track_caller]
    pub fn with_value(value: c_int) -> Self {
        assert!(value >= 0, "a color must not be negative, but is {value}");
        Self(Some(value as u32))
    }
}

/// Orders the ranks within one part of a split.
pub type Key = c_int;

/// Something that belongs to a communicator.
pub trait AsCommunicator {
    /// The kind of communicator.
    type Out: Communicator;
    /// The communicator.
    fn as_communicator(&self) -> &Self::Out;
}

/// A group of processes and a private space for their messages.
///
/// These calls panic on an error. A collective constructor whose arguments are invalid on one rank, or differ
/// where they must agree, panics on all ranks.
pub trait Communicator: AsHandle {
    /// The same communicator in `rmpi-core`'s terms.
    #[inline]
    fn as_core(&self) -> &Comm {
        self.as_handle().as_core()
    }

    /// How many ranks a message can be addressed to: the remote group's in an intercommunicator.
    #[inline]
    fn target_size(&self) -> Rank {
        self.as_core().targets().size() as Rank
    }

    /// The number of processes.
    #[inline]
    #[doc(alias = "MPI_Comm_size")]
    fn size(&self) -> Rank {
        self.as_core().size() as Rank
    }

    /// This process's rank.
    #[inline]
    #[doc(alias = "MPI_Comm_rank")]
    fn rank(&self) -> Rank {
        self.as_core().rank().0
    }

    /// The process with rank `r`, as a partner or a root.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    #[track_caller]
    fn process_at_rank(&self, r: Rank) -> Process<'_> {
        let size = self.target_size();
        assert!((0..size).contains(&r), "rank {r} is outside the communicator's {size} ranks");
        Process::new(self.as_handle(), r)
    }

    /// The source that stands for every process.
    #[inline]
    fn any_process(&self) -> AnyProcess<'_> {
        AnyProcess::new(self.as_handle())
    }

    /// This process, as a partner or a root.
    #[inline]
    fn this_process(&self) -> Process<'_> {
        Process::new(self.as_handle(), self.rank())
    }

    /// The intercommunicator to the group that spawned this job, until it is disconnected. Dropping it frees nothing.
    #[doc(alias = "MPI_Comm_get_parent")]
    fn parent(&self) -> Option<super::InterCommunicator> {
        rmpi_core::dynamic::parent()
            .map(|parent| super::InterCommunicator(super::CommunicatorHandle::borrowed(parent)))
    }

    /// Ends every rank of the job at once. The job's exit status is `errorcode`.
    #[doc(alias = "MPI_Abort")]
    fn abort(&self, errorcode: c_int) -> ! {
        runtime::abort(errorcode)
    }

    /// The group that this process belongs to.
    #[doc(alias = "MPI_Comm_group")]
    fn group(&self) -> UserGroup {
        self.as_core().group().clone().into()
    }

    /// Whether this communicator joins two groups.
    #[doc(alias = "MPI_Comm_test_inter")]
    fn test_inter(&self) -> bool {
        self.as_core().is_inter()
    }

    /// How alike two communicators are.
    #[doc(alias = "MPI_Comm_compare")]
    fn compare(&self, other: &dyn Communicator) -> CommunicatorRelation {
        self.as_core().compare(other.as_core())
    }

    /// Names the communicator, in this process only.
    #[doc(alias = "MPI_Comm_set_name")]
    fn set_name(&self, name: &str) {
        self.as_core().set_name(name);
    }

    /// The communicator's name. Only the predefined ones start with one.
    #[doc(alias = "MPI_Comm_get_name")]
    fn get_name(&self) -> String {
        self.as_core().name()
    }

    /// A communicator of the same ranks, whose traffic is apart from this one's. Collective.
    ///
    /// It gets the topology, the attributes whose keys copy them, and every requested hint but the
    /// `mpi_assert_` ones.
    #[track_caller]
    #[doc(alias = "MPI_Comm_dup")]
    fn duplicate(&self) -> SimpleCommunicator {
        SimpleCommunicator::owning(self.as_core().duplicate().wait().on(self.as_core()).or_panic())
    }

    /// [`split_by_color_with_key`](Self::split_by_color_with_key), keeping the ranks' order.
    #[track_caller]
    fn split_by_color(&self, color: Color) -> Option<SimpleCommunicator> {
        self.split_by_color_with_key(color, 0)
    }

    /// A communicator of the ranks that pass the same color, ordered by key and then by rank. Collective.
    ///
    /// Gives `None` for [`Color::undefined`] and, on an intercommunicator, for a color that the other group
    /// lacks.
    #[track_caller]
    #[doc(alias = "MPI_Comm_split")]
    fn split_by_color_with_key(&self, color: Color, key: Key) -> Option<SimpleCommunicator> {
        self.as_core()
            .split(color.0, key)
            .wait()
            .on(self.as_core())
            .or_panic()
            .map(SimpleCommunicator::owning)
    }

    /// A communicator of the ranks that can share memory with this one, ordered by key. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Comm_split_type")]
    fn split_shared(&self, key: c_int) -> SimpleCommunicator {
        let part = self.as_core().split_by_type(Some(super::SplitType::Shared), key, &Default::default());
        SimpleCommunicator::owning(
            part.wait().on(self.as_core()).or_panic().expect("a rank shares memory with itself"),
        )
    }

    /// A communicator of the members of `group`, or `None` for other ranks. Collective over all ranks.
    ///
    /// Ranks may pass different groups, as long as all members of a group pass that group. On an
    /// intercommunicator each side passes one part of its own group.
    #[track_caller]
    #[doc(alias = "MPI_Comm_create")]
    fn split_by_subgroup_collective(&self, group: &dyn Group) -> Option<SimpleCommunicator> {
        self.as_core()
            .create(group.as_core())
            .wait()
            .on(self.as_core())
            .or_panic()
            .map(SimpleCommunicator::owning)
    }

    /// [`split_by_subgroup_with_tag`](Self::split_by_subgroup_with_tag) with the tag 0.
    #[track_caller]
    fn split_by_subgroup(&self, group: &dyn Group) -> Option<SimpleCommunicator> {
        self.split_by_subgroup_with_tag(group, 0)
    }

    /// A communicator of the members of `group`, or `None` for other ranks. Collective over `group` only.
    ///
    /// `tag` tells apart calls that threads make at the same time. It does not meet the tags of messages.
    #[track_caller]
    #[doc(alias = "MPI_Comm_create_group")]
    fn split_by_subgroup_with_tag(&self, group: &dyn Group, tag: Tag) -> Option<SimpleCommunicator> {
        let part = self.as_core().create_group(group.as_core(), ids::Tag(tag));
        part.wait().on(self.as_core()).or_panic().map(SimpleCommunicator::owning)
    }

    /// A communicator whose ranks form a grid, or `None` for ranks that are left over. Collective.
    ///
    /// Every rank keeps its number, whatever `reorder` says.
    #[track_caller]
    #[doc(alias = "MPI_Cart_create")]
    fn create_cartesian_communicator(
        &self,
        dims: &[Count],
        periods: &[bool],
        reorder: bool,
    ) -> Option<CartesianCommunicator> {
        let _ = reorder;
        let comm =
            self.as_core().create_cartesian(grid(dims, periods)).wait().on(self.as_core()).or_panic()?;
        Some(CartesianCommunicator(CommunicatorHandle::owning(comm)))
    }

    /// The rank that this process would have in such a grid, if any.
    #[track_caller]
    #[doc(alias = "MPI_Cart_map")]
    fn cartesian_map(&self, dims: &[Count], periods: &[bool]) -> Option<Rank> {
        let size = grid(dims, periods).on(self.as_core()).or_panic().size();
        self.as_core().place_in_topology(size).on(self.as_core()).or_panic().map(|rank| rank.0)
    }

    /// The number of bytes that packing `incount` elements takes.
    #[track_caller]
    #[doc(alias = "MPI_Pack_size")]
    fn pack_size<Dt>(&self, incount: Count, datatype: &Dt) -> Count
    where
        Dt: Datatype,
        Self: Sized,
    {
        let count = unsigned("count", incount).on(self.as_core()).or_panic();
        signed(datatype::layout_of(datatype).packed_len(count).on(self.as_core()).or_panic())
            .on(self.as_core())
            .or_panic()
    }

    /// The data of `inbuf`, without gaps.
    #[track_caller]
    fn pack<Buf>(&self, inbuf: &Buf) -> Vec<u8>
    where
        Buf: ?Sized + Buffer,
        Self: Sized,
    {
        datatype::pack(inbuf, Representation::Native)
    }

    /// Packs `inbuf` into `outbuf` at `position`, and returns the position after it.
    #[track_caller]
    #[doc(alias = "MPI_Pack")]
    fn pack_into<Buf>(&self, inbuf: &Buf, outbuf: &mut [u8], position: Count) -> Count
    where
        Buf: ?Sized + Buffer,
        Self: Sized,
    {
        let position = unsigned("position", position).on(self.as_core()).or_panic();
        datatype::pack_into(inbuf, outbuf, position, Representation::Native)
            .and_then(signed)
            .on(self.as_core())
            .or_panic()
    }

    /// Fills `outbuf` from `inbuf` at `position`, and returns the position after what it took.
    ///
    /// # Safety
    /// Nothing is required: the call is `unsafe` only because rsmpi's is.
    /// [`unpack_from`](datatype::unpack_from) is the same without the keyword.
    #[track_caller]
    #[doc(alias = "MPI_Unpack")]
    #[expect(unsafe_code, reason = "rsmpi's signature")]
    unsafe fn unpack_into<Buf>(&self, inbuf: &[u8], outbuf: &mut Buf, position: Count) -> Count
    where
        Buf: ?Sized + BufferMut,
        Self: Sized,
    {
        let position = unsigned("position", position).on(self.as_core()).or_panic();
        datatype::unpack_from(inbuf, position, outbuf, Representation::Native)
            .and_then(signed)
            .on(self.as_core())
            .or_panic()
    }
}

/// One of rsmpi's counts as the core takes it.
pub(super) fn unsigned(what: &'static str, value: Count) -> Result<usize> {
    usize::try_from(value).map_err(|_| error!(Count, "a {what} must not be negative, but is {value}"))
}

fn signed(bytes: usize) -> Result<Count> {
    Count::try_from(bytes).map_err(|_| error!(Count, "{bytes} bytes are more than a `Count` can hold"))
}
