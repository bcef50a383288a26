//! Holds a module's future, whose type the caller cannot know, without allocating if it is small.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::marker::{PhantomData, PhantomPinned};
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll};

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

/// A pinned place for one future, which is `Send`.
struct Room<R> {
    bytes: UnsafeCell<MaybeUninit<Bytes>>,
    /// Set while `bytes` holds a future.
    occupant: Option<Occupant<R>>,
    _pinned: PhantomPinned,
}

impl<R> Room<R> {
    /// Takes no reference to the bytes, which the future may have pointers into.
    #[inline(always)]
    fn place(&self) -> NonNull<Bytes> {
        NonNull::from_ref(&self.bytes).cast()
    }

    #[inline(always)]
    fn vacate(&mut self) {
        if let Some(occupant) = self.occupant.take() {
            // SAFETY: the room holds a future of this type, and `take` has given it up.
            _ = unsafe { occupant(self.place(), None) };
        }
    }
}

/// One module's turn in an async hook: an empty, pinned room for its future.
pub struct Turn<'poll, 'waker, 'call, R> {
    room: &'poll mut Room<R>,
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
        let Self { room, context, .. } = self;
        room.occupant = Some(occupant::<F>);
        let mut place = room.place().cast::<F>();
        // SAFETY: the room is empty and `F` fits. The room is pinned, and drops the future in place.
        let poll = unsafe {
            place.write(future);
            Pin::new_unchecked(place.as_mut()).poll(context)
        };
        if poll.is_ready() {
            room.occupant = None;
            // SAFETY: the room has just given the future up.
            unsafe { place.drop_in_place() };
        }
        poll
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
pub struct Lender<'m, C, R> {
    room: Room<R>,
    call: UnsafeCell<C>,
    modules: PhantomData<fn(&'m ()) -> &'m ()>,
}

impl<'m, C, R> Lender<'m, C, R> {
    #[inline(always)]
    pub(crate) fn new(call: C) -> Self {
        Self {
            room: Room {
                bytes: UnsafeCell::new(MaybeUninit::uninit()),
                occupant: None,
                _pinned: PhantomPinned,
            },
            call: UnsafeCell::new(call),
            modules: PhantomData,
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
        let Self { room, call, .. } = unsafe { self.get_unchecked_mut() };
        room.vacate();
        let turn = Turn {
            room,
            context,
            call: PhantomData,
        };
        // SAFETY: the call is pinned, and with the room vacant nothing else borrows it.
        unsafe { &mut *call.get() }.begin(module, turn)
    }

    /// Polls the future that [`begin`](Self::begin) left pending.
    pub(crate) fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R> {
        let occupant = self.room.occupant.expect("no module's future is pending");
        // SAFETY: the room holds a future of this type, pinned since its first poll.
        unsafe { occupant(self.room.place(), Some(context)) }
    }

    /// Takes the call back from any future.
    #[inline(always)]
    pub(crate) fn call(self: Pin<&mut Self>) -> &C {
        // SAFETY: nothing is moved out.
        let Self { room, call, .. } = unsafe { self.get_unchecked_mut() };
        room.vacate();
        call.get_mut()
    }
}

impl<C, R> Drop for Lender<'_, C, R> {
    #[inline]
    fn drop(&mut self) {
        self.room.vacate();
    }
}
