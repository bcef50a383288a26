//! A borrowed collection with its type erased. It is a `dyn` made by hand, since a slice cannot
//! become a trait object.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::ControlFlow;
use core::ptr::NonNull;

use super::kept::Kept;
use super::key::{Key, Unreadable};
use super::part::Part;

/// Takes the row of a key or an element, and the row of its value, which is empty but in a map.
pub(super) type Read<'r, 'a> = dyn FnMut(&[Part<'a>], &[Part<'a>]) -> ControlFlow<()> + 'r;

/// Takes the row of a map's value.
pub(super) type Found<'r, 'a> = dyn FnMut(&[Part<'a>]) + 'r;

/// At most two words that refer to a collection.
///
/// The methods work for any lifetime that the source outlives, which lets a [`Handle`] be covariant.
pub(super) trait Source: Copy + Send + Sync {
    fn len(self) -> usize;

    /// Reads each entry from position `first` on, until `read` breaks.
    fn each<'a>(self, first: usize, kept: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a;

    fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable>;

    /// Calls `found` if a map has `key`.
    fn get<'a>(
        self,
        _key: Key<'_>,
        _budget: &mut usize,
        _kept: &'a Kept,
        _found: &mut Found<'_, 'a>,
    ) -> Result<(), Unreadable>
    where
        Self: 'a,
    {
        Err(Unreadable::Invalid)
    }
}

type Erased = MaybeUninit<[*const (); 2]>;
type Search<T> = Result<T, Unreadable>;

/// One source's methods. Each must be given an [`Erased`] that holds such a source, alive for `'a`.
struct Table<'a> {
    len: unsafe fn(&Erased) -> usize,
    each: unsafe fn(&Erased, usize, &'a Kept, &mut Read<'_, 'a>),
    contains: unsafe fn(&Erased, Key<'_>, &mut usize) -> Search<bool>,
    get: unsafe fn(&Erased, Key<'_>, &mut usize, &'a Kept, &mut Found<'_, 'a>) -> Search<()>,
}

impl<'a> Table<'a> {
    const fn of<S: Source + 'a>() -> Self {
        assert!(size_of::<S>() <= size_of::<Erased>() && align_of::<S>() <= align_of::<Erased>());
        /// # Safety
        ///
        /// `erased` must hold an `S`.
        unsafe fn source<S: Copy>(erased: &Erased) -> S {
            // SAFETY: The caller's promise.
            unsafe { erased.as_ptr().cast::<S>().read() }
        }
        // SAFETY: The closures are called only as the fields' `unsafe fn`s, whose callers promise an `S`.
        unsafe {
            Self {
                len: |erased| source::<S>(erased).len(),
                each: |erased, first, kept, read| source::<S>(erased).each(first, kept, read),
                contains: |erased, key, budget| source::<S>(erased).contains(key, budget),
                get: |erased, key, budget, kept, found| {
                    source::<S>(erased).get(key, budget, kept, found)
                },
            }
        }
    }
}

/// Any [`Source`] that outlives `'a`.
#[derive(Clone, Copy)]
pub(super) struct Handle<'a> {
    source: Erased,
    /// The table of `source`'s type, in static memory.
    table: NonNull<Table<'static>>,
    borrow: PhantomData<&'a ()>,
}

// SAFETY: Every source is `Send`, and a table is constant.
unsafe impl Send for Handle<'_> {}
// SAFETY: Every source is `Sync`, and a table is constant.
unsafe impl Sync for Handle<'_> {}

impl<'a> Handle<'a> {
    #[inline(always)]
    pub(super) fn new<S: Source + 'a>(source: S) -> Self {
        let table: &'a Table<'a> = const { &Table::of::<S>() };
        let mut erased = Erased::uninit();
        // SAFETY: `Table::of` does not compile unless an `S` fits.
        unsafe { erased.as_mut_ptr().cast::<S>().write(source) };
        Self {
            source: erased,
            table: NonNull::from(table).cast(),
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    fn table(&self) -> &Table<'a> {
        // SAFETY: It is a constant. It was made for `'a` or a longer lifetime, and a source's methods
        // are the same code for each lifetime that it outlives.
        unsafe { self.table.cast().as_ref() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        // SAFETY: The table is that of `source`, which outlives `'a`.
        unsafe { (self.table().len)(&self.source) }
    }

    #[inline]
    pub(super) fn each(&self, first: usize, kept: &'a Kept, read: &mut Read<'_, 'a>) {
        // SAFETY: As in `len`.
        unsafe { (self.table().each)(&self.source, first, kept, read) }
    }

    #[inline]
    pub(super) fn contains(&self, key: Key<'_>, budget: &mut usize) -> Search<bool> {
        // SAFETY: As in `len`.
        unsafe { (self.table().contains)(&self.source, key, budget) }
    }

    #[inline]
    pub(super) fn get(
        &self,
        key: Key<'_>,
        budget: &mut usize,
        kept: &'a Kept,
        found: &mut Found<'_, 'a>,
    ) -> Search<()> {
        // SAFETY: As in `len`.
        unsafe { (self.table().get)(&self.source, key, budget, kept, found) }
    }
}
