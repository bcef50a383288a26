//! Values while a condition runs, and how they compare.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hashbrown::HashTable;
use ipnet::IpNet;
use lsm_core::inspect::{List, Map, Type};

use super::fault::{Fault, Work};

/// From here on, several integers round to one double.
const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// An enum is its variant's name. A struct is never a value: only its fields are read.
#[derive(Clone)]
pub(super) enum Value<'a> {
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Nanoseconds.
    Duration(i128),
    /// Nanoseconds since 1970.
    Timestamp(i128),
    /// Never an IPv4 address in IPv6 form, here or in a socket's.
    Ip(IpAddr),
    Socket(SocketAddr),
    Cidr(IpNet),
    Collection(Collection<'a>),
}

#[derive(Clone)]
pub(super) enum Collection<'a> {
    Owned(Arc<Table<'a>>),
    Borrowed(&'a Table<'a>),
    /// The host's, with the type of its elements.
    List(List<'a>, &'static Type),
    /// The host's, with the types of its keys and values.
    Map(Map<'a>, &'static Type, &'static Type),
}

impl<'a> Value<'a> {
    /// A copy that neither allocates nor writes to a count that threads share.
    #[inline]
    pub fn borrowed(&'a self) -> Self {
        match self {
            Self::Str(text) => Self::Str(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Self::Bytes(Cow::Borrowed(bytes)),
            Self::Collection(Collection::Owned(table)) => {
                Self::Collection(Collection::Borrowed(table))
            }
            _ => self.clone(),
        }
    }

    /// The bytes of a string, or of bytes.
    #[inline]
    pub fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Str(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// How many bytes reading all of it takes, if that varies.
    #[inline]
    pub fn weight(&self) -> usize {
        self.text().map_or(0, <[u8]>::len)
    }

    /// The one integer that a number of any type equals.
    #[inline]
    pub fn whole(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) if number.fract() == 0.0 && number.abs() < EXACT_BELOW => {
                Some(number as i128)
            }
            _ => None,
        }
    }

    /// `None` is for a NaN, of which every ordering is false.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>, Fault> {
        use Value::*;
        Ok(Some(match (self, other) {
            (Int(_) | Uint(_), Int(_) | Uint(_)) => self.whole().cmp(&other.whole()),
            (Double(a), Double(b)) => return Ok(a.partial_cmp(b)),
            // CEL's conformance cases have the integer rounded.
            (Int(a), Double(b)) => return Ok((*a as f64).partial_cmp(b)),
            (Uint(a), Double(b)) => return Ok((*a as f64).partial_cmp(b)),
            (Double(_), Int(_) | Uint(_)) => return Ok(other.order(self)?.map(Ordering::reverse)),
            (Bool(a), Bool(b)) => a.cmp(b),
            (Str(a), Str(b)) => a.cmp(b),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            (Duration(a), Duration(b)) | (Timestamp(a), Timestamp(b)) => a.cmp(b),
            _ => return Err(Fault::WrongType),
        }))
    }

    /// Equality of all but collections. Values of different types are unequal, unless they are numbers.
    #[inline]
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Ip(a), Self::Ip(b)) => a == b,
            (Self::Socket(a), Self::Socket(b)) => a == b,
            (Self::Cidr(a), Self::Cidr(b)) => a == b,
            _ => self.order(other) == Ok(Some(Ordering::Equal)),
        }
    }

    /// Alike for values that are the [`same`](Self::same). `None` if no hash can be so.
    fn hash(&self, hasher: &impl BuildHasher) -> Option<u64> {
        fn of(hasher: &impl BuildHasher, value: impl Hash) -> Option<u64> {
            Some(hasher.hash_one(value))
        }
        match self {
            Self::Str(_) | Self::Bytes(_) => of(hasher, self.text()?),
            Self::Double(number) if number.fract().abs() > 0.0 => of(hasher, number.to_bits()),
            Self::Int(_) | Self::Uint(_) | Self::Double(_) => of(hasher, self.whole()?),
            Self::Bool(truth) => of(hasher, truth),
            Self::Duration(nanos) | Self::Timestamp(nanos) => of(hasher, nanos),
            Self::Ip(address) => of(hasher, address),
            Self::Socket(address) => of(hasher, address),
            Self::Cidr(network) => of(hasher, network),
            Self::Collection(_) => None,
        }
    }
}

/// A list or a map that a condition made.
pub(super) struct Table<'a> {
    /// A list's elements, or a map's keys.
    pub elements: Vec<Value<'a>>,
    /// A map's values.
    pub values: Option<Vec<Value<'a>>>,
    pub index: Option<Index>,
}

impl<'a> Table<'a> {
    pub fn list(elements: Vec<Value<'a>>, index: Option<Index>) -> Value<'a> {
        Value::Collection(Collection::Owned(Arc::new(Self {
            elements,
            values: None,
            index,
        })))
    }

    pub fn map(keys: Vec<Value<'a>>, values: Vec<Value<'a>>) -> Result<Value<'a>, Fault> {
        use Value::{Bool, Int, Str, Uint};
        if !(keys.iter()).all(|key| matches!(key, Bool(_) | Int(_) | Uint(_) | Str(_))) {
            return Err(Fault::WrongType);
        }
        let index = Index::of(&keys).filter(|index| index.positions.len() == keys.len());
        Ok(Value::Collection(Collection::Owned(Arc::new(Self {
            index: Some(index.ok_or(Fault::RepeatedKey)?),
            elements: keys,
            values: Some(values),
        }))))
    }
}

/// Where each distinct element first is.
pub(super) struct Index {
    positions: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
}

impl Index {
    /// `None` if some element has no hash.
    pub fn of(elements: &[Value<'_>]) -> Option<Self> {
        let hasher = foldhash::fast::RandomState::default();
        let hashes: Option<Vec<_>> = elements.iter().map(|each| each.hash(&hasher)).collect();
        let (hashes, mut positions) = (hashes?, HashTable::with_capacity(elements.len()));
        for (position, element) in elements.iter().enumerate() {
            let same = |&other: &usize| element.same(&elements[other]);
            let entry = positions.entry(hashes[position], same, |&other| hashes[other]);
            entry.or_insert(position);
        }
        Some(Self { positions, hasher })
    }

    #[inline]
    pub fn find(
        &self,
        elements: &[Value<'_>],
        sought: &Value<'_>,
        work: &mut Work,
    ) -> Result<Option<usize>, Fault> {
        let same = |&position: &usize| sought.same(&elements[position]);
        work.spend_on_bytes(sought.weight())?;
        match sought.hash(&self.hasher) {
            Some(hash) => Ok(self.positions.find(hash, same).copied()),
            None => (work.spend(elements.len())).map(|()| (0..elements.len()).find(same)),
        }
    }
}
