//! Datatypes that are kept until the process ends, so that a buffer can lend its datatype.
//!
//! Buffers trust what the table holds for a type, which is why filling it is unsafe.
#![expect(unsafe_code)]

use std::any::TypeId;
use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock};

use super::{Layout, OwnedDatatype};

/// The `Equivalence` datatype of `T`, which `build` makes on first use.
///
/// # Safety
/// That datatype meets the trait's contract for `T`.
pub unsafe fn equivalence_of<T: ?Sized>(build: impl FnOnce() -> OwnedDatatype) -> &'static Layout {
    by_type(typeid::of::<fn(&T)>(), build)
}

/// The `Plain` datatype of `T`, which `build` makes on first use.
///
/// # Safety
/// That datatype meets the trait's contract for `T`.
pub unsafe fn plain_of<T: 'static>(build: impl FnOnce() -> OwnedDatatype) -> &'static Layout {
    by_type(TypeId::of::<[T]>(), build)
}

/// A generic function cannot have a static for each of its types, so they share a table.
fn by_type(key: TypeId, build: impl FnOnce() -> OwnedDatatype) -> &'static Layout {
    static TABLE: RwLock<BTreeMap<TypeId, &'static Layout>> = RwLock::new(BTreeMap::new());
    thread_local! {
        static LAST: Cell<Option<(TypeId, &'static Layout)>> = const { Cell::new(None) };
    }

    if let Some((_, layout)) = LAST.get().filter(|&(last, _)| last == key) {
        return layout;
    }
    let known = TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
    let layout = known.unwrap_or_else(|| {
        // Unlocked, because building asks for the fields' datatypes. Of two racing threads the first wins.
        let built = build();
        *TABLE.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(|| built.leak())
    });
    LAST.set(Some((key, layout)));
    layout
}

/// A lasting datatype that was constructed as `layout` was.
pub(super) fn intern(layout: &Layout) -> &'static Layout {
    static TABLE: LazyLock<Mutex<HashSet<&'static Layout>>> = LazyLock::new(Mutex::default);

    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    table.get(layout).copied().unwrap_or_else(|| {
        let lasting = layout.retain().leak();
        table.insert(lasting);
        lasting
    })
}
