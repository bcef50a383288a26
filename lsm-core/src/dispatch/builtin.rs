//! The `builtin(..)` list, as a type.

use alloc::vec::Vec;
use core::any::TypeId;
use core::marker::PhantomData;

use crate::set::hook::Declared;
use crate::set::module::Module;

/// The end of the list.
#[derive(Debug)]
pub enum End {}

/// The module type `M`, then the list `Rest`.
pub struct Then<M, Rest>(PhantomData<fn() -> (M, Rest)>);

/// Compiles only if `M` can be in the list of the set `S`.
pub const fn is_entry<M: Module<S>, S: Declared>() -> bool {
    true
}

/// Stands for the result of [`is_entry`]. If that does not compile, the list has no type, and the
/// compiler says nothing more of it at each hook.
pub enum Checked<const IS_ENTRY: bool> {}

/// Makes a [`Checked`] entry part of a list.
pub trait Prepend {
    /// `M`, then the list `Rest`.
    type Then<M, Rest>;
}

impl Prepend for Checked<true> {
    type Then<M, Rest> = Then<M, Rest>;
}

/// A list of module types.
pub trait List: sealed::Sealed + 'static {
    /// How many there are.
    const LEN: usize;

    /// Appends each type, in order.
    fn push_types(types: &mut Vec<TypeId>);
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::End {}
    impl<M, Rest> Sealed for super::Then<M, Rest> {}
}

impl List for End {
    const LEN: usize = 0;

    fn push_types(_: &mut Vec<TypeId>) {}
}

impl<M: 'static, Rest: List> List for Then<M, Rest> {
    const LEN: usize = 1 + Rest::LEN;

    fn push_types(types: &mut Vec<TypeId>) {
        types.push(TypeId::of::<M>());
        Rest::push_types(types);
    }
}
