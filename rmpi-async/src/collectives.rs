//! Collectives that are awaited: each is the `start_` form of a blocking one.

use rmpi_safe::collective::{Call, Slices};
use rmpi_safe::prelude::*;

use crate::{AsyncComm, Completion};

/// Makes a method of each line, which also names the call that starts it.
macro_rules! awaited {
    ($trait:ident: $(
        fn $name:ident / $start:ident<$($parameter:ident: [$($bound:tt)+]),*>
            ($($argument:ident: $type:ty),*) -> $output:ty;
    )*) => {
        /// Each collective takes its place in order at the call. The engine finishes it if its future is dropped.
        impl AsyncComm {$(
            #[doc = concat!("[`", stringify!($trait), "::", stringify!($start), "`] as a future.")]
            #[inline]
            #[track_caller]
            pub fn $name<$($parameter: $($bound)+),*>(&self $(, $argument: $type)*)
                -> Completion<$output>
            where
                $($parameter: Send + 'static,)*
            {
                Completion::from(self.blocking().$start($($argument),*))
            }
        )*}
    };
}

awaited! { Collectives:
    fn barrier / start_barrier<>() -> ();
    fn broadcast / start_broadcast<V: [BufferMut]>(root: Rank, value: V) -> V;
    fn broadcast_vec / start_broadcast_vec<T: [Equivalence]>(root: Rank, values: Vec<T>) -> Vec<T>;

    fn gather / start_gather<T: [Equivalence]>(root: Rank, value: T) -> Option<Vec<T>>;
    fn gather_vec / start_gather_vec<T: [Equivalence], A: [AsRef<[T]>]>
        (root: Rank, values: A) -> Option<Vec<T>>;
    fn gather_parts / start_gather_parts<T: [Equivalence], A: [AsRef<[T]>]>
        (root: Rank, values: A) -> Option<Vec<Vec<T>>>;

    fn scatter / start_scatter<T: [Equivalence], A: [AsRef<[T]>]>(root: Rank, values: A) -> T;
    fn scatter_parts / start_scatter_parts<T: [Equivalence], S: [Slices<T>]>
        (root: Rank, parts: S) -> Vec<T>;

    fn all_gather / start_all_gather<T: [Equivalence]>(value: T) -> Vec<T>;
    fn all_gather_vec / start_all_gather_vec<T: [Equivalence], A: [AsRef<[T]>]>(values: A) -> Vec<T>;
    fn all_gather_parts / start_all_gather_parts<T: [Equivalence], A: [AsRef<[T]>]>
        (values: A) -> Vec<Vec<T>>;

    fn all_to_all / start_all_to_all<T: [Equivalence], A: [AsRef<[T]>]>(values: A) -> Vec<T>;
    fn all_to_all_parts / start_all_to_all_parts<T: [Equivalence], S: [Slices<T>]>
        (parts: S) -> Vec<Vec<T>>;

    fn reduce / start_reduce<V: [BufferMut], O: [Operation]>(root: Rank, value: V, op: O) -> Option<V>;
    fn all_reduce / start_all_reduce<V: [BufferMut], O: [Operation]>(value: V, op: O) -> V;
    fn reduce_scatter / start_reduce_scatter<T: [Equivalence], A: [AsRef<[T]>], O: [Operation]>
        (values: A, op: O) -> Vec<T>;
    fn scan / start_scan<V: [BufferMut], O: [Operation]>(value: V, op: O) -> V;
    fn exclusive_scan / start_exclusive_scan<V: [BufferMut], O: [Operation]>
        (value: V, op: O) -> Option<V>;

    fn neighbor_all_gather / start_neighbor_all_gather<T: [Equivalence]>
        (value: T) -> Vec<Option<T>>;
    fn neighbor_all_gather_parts / start_neighbor_all_gather_parts
        <T: [Equivalence], A: [AsRef<[T]>]>(values: A) -> Vec<Vec<T>>;
    fn neighbor_all_to_all / start_neighbor_all_to_all<T: [Equivalence], A: [AsRef<[T]>]>
        (values: A) -> Vec<Option<T>>;
    fn neighbor_all_to_all_parts / start_neighbor_all_to_all_parts
        <T: [Equivalence], S: [Slices<T>]>(parts: S) -> Vec<Vec<T>>;

    fn collective / start_collective<C: [Call<Output: Send>]>(call: C) -> C::Output;
}

#[cfg(feature = "serde")]
use serde::{Serialize, de::DeserializeOwned};

#[cfg(feature = "serde")]
awaited! { SerializedCollectives:
    fn broadcast_serialized / start_broadcast_serialized<T: [Serialize + DeserializeOwned]>
        (root: Rank, value: Option<&T>) -> T;
    fn gather_serialized / start_gather_serialized<T: [Serialize + DeserializeOwned]>
        (root: Rank, value: &T) -> Option<Vec<T>>;
    fn scatter_serialized / start_scatter_serialized<T: [Serialize + DeserializeOwned]>
        (root: Rank, values: &[T]) -> T;
    fn all_gather_serialized / start_all_gather_serialized<T: [Serialize + DeserializeOwned]>
        (value: &T) -> Vec<T>;
    fn all_to_all_serialized / start_all_to_all_serialized<T: [Serialize + DeserializeOwned]>
        (values: &[T]) -> Vec<T>;
}
