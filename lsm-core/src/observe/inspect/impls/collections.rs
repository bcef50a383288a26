//! Slices, sets and maps. They must be `Sync`, since a reader may take a handle to another thread.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::borrow::Borrow;
#[cfg(feature = "std")]
use core::hash::BuildHasher;
use core::hash::Hash;
#[cfg(feature = "std")]
use std::collections::{HashMap, HashSet};

use super::{inspect, look_up_as};
use crate::observe::inspect::handle::Handle;
use crate::observe::inspect::key::{Key, Keyed, LookUp};
use crate::observe::inspect::sources::{Items, Own, Pairs};
use crate::observe::inspect::{Inspect, List, Map, Type, Visitor};

inspect! {
    [T: Inspect + Sync] [T]: T::__SLICE, |slice, v| T::__inspect_slice(slice, v), {
        #[inline(always)]
        fn __look_up_behind<K: Borrow<Self>, C: Keyed<K>>(c: C, key: Key<'_>) -> LookUp<C::Found> {
            T::__look_up_slice::<K, C>(c, key)
        }
    };
    [T: Inspect + Sync, const N: usize] [T; N]: T::__SLICE,
        |array, v| T::__inspect_slice(array, v), { look_up_as!([T]); };
    [T: Inspect + Sync] Vec<T>: T::__SLICE,
        |vector, v| T::__inspect_slice(vector, v), { look_up_as!([T]); };
    [T: Inspect + Sync] VecDeque<T>: Type::List(&T::TYPE),
        |queue, v| v.list(List::iterating(queue));

    [T: Inspect + Ord + Sync] BTreeSet<T>: Type::Set(&T::TYPE),
        |set, v| v.list(List(Handle::new(Items(set, Own))));
    #[cfg(feature = "std")]
    [T: Inspect + Hash + Eq + Sync, S: BuildHasher + Sync] HashSet<T, S>: Type::Set(&T::TYPE),
        |set, v| v.list(List(Handle::new(Items(set, Own))));

    [K: Inspect + Ord + Sync, V: Inspect + Sync] BTreeMap<K, V>:
        Type::Map { key: &K::TYPE, value: &V::TYPE },
        |map, v| v.map(Map(Handle::new(Pairs(map, Own))));
    #[cfg(feature = "std")]
    [K: Inspect + Hash + Eq + Sync, V: Inspect + Sync, S: BuildHasher + Sync] HashMap<K, V, S>:
        Type::Map { key: &K::TYPE, value: &V::TYPE },
        |map, v| v.map(Map(Handle::new(Pairs(map, Own))));
}

macro_rules! keyed {
    ($($(#[$attr:meta])* [$($generics:tt)*] $ty:ty => $found:ty;)*) => {$(
        $(#[$attr])*
        impl<'c, $($generics)*> Keyed<K> for &'c $ty {
            type Found = &'c $found;

            #[inline]
            fn get<Q: Hash + Ord + ?Sized>(self, key: &Q) -> Option<Self::Found>
            where
                K: Borrow<Q>,
            {
                <$ty>::get(self, key)
            }
        }
    )*};
}

keyed! {
    [K: Ord] BTreeSet<K> => K;
    [K: Ord, V] BTreeMap<K, V> => V;
    #[cfg(feature = "std")]
    [K: Hash + Eq, S: BuildHasher] HashSet<K, S> => K;
    #[cfg(feature = "std")]
    [K: Hash + Eq, V, S: BuildHasher] HashMap<K, V, S> => V;
}
