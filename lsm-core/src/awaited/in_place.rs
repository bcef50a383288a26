//! Holds a module's future, whose type the caller cannot know, without allocating if it is small.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::marker::{PhantomData, PhantomPinned};
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll};

/// Room for a future that holds a few arguments and awaits a channel or a lock.
#[repr(C, align(16))]
struct Bytes([u8; 128]);

/// The type of a module's future, erased.
type Occupant<'call, R> = dyn Future<Output = R> + Send + 'call;

type Retype<'call, R> = fn(NonNull<Bytes>) -> NonNull<Occupant<'call, R>>;

/// A pinned place for one future.
struct Room<'call, R> {
    bytes: MaybeUninit<Bytes>,
    /// Set while `bytes` holds a future, and gives it its type back.
    occupant: Option<Retype<'call, R>>,
    _pinned: PhantomPinned,
    /// The future need not be `Sync`.
    owns: PhantomData<Box<Occupant<'call, R>>>,
}

impl<R> Room<'_, R> {
    /// Takes no reference to the bytes, which the future may have pointers into.
    #[inline(always)]
    fn place(&mut self) -> NonNull<Bytes> {
        // SAFETY: a field of a reference is not null.
        unsafe { NonNull::new_unchecked((&raw mut self.bytes).cast()) }
    }
}

impl<R> Drop for Room<'_, R> {
    #[inline]
    fn drop(&mut self) {
        if let Some(occupant) = self.occupant.take() {
            // SAFETY: the room holds a future of this type, and `take` has given it up.
            unsafe { occupant(self.place()).drop_in_place() };
        }
    }
}

/// One module's turn in an async hook: an empty, pinned room for its future.
pub struct Turn<'poll, 'waker, 'call, R> {
    room: &'poll mut Room<'call, R>,
    context: &'poll mut Context<'waker>,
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
        let Self { room, context } = self;
        room.occupant = Some(|place| place.cast::<F>());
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

/// Gives `begin` a [`Turn`] when first polled, then stands for the future that it started.
pub(super) struct InPlace<'call, R, F> {
    begin: Option<F>,
    room: Room<'call, R>,
}

impl<'call, R, F: FnOnce(Turn<'_, '_, 'call, R>) -> Poll<R>> InPlace<'call, R, F> {
    #[inline(always)]
    pub(super) fn new(begin: F) -> Self {
        Self {
            begin: Some(begin),
            room: Room {
                bytes: MaybeUninit::uninit(),
                occupant: None,
                _pinned: PhantomPinned,
                owns: PhantomData,
            },
        }
    }
}

impl<'call, R, F: FnOnce(Turn<'_, '_, 'call, R>) -> Poll<R>> Future for InPlace<'call, R, F> {
    type Output = R;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R> {
        // SAFETY: the room is never moved out, and `begin` is not pinned.
        let Self { begin, room } = unsafe { self.get_unchecked_mut() };
        if let Some(begin) = begin.take() {
            return begin(Turn { room, context });
        }
        let occupant = room
            .occupant
            .expect("a module's future was polled after it ended");
        // SAFETY: the room holds a future of this type, pinned since its first poll.
        unsafe { Pin::new_unchecked(occupant(room.place()).as_mut()) }.poll(context)
    }
}
