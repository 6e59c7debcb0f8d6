//! MPI's error classes.

use super::ErrorCode;

macro_rules! classes {
    ($(#[doc = $text:literal] $name:ident = $number:literal,)+) => {
        /// What kind of thing went wrong, in MPI's terms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorClass {
            $(#[doc = $text] $name,)+
            /// A class that the program has [added](Self::add), and its code.
            User(ErrorCode),
        }

        impl ErrorClass {
            /// The code that stands for the whole class. A predefined one has its number in MPI's standard ABI.
            pub const fn code(self) -> ErrorCode {
                match self {
                    $(Self::$name => ErrorCode($number),)+
                    Self::User(code) => code,
                }
            }

            /// The predefined class with this code, and its description.
            pub(super) fn predefined(code: ErrorCode) -> Option<(Self, &'static str)> {
                match code.0 {
                    $($number => Some((Self::$name, $text.trim())),)+
                    _ => None,
                }
            }
        }
    };
}

classes! {
    /// A buffer cannot be used, or the attached one is too small.
    Buffer = 1,
    /// A count is out of range or differs from a peer's.
    Count = 2,
    /// A datatype is invalid here or differs from a peer's.
    Type = 3,
    /// A tag is out of range.
    Tag = 4,
    /// The call is not defined on this communicator.
    Comm = 5,
    /// A rank is out of range.
    Rank = 6,
    /// A request is in the wrong state.
    Request = 7,
    /// A root is out of range or differs from a peer's.
    Root = 8,
    /// A group is invalid here.
    Group = 9,
    /// An operator does not fit the type or the call.
    Op = 10,
    /// The communicator lacks the topology that the call needs.
    Topology = 11,
    /// Dimensions are invalid.
    Dims = 12,
    /// Some other argument is invalid.
    Arg = 13,
    /// A message is longer than its receive buffer.
    Truncate = 15,
    /// Memory has run out.
    NoMem = 39,
    /// A size is invalid.
    Size = 52,
    /// A displacement is invalid.
    Disp = 26,
    /// The window cannot be used.
    Win = 56,
    /// An access lies outside the target's window.
    RmaRange = 48,
    /// A one-sided call does not fit the epochs that are open.
    RmaSync = 50,
    /// Memory cannot be attached to a window.
    RmaAttach = 46,
    /// The call is not defined on a window that was made this way.
    RmaFlavor = 57,
    /// Memory cannot be shared with a rank on another node.
    RmaShared = 49,
    /// An assert means nothing to the call.
    Assert = 22,
    /// An info object lacks the key.
    InfoNoKey = 32,
    /// A known hint has a value that it cannot take.
    InfoValue = 33,
    /// Processes could not be started.
    Spawn = 53,
    /// A peer has ended, so the operation can never complete.
    ProcAborted = 58,
    /// The operating system refused an input or output operation.
    Io = 35,
    /// Permission to use a file is denied.
    Access = 20,
    /// The flags for opening a file do not go together.
    Amode = 21,
    /// A file's name is invalid.
    BadFile = 23,
    /// A value cannot be converted to or from a data representation.
    Conversion = 25,
    /// A data representation of that name is registered already.
    DupDatarep = 27,
    /// The file cannot be used.
    File = 30,
    /// A file that was to be new exists.
    FileExists = 28,
    /// A file is open, so the call cannot be carried out.
    FileInUse = 29,
    /// The disk is full.
    NoSpace = 41,
    /// There is no such file.
    NoSuchFile = 42,
    /// The disk quota is used up.
    Quota = 44,
    /// The file or its file system is read-only.
    ReadOnly = 45,
    /// An argument of a collective call differs from a peer's.
    NotSame = 40,
    /// There is no data representation of that name.
    UnsupportedDatarep = 54,
    /// The operation is not possible on this object or here.
    UnsupportedOperation = 55,
    /// No port is published under that name.
    Name = 38,
    /// A port name is invalid, or its port is closed.
    Port = 43,
    /// A name cannot be published or withdrawn.
    Service = 51,
    /// The session cannot be used.
    Session = 60,
    /// None of the above.
    Other = 16,
}
