//! Sharing the server's threads among users.
//!
//! A lane gets another thread only while it holds fewer than are free. Its other requests wait in a
//! queue, without a thread, so its slow requests hold up nobody else's.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use foldhash::HashMap;
use lsm_modules::Uid;

pub const THREADS: usize = 16;
/// The kernel wakes the thread that has waited longest, whose caches are coldest. So only this many
/// wait for it, and the others rest until they are needed.
const LISTENERS: usize = 4;
/// A resting thread cannot see the mount go, so it listens again after this long.
const REST: Duration = Duration::from_millis(200);

/// Whose request it is. A user's requests by name do not queue behind its reads, writes and syncs,
/// since the kernel may keep a directory locked against others until they are answered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Names(Uid),
    OpenFiles(Uid),
    /// Freeing removed files, which the kernel asks for in nobody's name.
    Freeing,
}

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    idle: Condvar,
    needed: Condvar,
}

#[derive(Default)]
struct State {
    lanes: HashMap<Lane, Queue>,
    running: usize,
    resting: usize,
    is_closed: bool,
}

impl State {
    fn listening(&self) -> usize {
        THREADS - self.running - self.resting
    }
}

#[derive(Default)]
struct Queue {
    running: usize,
    waiting: VecDeque<Job>,
}

impl Queue {
    fn may_start(&self, all_running: usize) -> bool {
        self.running == 0 || self.running + all_running < THREADS
    }
}

impl Turns {
    /// As [`run`](Self::run), and then lets this thread rest if enough others listen.
    pub fn serve(&self, lane: Lane, data: &[u8], job: impl FnOnce(&[u8]) + Send + 'static) {
        self.run(lane, data, job);
        self.rest_if_spare();
    }

    /// Runs `job` now, or leaves it to a thread that already works for `lane`; only then is `data`
    /// copied. Once closed it drops the job, which fails its request.
    pub fn run(&self, lane: Lane, data: &[u8], job: impl FnOnce(&[u8]) + Send + 'static) {
        let mut guard = self.state();
        let state = &mut *guard;
        if state.is_closed {
            return;
        }
        let queue = state.lanes.entry(lane).or_default();
        if !queue.may_start(state.running) {
            let data = data.to_vec();
            return queue.waiting.push_back(Box::new(move || job(&data)));
        }
        queue.running += 1;
        state.running += 1;
        if state.listening() == 0 {
            self.needed.notify_one();
        }
        drop(guard);

        job(data);
        while let Some(job) = self.next(lane) {
            job();
        }
    }

    fn rest_if_spare(&self) {
        let mut state = self.state();
        if state.listening() > LISTENERS && !state.is_closed {
            state.resting += 1;
            let woken = self.needed.wait_timeout(state, REST);
            woken.expect("a request panicked").0.resting -= 1;
        }
    }

    /// The lane's next job, or `None` with the thread given back.
    fn next(&self, lane: Lane) -> Option<Job> {
        let state = &mut *self.state();
        let queue = state.lanes.get_mut(&lane)?;
        queue.running -= 1;
        if queue.may_start(state.running - 1)
            && let Some(job) = queue.waiting.pop_front()
        {
            queue.running += 1;
            return Some(job);
        }
        if queue.running == 0 {
            state.lanes.remove(&lane);
        }
        state.running -= 1;
        if state.is_closed {
            self.idle.notify_all();
        }
        None
    }

    /// Starts no more requests, and waits for those that run. Gives how many still do.
    pub fn close(&self, patience: Duration) -> usize {
        let mut state = self.state();
        state.is_closed = true;
        for queue in state.lanes.values_mut() {
            queue.waiting.clear();
        }
        let idle = self
            .idle
            .wait_timeout_while(state, patience, |state| state.running > 0);
        idle.expect("a request panicked").0.running
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a request panicked")
    }
}
