//! MPI's datatype constructors, each as a value that records its arguments.

use std::fmt;

use super::geometry::Geometry;
use super::{Darray, Datatype, Layout, Primitive, Subarray};
use crate::attribute::Host;
use crate::error::Result;

/// Consecutive elements of an indexed type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// Where the first lies: in extents of the old type, or in bytes for `hindexed`.
    pub displacement: isize,
    /// How many there are.
    pub length: usize,
}

/// Consecutive elements of one type in a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Where the first lies, in bytes.
    pub displacement: isize,
    /// How many there are.
    pub length: usize,
    /// Their type.
    pub datatype: Datatype,
}

/// A constructor with its arguments: what [`Datatype::new`] runs and [`Layout::contents`] gives back.
///
/// Strides and displacements count extents of the old type, but bytes in the variants that start with `H`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are the arguments of the constructor that each variant names")]
pub enum Contents {
    /// A predefined type.
    Named(Primitive),
    /// [`Layout::duplicate`].
    Duplicate(Datatype),
    /// [`Layout::contiguous`].
    Contiguous { count: usize, old: Datatype },
    /// [`Layout::vector`].
    Vector { count: usize, block_length: usize, stride: isize, old: Datatype },
    /// [`Layout::hvector`].
    HVector { count: usize, block_length: usize, stride: isize, old: Datatype },
    /// [`Layout::indexed`].
    Indexed { blocks: Vec<Block>, old: Datatype },
    /// [`Layout::hindexed`].
    HIndexed { blocks: Vec<Block>, old: Datatype },
    /// [`Layout::indexed_block`].
    IndexedBlock { block_length: usize, displacements: Vec<isize>, old: Datatype },
    /// [`Layout::hindexed_block`].
    HIndexedBlock { block_length: usize, displacements: Vec<isize>, old: Datatype },
    /// [`Datatype::structure`].
    Struct(Vec<Field>),
    /// [`Layout::subarray`].
    Subarray { array: Subarray, old: Datatype },
    /// [`Layout::darray`].
    Darray { array: Darray, old: Datatype },
    /// [`Layout::resized`].
    Resized { lower_bound: isize, extent: isize, old: Datatype },
}

macro_rules! combiners {
    ($($variant:ident = $name:literal),*) => {
        /// Which constructor made a type: its [`Contents`] without the arguments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Combiner {
            $(#[doc = concat!("[`Contents::", stringify!($variant), "`].")] $variant,)*
        }

        impl Contents {
            /// Which constructor this is.
            pub fn combiner(&self) -> Combiner {
                match self {
                    $(Self::$variant { .. } => Combiner::$variant,)*
                }
            }
        }

        impl fmt::Display for Combiner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

combiners! {
    Named = "named", Duplicate = "duplicate", Contiguous = "contiguous", Vector = "vector", HVector = "hvector",
    Indexed = "indexed", HIndexed = "hindexed", IndexedBlock = "indexed_block", HIndexedBlock = "hindexed_block",
    Struct = "struct", Subarray = "subarray", Darray = "darray", Resized = "resized"
}

impl Contents {
    /// The types that the constructor was given.
    pub fn old_types(&self) -> impl Iterator<Item = &Datatype> {
        self.sole_old_type().into_iter().chain(self.fields().iter().map(|field| &field.datatype))
    }

    /// The same, to be replaced.
    pub(crate) fn old_types_mut(&mut self) -> Vec<&mut Datatype> {
        match self {
            Self::Named(_) => Vec::new(),
            Self::Struct(fields) => fields.iter_mut().map(|field| &mut field.datatype).collect(),
            Self::Duplicate(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::HVector { old, .. }
            | Self::Indexed { old, .. }
            | Self::HIndexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::HIndexedBlock { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. }
            | Self::Resized { old, .. } => vec![old],
        }
    }

    pub(super) fn fields(&self) -> &[Field] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    pub(super) fn sole_old_type(&self) -> Option<&Datatype> {
        match self {
            Self::Named(_) | Self::Struct(_) => None,
            Self::Duplicate(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::HVector { old, .. }
            | Self::Indexed { old, .. }
            | Self::HIndexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::HIndexedBlock { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. }
            | Self::Resized { old, .. } => Some(old),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Subarray { array, .. } => array.check(),
            Self::Darray { array, .. } => array.check(),
            _ => Ok(()),
        }
    }

    /// The geometry of checked contents, or `None` on overflow.
    pub(super) fn geometry(&self) -> Option<Geometry> {
        let block = |old: &Layout, length| old.geometry.repeated(length, old.extent());
        let bytes = |old: &Layout, distance: isize| match self.combiner() {
            Combiner::HVector | Combiner::HIndexed | Combiner::HIndexedBlock => Some(distance),
            _ => distance.checked_mul(old.extent()),
        };
        match self {
            Self::Named(primitive) => Some(Geometry::of(*primitive)),
            Self::Duplicate(old) => Some(old.geometry.clone()),
            Self::Contiguous { count, old } => block(old, *count),
            Self::Vector { count, block_length, stride, old }
            | Self::HVector { count, block_length, stride, old } => {
                block(old, *block_length)?.repeated(*count, bytes(old, *stride)?)
            }
            Self::Indexed { blocks, old } | Self::HIndexed { blocks, old } => Geometry::joined(
                blocks.iter().map(|each| block(old, each.length)?.shifted(bytes(old, each.displacement)?)),
            ),
            Self::IndexedBlock { block_length, displacements, old }
            | Self::HIndexedBlock { block_length, displacements, old } => {
                block(old, *block_length)?.listed(displacements, bytes(old, 1)?)
            }
            Self::Struct(fields) => Geometry::joined(
                fields.iter().map(|field| block(&field.datatype, field.length)?.shifted(field.displacement)),
            ),
            Self::Subarray { array, old } => array.geometry(old),
            Self::Darray { array, old } => array.geometry(old),
            Self::Resized { lower_bound, extent, old } => old.geometry.clone().resized(*lower_bound, *extent),
        }
    }
}

/// The constructors. Each fails as [`Datatype::new`] does.
impl Layout {
    /// The same type map under a new identity, with no name. It gets the attributes that their keys' copy
    /// callbacks give it, and fails only if one of those does.
    #[doc(alias = "MPI_Type_dup")]
    pub fn duplicate(&self) -> Result<Datatype> {
        let original = if let Contents::Duplicate(old) = self.contents() { old } else { self };
        let duplicate = Datatype::new(Contents::Duplicate(original.retain()))?;
        if self.attributes.get().is_some() {
            self.retain().copy_attributes_to(&duplicate)?;
        }
        Ok(duplicate)
    }

    /// `count` consecutive elements.
    #[doc(alias = "MPI_Type_contiguous")]
    pub fn contiguous(&self, count: usize) -> Result<Datatype> {
        Datatype::new(Contents::Contiguous { count, old: self.retain() })
    }

    /// `count` blocks of `block_length` elements, which start `stride` elements apart.
    #[doc(alias = "MPI_Type_vector")]
    pub fn vector(&self, count: usize, block_length: usize, stride: isize) -> Result<Datatype> {
        Datatype::new(Contents::Vector { count, block_length, stride, old: self.retain() })
    }

    /// A [`vector`](Self::vector) whose stride is in bytes.
    #[doc(alias = "MPI_Type_create_hvector")]
    pub fn hvector(&self, count: usize, block_length: usize, stride: isize) -> Result<Datatype> {
        Datatype::new(Contents::HVector { count, block_length, stride, old: self.retain() })
    }

    /// Blocks of any lengths, at displacements that count elements.
    #[doc(alias = "MPI_Type_indexed")]
    pub fn indexed(&self, blocks: impl Into<Vec<Block>>) -> Result<Datatype> {
        Datatype::new(Contents::Indexed { blocks: blocks.into(), old: self.retain() })
    }

    /// Blocks of any lengths, at displacements in bytes.
    #[doc(alias = "MPI_Type_create_hindexed")]
    pub fn hindexed(&self, blocks: impl Into<Vec<Block>>) -> Result<Datatype> {
        Datatype::new(Contents::HIndexed { blocks: blocks.into(), old: self.retain() })
    }

    /// Blocks of one length, at displacements that count elements.
    #[doc(alias = "MPI_Type_create_indexed_block")]
    pub fn indexed_block(
        &self,
        block_length: usize,
        displacements: impl Into<Vec<isize>>,
    ) -> Result<Datatype> {
        let displacements = displacements.into();
        Datatype::new(Contents::IndexedBlock { block_length, displacements, old: self.retain() })
    }

    /// Blocks of one length, at displacements in bytes.
    #[doc(alias = "MPI_Type_create_hindexed_block")]
    pub fn hindexed_block(
        &self,
        block_length: usize,
        displacements: impl Into<Vec<isize>>,
    ) -> Result<Datatype> {
        let displacements = displacements.into();
        Datatype::new(Contents::HIndexedBlock { block_length, displacements, old: self.retain() })
    }

    /// A box within an array of these elements. Its extent is the whole array's.
    #[doc(alias = "MPI_Type_create_subarray")]
    pub fn subarray(&self, array: Subarray) -> Result<Datatype> {
        Datatype::new(Contents::Subarray { array, old: self.retain() })
    }

    /// One process's share of a distributed array of these elements. Its extent is the whole array's.
    #[doc(alias = "MPI_Type_create_darray")]
    pub fn darray(&self, array: Darray) -> Result<Datatype> {
        Datatype::new(Contents::Darray { array, old: self.retain() })
    }

    /// The same data with another lower bound and extent, in bytes.
    #[doc(alias = "MPI_Type_create_resized")]
    pub fn resized(&self, lower_bound: isize, extent: isize) -> Result<Datatype> {
        Datatype::new(Contents::Resized { lower_bound, extent, old: self.retain() })
    }
}

impl Datatype {
    /// Fields of any types. Unless one is resized, the extent is padded as a C compiler would pad it.
    ///
    /// # Errors
    /// As for [`Datatype::new`].
    #[doc(alias = "MPI_Type_create_struct")]
    pub fn structure(fields: impl Into<Vec<Field>>) -> Result<Self> {
        Self::new(Contents::Struct(fields.into()))
    }
}
