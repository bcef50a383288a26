//! What `#[inspect(with = function)]` expands to.
//!
//! A visitor borrows each part for as long as the inspected value. What the function returns is either
//! such a borrow, or is owned and must be kept. [`Returned`] has a method for each kind of borrow,
//! and otherwise dereferences to [`Owned`].

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::cell::Cell;
use core::ops::Deref;

use super::part::{Part, with_parts};
use super::traits::{Inspect, Visitor};
use super::types::Type;

/// The shape of what `function` returns.
pub const fn returned_type<'a, T: ?Sized + 'a, R: Inspect>(_function: fn(&'a T) -> R) -> Type {
    R::TYPE
}

/// Skips the places of what `function` returns.
#[inline(always)]
pub fn returned_absent<'a, 'v, T: ?Sized + 'a, R: Inspect>(
    _function: fn(&'a T) -> R,
    visitor: &mut impl Visitor<'v>,
) {
    visitor.absent::<R>();
}

/// What the function returned.
pub struct Returned<T>(Owned<T>);

impl<T> Returned<T> {
    /// Wraps `value`.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self(Owned(Cell::new(Some(value))))
    }
}

impl<T> Deref for Returned<T> {
    type Target = Owned<T>;

    #[inline(always)]
    fn deref(&self) -> &Owned<T> {
        &self.0
    }
}

impl<'a, T: Inspect + ?Sized> Returned<&'a T> {
    /// Visits what it refers to.
    #[inline(always)]
    pub fn __lsm_visit(self, visitor: &mut impl Visitor<'a>) {
        self.0.take().inspect(visitor);
    }
}

impl<'a, T: Inspect + ?Sized> Returned<Option<&'a T>> {
    /// Visits what it refers to.
    #[inline(always)]
    pub fn __lsm_visit(self, visitor: &mut impl Visitor<'a>) {
        visitor.option(self.0.take());
    }
}

impl<'a, T: Inspect + ToOwned<Owned: 'static> + ?Sized> Returned<Cow<'a, T>> {
    /// Visits what it refers to, or keeps what it owns.
    #[inline(always)]
    pub fn __lsm_visit(self, visitor: &mut impl Visitor<'a>) {
        let value: &'a T = match self.0.take() {
            Cow::Borrowed(value) => value,
            Cow::Owned(value) => visitor.kept().keep(value).borrow(),
        };
        value.inspect(visitor);
    }
}

/// Any other result, which must borrow nothing. It is in a cell, to be moved from behind `Deref`.
pub struct Owned<T>(Cell<Option<T>>);

impl<T> Owned<T> {
    #[inline(always)]
    fn take(&self) -> T {
        self.0.take().expect("a result is visited once")
    }
}

impl<T: Inspect + 'static> Owned<T> {
    /// Visits it, and keeps it if its parts borrow from it.
    #[inline(always)]
    pub fn __lsm_visit<'a>(&self, visitor: &mut impl Visitor<'a>) {
        if const { !is_numeric(&T::TYPE) } {
            return visitor.kept().keep(self.take()).inspect(visitor);
        }
        with_parts(&self.take(), |row, _| {
            for part in row {
                // If `T` lies, the visitor gets too few calls, and knows it.
                if let Part::Integer(bits) = *part {
                    visitor.integer(bits);
                }
            }
        });
    }
}

const fn is_numeric(ty: &Type) -> bool {
    use Type::{Bool, Char, Duration, Enum, Float, Integer, Time};
    matches!(
        ty,
        Integer { .. } | Bool | Enum { .. } | Float | Char | Duration | Time
    )
}
