//! The `builtin(..)` list, as a type.

use alloc::vec::Vec;
use core::any::TypeId;
use core::marker::PhantomData;

/// The end of the list.
#[derive(Debug)]
pub enum End {}

/// The module type `M`, then the list `Rest`.
pub struct Then<M, Rest>(PhantomData<fn() -> (M, Rest)>);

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
