//! How a file stores primitives, and the size that a datatype has there.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use crate::datatype::{Buffer, Contents, Datatype, Layout, Primitive, Representation};
use crate::error::Result;
use crate::mutex::lock;
use crate::{ensure, error};

/// The most bytes that a converter may give one primitive.
const MAX_STORED: usize = 4096;

static REGISTERED: Mutex<BTreeMap<String, DataRepresentation>> = Mutex::new(BTreeMap::new());

/// Translates rows of one primitive between memory and a file. An error or a panic fails the call that needed it,
/// with the class `Conversion`.
///
/// The slices need not be aligned. Those of one call hold the same number of values.
#[doc(alias("MPI_Datarep_conversion_function", "MPI_Datarep_extent_function"))]
pub trait Converter: Send + Sync + 'static {
    /// The bytes that one value takes in a file: from 1 to 4096, and the same on every call.
    fn stored_size(&self, primitive: Primitive) -> Result<usize> {
        Ok(primitive.size())
    }

    /// Fills `stored` with the values in `native`.
    fn encode(&self, primitive: Primitive, native: &[u8], stored: &mut [u8]) -> Result<()>;

    /// Fills `native` with the values in `stored`. Any byte but 0 for a `bool` is `true`.
    fn decode(&self, primitive: Primitive, stored: &[u8], native: &mut [u8]) -> Result<()>;
}

struct External32;

impl Converter for External32 {
    fn encode(&self, primitive: Primitive, native: &[u8], stored: &mut [u8]) -> Result<()> {
        let values = Buffer::within(native, 0, native.len() / primitive.size(), primitive.layout())?;
        values.pack_at(stored, 0, Representation::External32).map(drop)
    }

    fn decode(&self, primitive: Primitive, stored: &[u8], native: &mut [u8]) -> Result<()> {
        self.encode(primitive, stored, native)
    }
}

/// How a file stores numbers. Two are equal if their names are.
#[derive(Clone, Default)]
pub struct DataRepresentation(Kind);

#[derive(Clone, Default)]
enum Kind {
    #[default]
    Native,
    Internal,
    External32,
    Registered(Arc<str>, Arc<dyn Converter>),
}

impl DataRepresentation {
    /// As in memory.
    pub const NATIVE: Self = Self(Kind::Native);
    /// rmpi's own, which is the native one: all machines that it runs on agree.
    pub const INTERNAL: Self = Self(Kind::Internal);
    /// MPI's portable one: big-endian, with IEEE floating point.
    pub const EXTERNAL32: Self = Self(Kind::External32);

    fn predefined(name: &str) -> Option<Self> {
        [Self::NATIVE, Self::INTERNAL, Self::EXTERNAL32].into_iter().find(|known| known.name() == name)
    }

    /// Adds a representation, in this process and until it ends.
    ///
    /// # Errors
    /// `DupDatarep` if the name is taken.
    #[track_caller]
    #[doc(alias = "MPI_Register_datarep")]
    pub fn register(name: &str, converter: impl Converter) -> Result<Self> {
        let (new, mut registered) =
            (Self(Kind::Registered(name.into(), Arc::new(converter))), lock(&REGISTERED));
        if Self::predefined(name).is_some() || registered.contains_key(name) {
            return Err(error!(DupDatarep, "there is a data representation {name:?} already").at_caller());
        }
        registered.insert(name.to_owned(), new.clone());
        Ok(new)
    }

    /// The one that is called `"native"`, `"internal"` or `"external32"`, or was registered under `name`.
    ///
    /// # Errors
    /// `UnsupportedDatarep` if there is none.
    #[track_caller]
    pub fn named(name: &str) -> Result<Self> {
        match Self::predefined(name).or_else(|| lock(&REGISTERED).get(name).cloned()) {
            Some(found) => Ok(found),
            None => Err(error!(UnsupportedDatarep, "there is no data representation {name:?}").at_caller()),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::Native => "native",
            Kind::Internal => "internal",
            Kind::External32 => "external32",
            Kind::Registered(name, _) => name,
        }
    }

    fn converter(&self) -> Option<&dyn Converter> {
        match &self.0 {
            Kind::Native | Kind::Internal => None,
            Kind::External32 => Some(&External32),
            Kind::Registered(_, converter) => Some(&**converter),
        }
    }

    /// Calls the converter. Other ranks may be waiting for this one, so a panic must not unwind further.
    fn call<T>(&self, primitive: Primitive, call: impl FnOnce(&dyn Converter) -> Result<T>) -> Result<T> {
        let (converter, name) = (self.converter().expect("this representation converts"), self.name());
        catch_unwind(AssertUnwindSafe(|| call(converter)))
            .unwrap_or_else(|_| Err(error!(Other, "its converter panicked")))
            .map_err(|cause| error!(Conversion, "cannot convert {primitive} to or from {name:?}: {cause}"))
    }

    fn stored_size(&self, primitive: Primitive) -> Result<usize> {
        self.call(primitive, |converter| {
            let size = converter.stored_size(primitive)?;
            ensure!((1..=MAX_STORED).contains(&size), Size, "one value cannot take {size} bytes");
            Ok(size)
        })
    }

    /// The type that the same constructors make of the stored primitives, which have no alignment.
    pub(super) fn stored_type(&self, layout: &Layout) -> Result<Datatype> {
        if self.converter().is_none() {
            return Ok(layout.retain());
        }
        let mut contents = layout.contents().clone();
        if let Contents::Named(primitive) = contents {
            return Primitive::Byte.layout().contiguous(self.stored_size(primitive)?);
        }
        for old in contents.old_types_mut() {
            *old = self.stored_type(old)?;
        }
        Datatype::new(contents)
    }

    /// The translation of rows of `layout`, if one is needed.
    pub(super) fn codec(&self, layout: &Layout) -> Result<Option<Codec>> {
        if self.converter().is_none() || layout.size() == 0 {
            return Ok(None);
        }
        let (unit, mut primitives) = (layout.repeating_unit(), Vec::new());
        unit.for_each_primitive(&mut |primitive, count| primitives.push((primitive, count)));
        let row = |(primitive, count): (Primitive, usize)| {
            Ok(Row {
                primitive,
                native: count * primitive.size(),
                stored: count * self.stored_size(primitive)?,
            })
        };
        let rows = primitives.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        let stored = rows.iter().map(|row| row.stored).sum();
        Ok(Some(Codec { representation: self.clone(), native: unit.size(), stored, rows }))
    }
}

impl PartialEq for DataRepresentation {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for DataRepresentation {}

impl fmt::Debug for DataRepresentation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// Like primitives in a row, and their bytes in either form.
struct Row {
    primitive: Primitive,
    native: usize,
    stored: usize,
}

/// Translates whole units: a primitive, or the primitives of a struct.
pub(super) struct Codec {
    representation: DataRepresentation,
    /// The packed bytes of a unit in memory.
    pub(super) native: usize,
    /// Its bytes in the file.
    pub(super) stored: usize,
    rows: Vec<Row>,
}

impl Codec {
    pub(super) fn encode(&self, native: &[u8], stored: &mut [u8]) -> Result<()> {
        self.translate(native, stored, |row| (row.native, row.stored), <dyn Converter>::encode)
    }

    pub(super) fn decode(&self, stored: &[u8], native: &mut [u8]) -> Result<()> {
        self.translate(stored, native, |row| (row.stored, row.native), <dyn Converter>::decode)
    }

    fn translate(
        &self,
        mut from: &[u8],
        mut to: &mut [u8],
        lengths: impl Fn(&Row) -> (usize, usize),
        translate: impl Fn(&dyn Converter, Primitive, &[u8], &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        for row in self.rows.iter().cycle() {
            if from.is_empty() {
                break;
            }
            let (taken, made) = if self.rows.len() == 1 { (from.len(), to.len()) } else { lengths(row) };
            let (source, target);
            ((source, from), (target, to)) = (from.split_at(taken), to.split_at_mut(made));
            self.representation
                .call(row.primitive, |converter| translate(converter, row.primitive, source, target))?;
        }
        Ok(())
    }
}
