//! Room for values that are made while something is inspected.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::any::Any;
use core::cell::{Cell, OnceCell, RefCell, UnsafeCell};
use core::mem::{self, ManuallyDrop, MaybeUninit};

const WORDS: usize = 32;

/// Not boxes, as moving one invalidates references to its contents.
type Heap = RefCell<Vec<Rc<dyn Any>>>;

/// Holds what an [`Inspect`](super::Inspect) computes, so that a [`Visitor`](super::Visitor) can
/// borrow it for as long as the value itself. It costs nothing until it is used.
pub struct Kept {
    /// For small values that need no `drop`.
    words: UnsafeCell<[MaybeUninit<u64>; WORDS]>,
    words_used: Cell<usize>,
    /// One word, as every call that lends a collection must clear it.
    heap: ManuallyDrop<OnceCell<Box<Heap>>>,
}

impl Kept {
    /// Room with nothing in it.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            // One `uninit` for the whole array is folded into a constant, and then filled with zeros.
            words: UnsafeCell::new([const { MaybeUninit::uninit() }; WORDS]),
            words_used: Cell::new(0),
            heap: ManuallyDrop::new(OnceCell::new()),
        }
    }

    /// Holds `value` until `self` is dropped.
    #[inline]
    pub fn keep<T: 'static>(&self, value: T) -> &T {
        let start = self.words_used.get();
        let end = start + size_of::<T>().div_ceil(size_of::<u64>());
        if !mem::needs_drop::<T>() && align_of::<T>() <= align_of::<u64>() && end <= WORDS {
            self.words_used.set(end);
            // SAFETY: Words `start..end` are in bounds, aligned for a `T` and large enough. They are
            // handed out only this once, and `self` cannot move while they are borrowed.
            return unsafe {
                let place = self.words.get().cast::<u64>().add(start).cast::<T>();
                place.write(value);
                &*place
            };
        }
        let shared = Rc::new(value);
        let place = Rc::as_ptr(&shared);
        let heap = self.heap.get_or_init(Box::default);
        heap.borrow_mut().push(shared);
        // SAFETY: `heap` owns the value, and lets go of nothing until `self` is dropped.
        unsafe { &*place }
    }
}

impl Default for Kept {
    fn default() -> Self {
        Self::new()
    }
}

/// By hand, so that the compiler sees that an unused one needs no call.
impl Drop for Kept {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free(_: OnceCell<Box<Heap>>) {}

        if self.heap.get().is_some() {
            free(mem::take(&mut self.heap));
        }
    }
}
