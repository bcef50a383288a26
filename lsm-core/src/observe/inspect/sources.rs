//! How each kind of collection is walked and searched.

use super::handle::{Found, Handle, Read, Source};
use super::kept::Kept;
use super::key::{Key, Keyed, LookUp, Unreadable};
use super::part::{Part, with_parts, with_row};
use super::traits::Inspect;
use super::types::Type;

/// Whether a collection `C`, whose keys are `K`s, can find a `Found` without comparing each key.
pub(super) trait Search<C, K: ?Sized, Found>: Copy + Send + Sync {
    fn look_up(collection: C, key: Key<'_>) -> LookUp<Found>;
}

/// It cannot.
#[derive(Clone, Copy)]
pub(super) struct Scan;

impl<C, K: ?Sized, Found> Search<C, K, Found> for Scan {
    #[inline(always)]
    fn look_up(_: C, _: Key<'_>) -> LookUp<Found> {
        LookUp::MustScan
    }
}

/// It can, if `K` knows how.
#[derive(Clone, Copy)]
pub(super) struct Own;

impl<C: Keyed<K>, K: Inspect> Search<C, K, C::Found> for Own {
    #[inline(always)]
    fn look_up(collection: C, key: Key<'_>) -> LookUp<C::Found> {
        K::__look_up(collection, key)
    }
}

/// A reference to a list or a set, and how to search it.
#[derive(Clone, Copy)]
pub(super) struct Items<C, S>(pub(super) C, pub(super) S);

impl<'c, C, T, S> Source for Items<&'c C, S>
where
    C: Sync + ?Sized,
    T: Inspect + ?Sized + 'c,
    S: Search<&'c C, T, &'c T>,
    &'c C: IntoIterator<Item = &'c T, IntoIter: ExactSizeIterator>,
{
    fn len(self) -> usize {
        self.0.into_iter().len()
    }

    fn each<'a>(self, first: usize, kept: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a,
    {
        let mut elements = self.0.into_iter().skip(first);
        let _ = elements.try_for_each(|element| with_row(element, kept, |row| read(row, &[])));
    }

    #[inline]
    fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        let found = match S::look_up(self.0, key) {
            LookUp::Done(found) => found,
            LookUp::MustScan => scan(self.0.into_iter(), budget, |&item| equals(item, key))?,
        };
        Ok(found.is_some())
    }
}

/// A reference to a map, and how to search it.
#[derive(Clone, Copy)]
pub(super) struct Pairs<C, S>(pub(super) C, pub(super) S);

impl<'c, C, K, V, S> Pairs<&'c C, S>
where
    C: ?Sized,
    K: Inspect + ?Sized + 'c,
    V: ?Sized + 'c,
    S: Search<&'c C, K, &'c V>,
    &'c C: IntoIterator<Item = (&'c K, &'c V), IntoIter: ExactSizeIterator>,
{
    #[inline]
    fn find(self, key: Key<'_>, budget: &mut usize) -> Result<Option<&'c V>, Unreadable> {
        if let LookUp::Done(found) = S::look_up(self.0, key) {
            return Ok(found);
        }
        let entry = scan(self.0.into_iter(), budget, |entry| equals(entry.0, key))?;
        Ok(entry.map(|(_, value)| value))
    }
}

impl<'c, C, K, V, S> Source for Pairs<&'c C, S>
where
    C: Sync + ?Sized,
    K: Inspect + ?Sized + 'c,
    V: Inspect + ?Sized + 'c,
    S: Search<&'c C, K, &'c V>,
    &'c C: IntoIterator<Item = (&'c K, &'c V), IntoIter: ExactSizeIterator>,
{
    fn len(self) -> usize {
        self.0.into_iter().len()
    }

    fn each<'a>(self, first: usize, kept: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a,
    {
        let _ = self.0.into_iter().skip(first).try_for_each(|(key, value)| {
            with_row(key, kept, |key| with_row(value, kept, |row| read(key, row)))
        });
    }

    fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        Ok(self.find(key, budget)?.is_some())
    }

    fn get<'a>(
        self,
        key: Key<'_>,
        budget: &mut usize,
        kept: &'a Kept,
        found: &mut Found<'_, 'a>,
    ) -> Result<(), Unreadable>
    where
        Self: 'a,
    {
        if let Some(value) = self.find(key, budget)? {
            with_row(value, kept, found);
        }
        Ok(())
    }
}

/// An element, or a key and its value, already written down.
pub(super) trait Entry: Copy + Sync {
    fn rows(&self) -> (&[Part<'_>], &[Part<'_>]);
}

impl Entry for &[Part<'_>] {
    fn rows(&self) -> (&[Part<'_>], &[Part<'_>]) {
        (self, &[])
    }
}

impl Entry for (&[Part<'_>], &[Part<'_>]) {
    fn rows(&self) -> (&[Part<'_>], &[Part<'_>]) {
        *self
    }
}

/// A collection of such entries.
#[derive(Clone, Copy)]
pub(super) struct Rows<'c, E, const SIGNED: bool>(&'c [E]);

impl<'c, E: Entry> Rows<'c, E, true> {
    pub(super) fn handle(entries: &'c [E], signed: bool) -> Handle<'c> {
        match signed {
            true => Handle::new(Self(entries)),
            false => Handle::new(Rows::<_, false>(entries)),
        }
    }
}

impl<'c, E: Entry, const SIGNED: bool> Rows<'c, E, SIGNED> {
    fn find(self, key: Key<'_>, budget: &mut usize) -> Result<Option<&'c E>, Unreadable> {
        scan(self.0.iter(), budget, |entry| {
            row_equals(entry.rows().0, Some(SIGNED), key)
        })
    }
}

impl<E: Entry, const SIGNED: bool> Source for Rows<'_, E, SIGNED> {
    fn len(self) -> usize {
        self.0.len()
    }

    fn each<'a>(self, first: usize, _: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a,
    {
        let mut entries = self.0.iter().skip(first).map(Entry::rows);
        let _ = entries.try_for_each(|(key, value)| read(key, value));
    }

    fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        Ok(self.find(key, budget)?.is_some())
    }

    fn get<'a>(
        self,
        key: Key<'_>,
        budget: &mut usize,
        _: &'a Kept,
        found: &mut Found<'_, 'a>,
    ) -> Result<(), Unreadable>
    where
        Self: 'a,
    {
        if let Some(entry) = self.find(key, budget)? {
            found(entry.rows().1);
        }
        Ok(())
    }
}

/// The first entry that `is_wanted`. All are paid for, so that the order of a hash table does not
/// decide whether the budget lasts.
#[inline(always)]
fn scan<E>(
    entries: impl ExactSizeIterator<Item = E>,
    budget: &mut usize,
    is_wanted: impl Fn(&E) -> Result<bool, Unreadable>,
) -> Result<Option<E>, Unreadable> {
    *budget = (budget.checked_sub(entries.len())).ok_or(Unreadable::TooLong)?;
    for entry in entries {
        if is_wanted(&entry)? {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// Once inlined, this is the comparison that one would write for a `T`.
#[inline(always)]
fn equals<T: Inspect + ?Sized>(element: &T, key: Key<'_>) -> Result<bool, Unreadable> {
    let signed = const {
        match T::TYPE {
            Type::Integer { signed, .. } => Some(signed),
            Type::Bool | Type::Char => Some(false),
            Type::Enum { .. } => Some(true),
            _ => None,
        }
    };
    with_parts(element, |row, _| row_equals(row, signed, key))
}

/// `signed` is `None` unless the row's type compares as an integer.
#[inline(always)]
fn row_equals(row: &[Part<'_>], signed: Option<bool>, key: Key<'_>) -> Result<bool, Unreadable> {
    Ok(match (row, key, signed) {
        (&[Part::Str(text)], Key::Text(key), _) => text.as_bytes() == key,
        (&[Part::Bytes(bytes)], Key::Text(key), _) => bytes == key,
        (&[Part::IpAddr(ip)], Key::IpAddr(key), _) => ip.to_canonical() == key.to_canonical(),
        (&[Part::Integer(bits)], Key::Integer(key), Some(true)) => key == bits.cast_signed().into(),
        (&[Part::Integer(bits)], Key::Integer(key), Some(false)) => key == bits.into(),
        (&[Part::Integer(low), Part::Integer(high)], Key::Integer(key), Some(signed)) => {
            let bits = u128::from(high) << 64 | u128::from(low);
            bits.cast_signed() == key && (signed || key >= 0)
        }
        (&[Part::Hidden], ..) => return Err(Unreadable::Hidden),
        _ => return Err(Unreadable::Invalid),
    })
}
