//! Lists, sets and maps, as readers get them.

use core::ops::ControlFlow;

use super::handle::Handle;
use super::kept::Kept;
use super::key::{Key, Unreadable};
use super::part::Part;
use super::sources::{Items, Pairs, Rows, Scan};
use super::traits::Inspect;

/// A borrowed list or set. Making one reads no element, and each method is one call into code that
/// was compiled for that collection.
///
/// An element is read as a row of [`Part`]s. `kept` holds what its [`Inspect`] computes, such as a
/// UUID's text, so a walk over many of those allocates.
///
/// A list can be sent to another thread, so a collection is [`Inspect`] only if it is `Sync`:
///
/// ```compile_fail,E0277
/// lsm_core::inspect::with_value(&vec![std::cell::Cell::new(1_u16)], |_| ());
/// ```
///
/// It cannot outlive the collection:
///
/// ```compile_fail,E0515
/// fn dangling() -> lsm_core::inspect::List<'static> {
///     lsm_core::inspect::List::of(&vec![1_u16])
/// }
/// ```
#[derive(Clone, Copy)]
pub struct List<'a>(pub(super) Handle<'a>);

impl<'a> List<'a> {
    /// The elements of a slice.
    #[inline(always)]
    pub fn of<T: Inspect + Sync>(elements: &'a [T]) -> Self {
        Self::iterating(elements)
    }

    /// The elements of any collection. A search compares each.
    #[inline(always)]
    pub fn iterating<C: Sync + ?Sized, T: Inspect + ?Sized + 'a>(collection: &'a C) -> Self
    where
        &'a C: IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    {
        Self(Handle::new(Items(collection, Scan)))
    }

    /// Elements whose type is known only at run time. `signed` says whether they can be negative, if
    /// they are integers.
    pub fn of_rows(rows: &'a [&'a [Part<'a>]], signed: bool) -> Self {
        Self(Rows::handle(rows, signed))
    }

    /// How many elements it has.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether an element equals `key`.
    ///
    /// A standard set of strings, bytes, integers or addresses answers by its own look-up. Any other
    /// search first takes [`len`](Self::len) from `budget`, wherever the element is.
    #[inline]
    pub fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        self.0.contains(key, budget)
    }

    /// Reads the element at `index`, if there is one. A set, or the values of a repeated header, are
    /// walked that far.
    #[inline]
    pub fn get<R>(
        self,
        index: usize,
        kept: &'a Kept,
        read: impl FnOnce(&[Part<'a>]) -> R,
    ) -> Option<R> {
        let (mut read, mut result) = (Some(read), None);
        self.0.each(index, kept, &mut |element, _| {
            result = read.take().map(|read| read(element));
            ControlFlow::Break(())
        });
        result
    }

    /// Reads each element, in the collection's own order, until `read` breaks.
    #[inline]
    pub fn each<B>(
        self,
        kept: &'a Kept,
        mut read: impl FnMut(&[Part<'a>]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        Map(self.0).each(kept, |element, _| read(element))
    }
}

/// A borrowed map. It is read as a [`List`] is.
#[derive(Clone, Copy)]
pub struct Map<'a>(pub(super) Handle<'a>);

impl<'a> Map<'a> {
    /// The entries of any map. A search compares each key.
    #[inline(always)]
    pub fn iterating<C, K, V>(collection: &'a C) -> Self
    where
        C: Sync + ?Sized,
        K: Inspect + ?Sized + 'a,
        V: Inspect + ?Sized + 'a,
        &'a C: IntoIterator<Item = (&'a K, &'a V), IntoIter: ExactSizeIterator>,
    {
        Self(Handle::new(Pairs(collection, Scan)))
    }

    /// Keys and values whose types are known only at run time. `signed` says whether the keys can be
    /// negative, if they are integers.
    pub fn of_rows(rows: &'a [(&'a [Part<'a>], &'a [Part<'a>])], signed: bool) -> Self {
        Self(Rows::handle(rows, signed))
    }

    /// How many keys it has.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it has `key`. It searches as [`List::contains`] does.
    #[inline]
    pub fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        self.0.contains(key, budget)
    }

    /// Reads the value of `key`, if it has one. It searches as [`List::contains`] does.
    #[inline]
    pub fn get<R>(
        self,
        key: Key<'_>,
        budget: &mut usize,
        kept: &'a Kept,
        read: impl FnOnce(&[Part<'a>]) -> R,
    ) -> Result<Option<R>, Unreadable> {
        let (mut read, mut result) = (Some(read), None);
        self.0.get(key, budget, kept, &mut |value| {
            result = read.take().map(|read| read(value));
        })?;
        Ok(result)
    }

    /// Reads each key and its value, in the map's own order, until `read` breaks.
    #[inline]
    pub fn each<B>(
        self,
        kept: &'a Kept,
        mut read: impl FnMut(&[Part<'a>], &[Part<'a>]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut result = ControlFlow::Continue(());
        self.0.each(0, kept, &mut |key, value| {
            read(key, value).map_break(|stop| result = ControlFlow::Break(stop))
        });
        result
    }
}
