//! The hints of files, and the settings that follow from them.

use typed_builder::TypedBuilder;

use super::{ASSERTED_KINDS, Info};
use crate::error::Result;

/// How a file will be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessStyle {
    /// Each part is read once.
    ReadOnce,
    /// Each part is written once.
    WriteOnce,
    /// Most accesses read.
    ReadMostly,
    /// Most accesses write.
    WriteMostly,
    /// Accesses go from front to back.
    Sequential,
    /// Accesses go from back to front.
    ReverseSequential,
    /// Accesses have no order.
    Random,
}

impl AccessStyle {
    const ALL: [Self; 7] = [
        Self::ReadOnce,
        Self::WriteOnce,
        Self::ReadMostly,
        Self::WriteMostly,
        Self::Sequential,
        Self::ReverseSequential,
        Self::Random,
    ];

    fn name(&self) -> &'static str {
        match self {
            Self::ReadOnce => "read_once",
            Self::WriteOnce => "write_once",
            Self::ReadMostly => "read_mostly",
            Self::WriteMostly => "write_mostly",
            Self::Sequential => "sequential",
            Self::ReverseSequential => "reverse_sequential",
            Self::Random => "random",
        }
    }
}

/// The hints that MPI reserves for a file, and one of rmpi's. Convert them into an [`Info`], which gets those that
/// were set, each under the name of its setter. All ranks must give them alike, except for the first three.
///
/// ```
/// # use rmpi_core::info::{AccessStyle, FileHints, Info};
///
/// let hints = FileHints::builder().access_style([AccessStyle::WriteOnce]).striping_factor(8).build();
/// assert_eq!(Info::from(hints), Info::from([("access_style", "write_once"), ("striping_factor", "8")]));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, TypedBuilder)]
#[builder(field_defaults(default, setter(strip_option)))]
pub struct FileHints {
    /// How this rank will use the file.
    #[builder(setter(into))]
    access_style: Option<Vec<AccessStyle>>,
    /// `mpi_assert_memory_alloc_kinds`: the only kinds of memory that buffers lie in, between commas.
    #[builder(setter(into))]
    memory_alloc_kinds: Option<String>,
    /// Whether this rank may access elements that lie close together with one system call, holes included.
    data_sieving: Option<bool>,
    /// Whether some ranks may collect the others' data in a collective access.
    collective_buffering: Option<bool>,
    /// The bytes that such a rank accesses at a time.
    cb_block_size: Option<usize>,
    /// The bytes of all blocks that the ranks of one machine collect at a time.
    cb_buffer_size: Option<usize>,
    /// The number of machines that collect.
    cb_nodes: Option<usize>,
    /// The extents of the array that the file holds, the most significant first.
    #[builder(setter(into))]
    chunked: Option<Vec<usize>>,
    /// The size of that array's entries, in bytes.
    #[builder(setter(into))]
    chunked_item: Option<Vec<usize>>,
    /// The extents of the parts in which that array is accessed.
    #[builder(setter(into))]
    chunked_size: Option<Vec<usize>>,
    /// The permission bits of a file that is created, such as `0o640`. The text is octal.
    file_perm: Option<u32>,
    /// The devices that should store a file that is created.
    #[builder(setter(!strip_option, transform = |nodes: impl IntoIterator<Item: Into<String>>|
        Some(nodes.into_iter().map(Into::into).collect())))]
    io_node_list: Option<Vec<String>>,
    /// The number of ranks that will usually access the file.
    nb_proc: Option<usize>,
    /// The number of storage devices in the system.
    num_io_nodes: Option<usize>,
    /// The number of devices over which a file that is created is spread.
    striping_factor: Option<usize>,
    /// The bytes that go to one device before the next has its turn.
    striping_unit: Option<usize>,
}

impl From<FileHints> for Info {
    fn from(hints: FileHints) -> Self {
        let number = |number: Option<usize>| number.as_ref().map(usize::to_string);
        let numbers =
            |list: Option<Vec<usize>>| Some(list?.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
        let styles =
            |list: Vec<AccessStyle>| list.iter().map(AccessStyle::name).collect::<Vec<_>>().join(",");
        let pairs = [
            ("access_style", hints.access_style.map(styles)),
            (ASSERTED_KINDS, hints.memory_alloc_kinds),
            ("data_sieving", hints.data_sieving.as_ref().map(bool::to_string)),
            ("collective_buffering", hints.collective_buffering.as_ref().map(bool::to_string)),
            ("cb_block_size", number(hints.cb_block_size)),
            ("cb_buffer_size", number(hints.cb_buffer_size)),
            ("cb_nodes", number(hints.cb_nodes)),
            ("chunked", numbers(hints.chunked)),
            ("chunked_item", numbers(hints.chunked_item)),
            ("chunked_size", numbers(hints.chunked_size)),
            ("file_perm", hints.file_perm.map(|bits| format!("{bits:04o}"))),
            ("io_node_list", hints.io_node_list.map(|nodes| nodes.join(","))),
            ("nb_proc", number(hints.nb_proc)),
            ("num_io_nodes", number(hints.num_io_nodes)),
            ("striping_factor", number(hints.striping_factor)),
            ("striping_unit", number(hints.striping_unit)),
        ];
        Self::of_present(pairs)
    }
}

/// What a file's hints have decided.
#[derive(Clone, Debug)]
pub(crate) struct FileSettings {
    pub(crate) access_style: Vec<AccessStyle>,
    pub(crate) data_sieving: bool,
    pub(crate) collective_buffering: bool,
    cb_block_size: usize,
    pub(crate) cb_buffer_size: usize,
    pub(crate) cb_nodes: usize,
    pub(crate) file_perm: u32,
}

impl Default for FileSettings {
    fn default() -> Self {
        Self {
            access_style: Vec::new(),
            data_sieving: true,
            collective_buffering: true,
            cb_block_size: 512 << 10,
            cb_buffer_size: 4 << 20,
            cb_nodes: 32,
            file_perm: 0o666,
        }
    }
}

impl FileSettings {
    /// The keys that all ranks must give alike.
    pub(crate) const COMMON: [&str; 13] = [
        "collective_buffering",
        "cb_block_size",
        "cb_buffer_size",
        "cb_nodes",
        "chunked",
        "chunked_item",
        "chunked_size",
        "file_perm",
        "io_node_list",
        "nb_proc",
        "num_io_nodes",
        "striping_factor",
        "striping_unit",
    ];

    /// The same, changed by the hints in `info`.
    pub(crate) fn with(&self, info: &Info) -> Result<Self> {
        let amount = |key| {
            let read = |value: &str| value.parse().ok().filter(|amount| (1..=1 << 30).contains(amount));
            info.interpret(key, "a number from 1 to 1073741824", read)
        };
        let styles = info.interpret("access_style", "a list of MPI's access styles", |_| {
            let style = |name| AccessStyle::ALL.into_iter().find(|style| style.name() == name);
            info.list("access_style")?.map(style).collect()
        })?;
        let permissions = info.interpret("file_perm", "an octal number up to 7777", |value| {
            u32::from_str_radix(value, 8).ok().filter(|&bits| bits <= 0o7777)
        })?;
        Ok(Self {
            access_style: styles.unwrap_or_else(|| self.access_style.clone()),
            data_sieving: info.boolean("data_sieving")?.unwrap_or(self.data_sieving),
            collective_buffering: info.boolean("collective_buffering")?.unwrap_or(self.collective_buffering),
            cb_block_size: amount("cb_block_size")?.unwrap_or(self.cb_block_size),
            cb_buffer_size: amount("cb_buffer_size")?.unwrap_or(self.cb_buffer_size),
            cb_nodes: amount("cb_nodes")?.unwrap_or(self.cb_nodes),
            file_perm: permissions.unwrap_or(self.file_perm),
        })
    }

    /// The bytes that a collector serves at a time.
    pub(crate) fn block_size(&self) -> usize {
        self.cb_block_size.min(self.cb_buffer_size)
    }

    /// The hints that can be changed at any time and have defaults, with those.
    pub(crate) fn defaults() -> Info {
        let Self { data_sieving, collective_buffering, cb_block_size, cb_buffer_size, cb_nodes, .. } =
            Self::default();
        let hints =
            FileHints::builder().data_sieving(data_sieving).collective_buffering(collective_buffering);
        hints.cb_block_size(cb_block_size).cb_buffer_size(cb_buffer_size).cb_nodes(cb_nodes).build().into()
    }
}
