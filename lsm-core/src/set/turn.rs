//! Holds a module's future, whose type the caller cannot know, without allocating if it is small.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::marker::{PhantomData, PhantomPinned};
use core::mem::{self, MaybeUninit};
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll};

use super::outcome::unlikely;

/// Room for a future that holds a few arguments and awaits a channel or a lock.
#[repr(C, align(16))]
struct Bytes([u8; 128]);

/// Polls the future at a place or, given no context, drops it.
type Occupant<R> = unsafe fn(NonNull<Bytes>, Option<&mut Context<'_>>) -> Poll<R>;

/// # Safety
///
/// `place` must hold a pinned `F`, and is vacant once that has been dropped.
unsafe fn occupant<F: Future>(
    place: NonNull<Bytes>,
    context: Option<&mut Context<'_>>,
) -> Poll<F::Output> {
    let mut future = place.cast::<F>();
    match context {
        // SAFETY: the caller's promise.
        Some(context) => unsafe { Pin::new_unchecked(future.as_mut()) }.poll(context),
        None => {
            // SAFETY: the caller's promise.
            unsafe { future.drop_in_place() };
            Poll::Pending
        }
    }
}

/// A pinned place for one future, which is `Send`. No reference is taken to the bytes inside, which the
/// future may have pointers into.
type Place = MaybeUninit<UnsafeCell<Bytes>>;

/// One module's turn in an async hook: an empty, pinned place for its future.
pub struct Turn<'poll, 'waker, 'call, R> {
    place: &'poll Place,
    occupant: &'poll mut Option<Occupant<R>>,
    context: &'poll mut Context<'waker>,
    /// Invariant, so that the future can borrow nothing for less than `'call`.
    call: PhantomData<fn(&'call ()) -> &'call ()>,
}

impl<'call, R> Turn<'_, '_, 'call, R> {
    /// Polls `future` for the first time, while its type is still known.
    #[inline(always)]
    pub fn start<F: Future<Output = R> + Send + 'call>(self, future: F) -> Poll<R> {
        if const { fits::<F>() } {
            self.occupy(future)
        } else {
            self.occupy(Box::pin(future))
        }
    }

    #[inline(always)]
    fn occupy<F: Future<Output = R> + Send + 'call>(self, future: F) -> Poll<R> {
        assert!(fits::<F>());
        let mut place = NonNull::from_ref(self.place).cast::<F>();
        // SAFETY: the place is empty and `F` fits.
        unsafe { place.write(future) };
        let started = Started(place);
        // SAFETY: the place is pinned, and the future is dropped there, by `started` or as the occupant.
        let poll = unsafe { Pin::new_unchecked(place.as_mut()) }.poll(self.context);
        if poll.is_pending() {
            mem::forget(started);
            *self.occupant = Some(occupant::<F>);
        }
        poll
    }
}

/// Drops a future in its first poll, unless it is left pending: so also if it panics.
struct Started<F>(NonNull<F>);

impl<F> Drop for Started<F> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the place holds this future, and nothing else knows of it.
        unsafe { self.0.drop_in_place() };
    }
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Bytes>() && align_of::<F>() <= align_of::<Bytes>()
}

/// A call that can be lent to the future of a module of type `M`, which gives an `R`.
pub trait Begin<'module, M: ?Sized, R> {
    /// Passes the arguments to one module, and its future to `turn`.
    fn begin<'call>(&'call mut self, module: &'module M, turn: Turn<'_, '_, 'call, R>) -> Poll<R>;
}

/// A call, and the future that it is lent to for now.
///
/// `begin` is generic over `'call`, so its future is good for as long as the call's own borrows and
/// `'m` are. It is dropped before the call is used again or dropped.
#[repr(C)] // With the empty `occupant` next to `place`, the compiler would clear both.
pub struct Lender<'m, C, R> {
    /// Set while `place` holds a future that has been left pending.
    occupant: Option<Occupant<R>>,
    call: UnsafeCell<C>,
    place: Place,
    modules: PhantomData<fn(&'m ()) -> &'m ()>,
    _pinned: PhantomPinned,
}

impl<'m, C, R> Lender<'m, C, R> {
    #[inline(always)]
    pub(crate) fn new(call: C) -> Self {
        Self {
            place: MaybeUninit::uninit(),
            occupant: None,
            call: UnsafeCell::new(call),
            modules: PhantomData,
            _pinned: PhantomPinned,
        }
    }

    /// Starts `module`'s future, in place of any other.
    #[inline(always)]
    pub(crate) fn begin<M: ?Sized>(
        self: Pin<&mut Self>,
        module: &'m M,
        context: &mut Context<'_>,
    ) -> Poll<R>
    where
        C: Begin<'m, M, R>,
    {
        // SAFETY: nothing is moved out.
        let this = unsafe { self.get_unchecked_mut() };
        this.vacate();
        let turn = Turn {
            place: &this.place,
            occupant: &mut this.occupant,
            context,
            call: PhantomData,
        };
        // SAFETY: the call is pinned, and with the place vacant nothing else borrows it.
        unsafe { &mut *this.call.get() }.begin(module, turn)
    }

    /// Polls the future that [`begin`](Self::begin) left pending.
    pub(crate) fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R> {
        let occupant = self.occupant.expect("no module's future is pending");
        // SAFETY: the place holds a future of this type, pinned since its first poll.
        unsafe { occupant(NonNull::from_ref(&self.place).cast(), Some(context)) }
    }

    /// Takes the call back from any future.
    #[inline(always)]
    pub(crate) fn call(self: Pin<&mut Self>) -> &C {
        // SAFETY: nothing is moved out.
        let this = unsafe { self.get_unchecked_mut() };
        this.vacate();
        this.call.get_mut()
    }

    /// Whether no future is pending.
    #[inline(always)]
    pub(crate) fn is_vacant(&self) -> bool {
        self.occupant.is_none()
    }

    #[inline(always)]
    fn vacate(&mut self) {
        if let Some(occupant) = self.occupant {
            unlikely();
            self.occupant = None;
            // SAFETY: the place holds a future of this type, which has just been given up.
            _ = unsafe { occupant(NonNull::from_ref(&self.place).cast(), None) };
        }
    }
}

impl<C, R> Drop for Lender<'_, C, R> {
    #[inline]
    fn drop(&mut self) {
        self.vacate();
    }
}
