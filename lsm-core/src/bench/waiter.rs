//! Runs a future to its end on the calling thread, with no runtime.

use alloc::sync::Arc;
use alloc::task::Wake;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::sync::{Condvar, Mutex, PoisonError};

/// A future that needs this thread in order to be woken would wait for ever.
const PATIENCE: Duration = Duration::from_secs(1);

/// A future waited, and nothing woke it.
pub struct Stalled;

/// Polls futures, and sleeps while they wait.
pub struct Waiter {
    signal: Arc<Signal>,
    waker: Waker,
}

#[derive(Default)]
struct Signal {
    woken: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.woken.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.changed.notify_one();
    }
}

impl Waiter {
    pub(super) fn new() -> Self {
        let signal = Arc::<Signal>::default();
        let waker = Arc::clone(&signal).into();
        Self { signal, waker }
    }

    /// The output of `future`.
    #[inline(always)]
    pub fn finish<F: Future>(&self, future: F) -> Result<F::Output, Stalled> {
        let mut future = pin!(future);
        let first = future.as_mut().poll(&mut self.context());
        self.go_on(first, |context| future.as_mut().poll(context))
    }

    #[inline(always)]
    pub(super) fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// The output of a future whose first poll gave `first`.
    #[inline(always)]
    pub(super) fn go_on<T>(
        &self,
        first: Poll<T>,
        resume: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Result<T, Stalled> {
        match first {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => self.wait(resume),
        }
    }

    #[cold]
    #[inline(never)]
    fn wait<T>(&self, mut resume: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Result<T, Stalled> {
        let Signal { woken, changed } = &*self.signal;
        loop {
            let woken = woken.lock().unwrap_or_else(PoisonError::into_inner);
            let waited = changed.wait_timeout_while(woken, PATIENCE, |woken| !*woken);
            let (mut woken, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if !core::mem::take(&mut *woken) {
                return Err(Stalled);
            }
            drop(woken);
            if let Poll::Ready(output) = resume(&mut self.context()) {
                return Ok(output);
            }
        }
    }
}
