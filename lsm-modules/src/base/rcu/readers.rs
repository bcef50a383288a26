//! One record for each thread that reads, and the lending of retired values to them.

#![deny(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, compiler_fence, fence};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{iter, mem, ptr};

use super::barrier;

type Retired = Arc<dyn Send + Sync>;

/// The thread holds retired values.
const LENT: u8 = 1;
/// The thread must fence as it enters and leaves.
const FENCE: u8 = 2;
/// The thread is exiting, and gives the record back after this read.
const EXITING: u8 = 4;

/// Aligned so that no two threads write to one cache line, or to a prefetched pair.
#[repr(align(128))]
pub(super) struct Reader {
    /// Live guards. Only the owning thread writes it.
    depth: AtomicUsize,
    /// Reasons to leave the fast path.
    attention: AtomicU8,
    claimed: AtomicBool,
    /// The owner may be in a read that it entered without a fence.
    unfenced: AtomicBool,
    lent: Mutex<Vec<Retired>>,
}

/// Records are reused and never freed, so a writer can scan them without a lock, after `fork` too.
struct Pool {
    readers: [Reader; 256],
    next: OnceLock<Box<Pool>>,
}

static POOL: Pool = Pool::new();
/// Stands in for the record of a thread that has none, and sends it down the slow path.
static UNCLAIMED: Reader = Reader::new(FENCE);

thread_local! {
    static CURRENT: Cell<&'static Reader> = const { Cell::new(&UNCLAIMED) };
    // Apart from `CURRENT`, because a key with a destructor is checked at every access.
    static ON_EXIT: OnExit = const { OnExit };
}

impl Pool {
    const fn new() -> Self {
        Self {
            readers: [const { Reader::new(0) }; _],
            next: OnceLock::new(),
        }
    }

    fn claim() -> &'static Reader {
        let mut pool = &POOL;
        loop {
            let take = |r: &&Reader| !r.claimed.load(Relaxed) && !r.claimed.swap(true, Acquire);
            if let Some(reader) = pool.readers.iter().find(take) {
                return reader;
            }
            pool = pool.next.get_or_init(Self::boxed);
        }
    }

    // Out of line, to keep a pool's worth of stack out of `claim`.
    #[inline(never)]
    fn boxed() -> Box<Self> {
        Box::new(Self::new())
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static Reader> {
    iter::successors(Some(&POOL), |pool| pool.next.get().map(Box::as_ref))
        .flat_map(|pool| &pool.readers)
}

impl Reader {
    const fn new(attention: u8) -> Self {
        Self {
            depth: AtomicUsize::new(0),
            attention: AtomicU8::new(attention),
            claimed: AtomicBool::new(false),
            unfenced: AtomicBool::new(false),
            lent: Mutex::new(Vec::new()),
        }
    }

    #[inline(always)]
    pub(super) fn enter() -> &'static Self {
        let reader = CURRENT.get();
        let depth = reader.depth.load(Relaxed);
        reader.depth.store(depth.wrapping_add(1), Release);
        compiler_fence(SeqCst);
        reader
    }

    #[inline(always)]
    pub(super) fn needs_attention(&self) -> bool {
        self.attention.load(Relaxed) != 0
    }

    /// Completes `enter` with a real fence, and returns the record that counts the read.
    #[cold]
    #[inline(never)]
    pub(super) fn enter_slowly(&'static self) -> &'static Self {
        if !ptr::eq(self, &UNCLAIMED) {
            fence(SeqCst);
            return self;
        }
        let reader = Pool::claim();
        reader.unfenced.store(true, Relaxed);
        reader.depth.store(1, Release);
        CURRENT.set(reader);
        fence(SeqCst);
        if barrier::refused() {
            reader.start_fencing();
        }
        if ON_EXIT.try_with(|_| ()).is_err() {
            reader.attention.fetch_or(EXITING, Relaxed);
        }
        reader
    }

    #[inline(always)]
    pub(super) fn leave(&self) {
        let depth = self.depth.load(Relaxed);
        self.depth.store(depth.wrapping_sub(1), Release);
        compiler_fence(SeqCst);
        if self.needs_attention() {
            self.leave_slowly();
        }
    }

    #[cold]
    #[inline(never)]
    fn leave_slowly(&self) {
        if self.depth.load(Relaxed) != 0 {
            return;
        }
        let attention = self.attention.load(Relaxed);
        if attention & (FENCE | EXITING) != 0 {
            self.unfenced.store(false, Release);
        }
        // A writer that lends after this fence sees that we have left, and takes its loan back.
        fence(SeqCst);
        let mut retired = Vec::new();
        if self.attention.load(Relaxed) & LENT != 0 {
            let mut lent = self.lent();
            self.attention.fetch_and(!LENT, Relaxed);
            retired = mem::take(&mut *lent);
        }
        if attention & EXITING != 0 {
            self.attention.fetch_and(!EXITING, Relaxed);
            CURRENT.set(&UNCLAIMED);
            self.claimed.store(false, Release);
        }
        // Last, because a destructor may read or write a cell.
        drop(retired);
    }

    pub(super) fn start_fencing(&self) {
        self.attention.fetch_or(FENCE, Relaxed);
    }

    /// `ordered` says that the count can be trusted even if the owner does not fence.
    fn may_be_reading(&self, ordered: bool) -> bool {
        (!ordered && self.unfenced.load(Acquire)) || self.depth.load(Acquire) != 0
    }

    fn lent(&self) -> MutexGuard<'_, Vec<Retired>> {
        self.lent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct OnExit;

impl Drop for OnExit {
    fn drop(&mut self) {
        let reader = CURRENT.get();
        if !ptr::eq(reader, &UNCLAIMED) {
            reader.attention.fetch_or(EXITING, Relaxed);
            reader.leave_slowly();
        }
    }
}

/// Drops `value`, which no cell points to any more, once no thread can be reading it.
///
/// `fenced` says that only readers that fence have seen it.
pub(super) fn retire(value: Retired, fenced: bool) {
    // If anything below unwinds, a leak is the safe outcome.
    let value = mem::ManuallyDrop::new(value);
    let ordered = barrier::fence_all_threads() || fenced;
    let borrowers: Vec<_> = all().filter(|r| r.may_be_reading(ordered)).collect();
    for reader in &borrowers {
        let mut lent = reader.lent();
        lent.push(Arc::clone(&value));
        reader.attention.fetch_or(LENT, Relaxed);
    }
    if !borrowers.is_empty() {
        // Whoever is still reading after this will see the loan as it leaves. The rest may not.
        let ordered = barrier::fence_all_threads() || fenced;
        for reader in borrowers.iter().filter(|r| !r.may_be_reading(ordered)) {
            reader.lent().retain(|lent| !Arc::ptr_eq(lent, &value));
        }
    }
    drop(mem::ManuallyDrop::into_inner(value));
}
