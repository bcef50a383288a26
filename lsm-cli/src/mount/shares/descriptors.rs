//! Sharing the server's descriptors among users. It holds one for each file that a client has
//! open, or still uses after removing it.

use std::collections::HashMap;
use std::io;
use std::sync::{Mutex, MutexGuard};

use lsm_modules::Uid;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit, setrlimit};

pub struct Descriptors {
    /// How many the server keeps for its own work.
    pub own: usize,
    /// How many only root may take, if other users are served.
    roots: Option<usize>,
    state: Mutex<State>,
}

struct State {
    free: usize,
    held: HashMap<Holder, usize>,
}

/// Whose share a descriptor comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    User(Uid),
    /// The server cannot tell who keeps a removed file in use. It need not be whoever removed it.
    RemovedFiles,
    /// Inodes that only a descriptor keeps from being confused with later ones of their numbers.
    KnownInodes,
}

/// The right to hold one descriptor.
pub struct Lease {
    from: &'static Descriptors,
    holder: Holder,
}

impl Descriptors {
    /// Raises the process's limit as far as it goes, and divides it.
    pub fn new(serves_others: bool) -> io::Result<Self> {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit)?;
        let all = limit.maximum.map_or(usize::MAX, |all| all as usize);
        let own = (all / 2).min(512);
        let (free, held) = (all - own, HashMap::new());
        Ok(Self {
            own,
            roots: serves_others.then_some(free / 8),
            state: Mutex::new(State { free, held }),
        })
    }

    /// A holder other than root gets one only while holding fewer than are left.
    pub fn lease(&'static self, holder: Holder) -> io::Result<Lease> {
        let mut state = self.state();
        let must_remain = match self.roots {
            Some(roots) if holder != Holder::User(Uid::ROOT) => {
                roots + state.held.get(&holder).unwrap_or(&0)
            }
            _ => 0,
        };
        if state.free <= must_remain {
            return Err(Errno::MFILE.into());
        }
        state.free -= 1;
        *state.held.entry(holder).or_default() += 1;
        Ok(Lease { from: self, holder })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a request panicked")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.from.state();
        state.free += 1;
        if let Some(held @ 2..) = state.held.remove(&self.holder) {
            state.held.insert(self.holder, held - 1);
        }
    }
}
