//! A compiled datatype, the handle that owns one, and what can be asked of it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::geometry::{Bounds, Geometry};
use super::members::Summary;
use super::{Contents, Primitive};
use crate::attribute::{Attributes, Host};
use crate::error::{Origin, Result, Source};
use crate::mutex::lock;
use crate::{ensure, error};

/// A datatype: which bytes around an origin hold which primitives, compiled into a plan for copying them.
///
/// Layouts are committed from birth. `==` compares how two were constructed, and [`is`](Self::is) compares
/// identity. The methods that return a [`Datatype`] are MPI's constructors, with `self` as the old type.
pub struct Layout {
    pub(super) geometry: Geometry,
    pub(super) summary: Summary,
    bounds: Bounds,
    dense: bool,
    /// Dense, and free of `bool`s.
    plain: bool,
    depth: usize,
    contents: Contents,
    /// The allocation that holds a derived layout.
    this: Weak<Layout>,
    name: Mutex<Option<String>>,
    /// Empty until the type has had one.
    pub(super) attributes: OnceLock<Box<Attributes<Datatype>>>,
}

// Only the name and the attributes change, each in one step.
impl std::panic::UnwindSafe for Layout {}
impl std::panic::RefUnwindSafe for Layout {}

impl Layout {
    /// How deeply constructors may nest.
    pub const MAX_DEPTH: usize = 256;

    pub(super) const fn predefined(primitive: Primitive) -> Self {
        Self {
            geometry: Geometry::of(primitive),
            summary: Summary::of(primitive),
            bounds: Bounds { lower: 0, upper: primitive.size() as isize },
            dense: true,
            plain: !matches!(primitive, Primitive::Bool),
            depth: 0,
            contents: Contents::Named(primitive),
            this: Weak::new(),
            name: Mutex::new(None),
            attributes: OnceLock::new(),
        }
    }

    /// The packed bytes of one element.
    #[doc(alias = "MPI_Type_size")]
    #[inline]
    pub fn size(&self) -> usize {
        self.geometry.plan.size
    }

    /// The bytes from one element's origin to the next one's. A resized type's may be zero or negative.
    #[doc(alias = "MPI_Type_get_extent")]
    #[inline]
    pub fn extent(&self) -> isize {
        self.bounds.upper - self.bounds.lower
    }

    /// The lower and upper bound, in bytes from the origin.
    #[inline]
    pub fn bounds(&self) -> Range<isize> {
        self.bounds.lower..self.bounds.upper
    }

    /// From the first byte that holds data to the end of the last, whatever padding or resizing says.
    #[doc(alias = "MPI_Type_get_true_extent")]
    #[inline]
    pub fn true_bounds(&self) -> Range<isize> {
        self.geometry.data.map_or(0..0, |data| data.lower..data.upper)
    }

    /// The length of [`true_bounds`](Self::true_bounds).
    #[inline]
    pub fn true_extent(&self) -> usize {
        self.true_bounds().len()
    }

    /// Whether consecutive elements lie in memory exactly as they are packed, starting at the origin.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.dense
    }

    pub(crate) fn has_bools(&self) -> bool {
        self.geometry.plan.bools
    }

    /// Whether the type is dense and any bytes are a valid value of it: it holds no `bool`.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.plain
    }

    /// The one primitive that the type consists of, if there is exactly one.
    #[inline]
    pub fn primitive(&self) -> Option<Primitive> {
        self.summary.primitive
    }

    /// The packed bytes of `count` elements, in either [`Representation`](super::Representation).
    ///
    /// # Errors
    /// `Count` if that exceeds `isize::MAX`.
    #[doc(alias("MPI_Pack_size", "MPI_Pack_external_size"))]
    #[inline]
    pub fn packed_len(&self, count: usize) -> Result<usize> {
        let len = count.checked_mul(self.size()).filter(|&len| isize::try_from(len).is_ok());
        len.ok_or_else(|| self.too_many(count))
    }

    /// The smallest range around the origin that holds all the data of `count` elements; `0..0` for none.
    ///
    /// # Errors
    /// `Count` if the range or the packed length overflows.
    #[inline]
    pub fn span(&self, count: usize) -> Result<Range<isize>> {
        self.packed_len(count)?;
        let Some(data) = self.geometry.data.filter(|_| count > 0) else { return Ok(0..0) };
        let span = data.repeated(count, self.extent()).filter(|span| span.extent().is_some());
        span.map(|span| span.lower..span.upper).ok_or_else(|| self.too_many(count))
    }

    /// The [`span`](Self::span) of `count` elements, if it does not start before the origin and it is plain to see that
    /// no two of them share a byte.
    #[inline(always)]
    pub(crate) fn simple_span(&self, count: usize) -> Option<Range<usize>> {
        if self.dense {
            return Some(0..count.checked_mul(self.size())?);
        }
        let data = self.geometry.data.filter(|data| count == 1 && data.lower >= 0)?;
        Some(data.lower.cast_unsigned()..data.upper.cast_unsigned())
    }

    #[cold]
    fn too_many(&self, count: usize) -> error::Error {
        error!(Count, "{count} elements of {self} do not fit in the address space")
    }

    /// The constructor that made this type, with its arguments.
    #[doc(alias("MPI_Type_get_contents", "MPI_Type_get_envelope"))]
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// Whether both are the same object. A duplicate is another object.
    #[inline]
    pub fn is(&self, other: &Layout) -> bool {
        std::ptr::eq(self, other)
    }

    /// An owning handle to this same layout. It costs nothing for a predefined one.
    #[inline(always)]
    pub fn retain(&self) -> Datatype {
        match self.contents {
            Contents::Named(primitive) => primitive.into(),
            _ => Datatype(Handle::Shared(self.this.upgrade().expect("a borrowed layout has an owner"))),
        }
    }

    /// The name given by [`set_name`](Self::set_name); without one, a primitive's name or the empty string.
    #[doc(alias = "MPI_Type_get_name")]
    pub fn name(&self) -> String {
        let name = lock(&self.name).clone();
        name.unwrap_or_else(|| match self.contents {
            Contents::Named(primitive) => primitive.name().to_owned(),
            _ => String::new(),
        })
    }

    /// Names the type in this process. Error messages use the name.
    #[doc(alias = "MPI_Type_set_name")]
    pub fn set_name(&self, name: impl Into<String>) {
        let name = Some(name.into());
        *lock(&self.name) = name;
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.is(other) || (self.size() == other.size() && self.contents == other.contents)
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.contents.hash(state);
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.primitive()) {
            (name, _) if !name.is_empty() => f.write_str(&name),
            (_, Some(primitive)) => write!(f, "a derived type of {} {primitive}", self.summary.elements),
            (_, None) => write!(f, "a derived type of {} bytes", self.size()),
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An owning handle to a [`Layout`]. Clones share one identity, and the last to go releases it. A type with
/// attributes lives until it is [freed](Self::free), or until finalization.
#[derive(Clone)]
#[doc(alias = "MPI_Datatype")]
pub struct Datatype(Handle);

#[derive(Clone)]
enum Handle {
    Static(&'static Layout),
    Shared(Arc<Layout>),
}

impl Datatype {
    /// Runs the constructor that `contents` describes, and compiles the result.
    ///
    /// # Errors
    /// `Arg` for arguments that the constructor refuses. `Type` if a size or a bound overflows `isize`, or
    /// constructors nest deeper than [`Layout::MAX_DEPTH`].
    #[doc(alias = "MPI_Type_commit")]
    pub fn new(contents: Contents) -> Result<Self> {
        if let Contents::Named(primitive) = contents {
            return Ok(primitive.into());
        }
        let depth = contents.old_types().map(|old| old.depth + 1).max().unwrap_or(1);
        let limit = Layout::MAX_DEPTH;
        // A duplicate of a duplicate refers to the original, so duplicating adds at most one level.
        let allowed = depth <= limit || matches!(&contents, Contents::Duplicate(old) if !old.is_duplicate());
        ensure!(allowed, Type, "datatype constructors are nested more than {limit} deep");

        contents.check()?;
        let combiner = contents.combiner();
        let compiled = contents.geometry().and_then(|geometry| Some((geometry.bounds()?, geometry)));
        let (bounds, geometry) = compiled.ok_or_else(|| {
            error!(Type, "the size or the bounds of a {combiner} datatype do not fit in the address space")
        })?;
        let plan = &geometry.plan;
        let dense = plan.gapless && plan.offset == 0 && bounds.extent() == Some(plan.size.cast_signed());
        Ok(Self(Handle::Shared(Arc::new_cyclic(|this| Layout {
            summary: Summary::derive(&contents, geometry.plan.size),
            plain: dense && !geometry.plan.bools,
            geometry,
            bounds,
            dense,
            depth,
            contents,
            this: this.clone(),
            name: Mutex::new(None),
            attributes: OnceLock::new(),
        }))))
    }

    /// The layout, if this handle owns nothing.
    #[inline(always)]
    pub(super) fn as_predefined(&self) -> Option<&'static Layout> {
        match self.0 {
            Handle::Static(layout) => Some(layout),
            Handle::Shared(_) => None,
        }
    }

    fn is_duplicate(&self) -> bool {
        matches!(self.contents, Contents::Duplicate(_))
    }

    /// Deletes the attributes of a derived type. Other handles to it, and operations that use it, stay valid.
    ///
    /// # Errors
    /// The first that a delete callback returns.
    #[doc(alias = "MPI_Type_free")]
    pub fn free(self) -> Result<()> {
        match self.0 {
            Handle::Shared(_) if self.attributes.get().is_some() => self.delete_attributes(),
            _ => Ok(()),
        }
    }

    /// Keeps the type until the process ends.
    pub fn leak(self) -> &'static Layout {
        match self.0 {
            Handle::Static(layout) => layout,
            Handle::Shared(layout) => Box::<Arc<Layout>>::leak(Box::new(layout)),
        }
    }
}

impl Source for Datatype {
    fn origin(&self) -> Origin {
        Origin::NONE
    }
}

impl Host for Datatype {
    fn attributes(&self) -> &Attributes<Self> {
        self.attributes.get_or_init(Box::default)
    }
}

impl Deref for Datatype {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        match &self.0 {
            Handle::Static(layout) => layout,
            Handle::Shared(layout) => layout,
        }
    }
}

impl From<Primitive> for Datatype {
    #[inline]
    fn from(primitive: Primitive) -> Self {
        Self(Handle::Static(primitive.layout()))
    }
}

impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Datatype {}

/// Shallow, so that hashing a layout looks at one constructor only.
impl Hash for Datatype {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.size(), self.bounds()).hash(state);
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
