//! The security server: a policy in force, with its SIDs and its cache.

mod avc;
mod cache;
mod check;
mod classes;
mod client;
mod labels;
mod lock;
#[cfg(feature = "std")]
mod objects;
#[cfg(feature = "std")]
mod quiet;
#[cfg(feature = "std")]
mod records;
mod sids;
#[cfg(feature = "std")]
mod texts;

pub use avc::Denial;
pub(crate) use avc::{About, Object};
pub(crate) use check::Party;
pub(crate) use classes::{ClassIndex, Request};
pub use client::Client;
pub(crate) use sids::SidIndex;
#[cfg(feature = "std")]
pub(crate) use {objects::errno, records::Actor};

use super::policy::PolicyCapability;
use super::{Error, HashMap, Policy};
use crate::Errno;
use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use cache::Cache;
use classes::Classes;
use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use lock::{Lock, ReadGuard, WriteGuard};
use sids::{MAX_CONTEXTS, Sids};

/// A short name for a context in one [`Server`]. It lasts as long as the server, across reloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sid {
    server: u32,
    index: SidIndex,
}

/// One or more permissions of a class, in one [`Server`]. They too last across reloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions {
    server: u32,
    request: Request,
}

/// Counts from one the changes that can alter an answer, in the high half of a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Generation(u64);

impl Generation {
    const STEP: u64 = 1 << 32;
    /// The count stops here rather than wrap, so this value says nothing about changes.
    pub const LAST: Self = Self(!0 << 32);

    #[inline(always)]
    pub fn high_bits(self) -> u64 {
        self.0
    }
}

/// A policy in force: what the kernel's security server and libselinux's AVC are together.
///
/// Any number of threads may ask while others reload. Once a call that changes the policy, a
/// boolean or the mode has returned, no check gives an answer from before it.
///
/// The cache holds 16,384 decisions in 256 KiB. The table of contexts holds 65,000.
///
/// ```
/// use lsm_modules::selinux::{Policy, Server};
///
/// let server = Server::new(Policy::embedded());
/// let read = server.permissions("file", &["open", "read"])?;
/// let user = server.sid("user_u:user_r:user_t:s0")?;
/// let secret = server.sid("system_u:object_r:secret_t:s0")?;
/// assert!(server.check(user, secret, read).is_err());
///
/// server.set_booleans(&[("user_read_secrets", true)])?;
/// assert!(server.check(user, secret, read).is_ok());
/// # Ok::<(), lsm_modules::selinux::Error>(())
/// ```
pub struct Server {
    /// Tells this server's SIDs and permissions from another's.
    id: u32,
    cache: Cache,
    #[cfg(feature = "std")]
    texts: texts::Texts,
    /// A [`Generation`].
    generation: AtomicU64,
    /// The policy's `open_perms`, which every open needs without a lock.
    checks_open: AtomicBool,
    on_denial: Option<OnDenial>,
    #[cfg(feature = "std")]
    log: Option<crate::record::Log>,
    #[cfg(feature = "std")]
    task_sids: Option<records::TaskSids>,
    /// Boxed, to keep the lock's writes off the cache lines that every check reads.
    state: Box<Lock<State>>,
}

type OnDenial = Box<dyn Fn(&Denial) + Send + Sync>;

/// What a log is told of, with any new value.
enum Change<'a> {
    Policy,
    Boolean(&'a str, bool),
    Enforcing(bool),
}

#[repr(align(64))]
struct State {
    policy: Policy,
    enforcing: bool,
    sids: Sids,
    classes: Classes,
    /// The booleans that the host has set, which a reload keeps.
    overrides: HashMap<String, bool>,
}

impl Server {
    /// Enforces `policy`, and keeps no records.
    pub fn new(policy: Policy) -> Self {
        static SERVERS: AtomicU32 = AtomicU32::new(0);
        let sids = Sids::new(&policy, MAX_CONTEXTS);
        Self {
            #[cfg(feature = "std")]
            texts: texts::Texts::new(&sids),
            id: SERVERS.fetch_add(1, Relaxed),
            cache: Cache::new(),
            generation: AtomicU64::new(Generation::STEP),
            checks_open: policy.has(PolicyCapability::OpenPerms).into(),
            on_denial: None,
            #[cfg(feature = "std")]
            log: None,
            #[cfg(feature = "std")]
            task_sids: None,
            state: Box::new(Lock::new(State {
                sids,
                policy,
                enforcing: true,
                classes: Classes::default(),
                overrides: HashMap::default(),
            })),
        }
    }

    /// Calls `callback` with each denial that the policy audits, on the thread that checked. No
    /// lock is held, so it may use the server. It replaces any earlier callback, and not the log.
    ///
    /// A denial that is not enforced is reported once for as long as it stays in the cache.
    #[must_use]
    pub fn on_denial(mut self, callback: impl Fn(&Denial) + Send + Sync + 'static) -> Self {
        self.on_denial = Some(Box::new(callback));
        self.forget_answers(&mut self.write());
        self
    }

    /// Lowers the number of contexts that the table may hold from 65,000.
    #[must_use]
    pub fn with_max_contexts(self, limit: usize) -> Self {
        self.write().sids.limit = limit.min(MAX_CONTEXTS);
        self
    }

    /// The SID of a context. Fails if the context is invalid, or is new and the table is full.
    pub fn sid(&self, context: &str) -> Result<Sid, Error> {
        self.valid_sid(context).map(|index| self.wrap(index))
    }

    /// The SID of a context that the host had stored. If the context is invalid, it counts as
    /// unlabelled until a reload makes it valid. Fails only if the table is full.
    pub fn restore(&self, context: &str) -> Result<Sid, Error> {
        self.restored_sid(context).map(|index| self.wrap(index))
    }

    /// A SID's context, to store or show. It stays the same when a reload makes it invalid.
    pub fn context(&self, sid: Sid) -> Result<Arc<str>, Error> {
        Ok(self.text(self.index(sid)?))
    }

    /// Looks up permissions by name, for [`check`](Self::check). Do it once, and keep the result.
    ///
    /// A name that the policy lacks follows its `handle_unknown` setting: `deny` and `allow`
    /// settle every check of it, and `reject` makes this call, or a later reload, fail.
    pub fn permissions(&self, class: &str, names: &[&str]) -> Result<Permissions, Error> {
        if names.is_empty() {
            return Err(Error::NoPermission);
        }
        let state = &mut *self.write();
        let (request, grew) = state.classes.register(&state.policy, class, names)?;
        if grew {
            self.cache.clear();
        }
        Ok(Permissions {
            server: self.id,
            request,
        })
    }

    /// Checks that `source` has all of `permissions` on `target`, and logs as the policy says.
    ///
    /// A denial is `EACCES`. So is any argument that came from another server.
    #[inline]
    pub fn check(&self, source: Sid, target: Sid, permissions: Permissions) -> Result<(), Errno> {
        self.check_about(source, target, permissions, About::default)
    }

    /// What [`check`](Self::check) would return, if it is in the cache and calls for no report.
    ///
    /// This takes no lock, allocates nothing and runs none of the host's code, so it alone may be
    /// called in an interrupt. On `None`, deny, or put the work off until `check` may be called.
    #[inline]
    #[must_use]
    pub fn check_cached(
        &self,
        source: Sid,
        target: Sid,
        permissions: Permissions,
    ) -> Option<Result<(), Errno>> {
        if !self.owns(source, target, permissions) {
            return Some(Err(Errno::EACCES));
        }
        self.cached(source.index, target.index, permissions.request)
    }

    /// Like [`check`](Self::check), with the object's `name` in any record.
    #[inline]
    pub fn check_named(
        &self,
        source: Sid,
        target: Sid,
        permissions: Permissions,
        name: &[u8],
    ) -> Result<(), Errno> {
        let about = move || About {
            object: Object::Named(name),
            ..About::default()
        };
        self.check_about(source, target, permissions, about)
    }

    /// Like [`check_named`](Self::check_named), for a server that checks its clients' requests.
    /// Any record is a `USER_AVC`, as D-Bus writes them, and names `client`.
    ///
    /// ```
    /// use lsm_modules::record::Log;
    /// use lsm_modules::selinux::{Client, Policy, Server};
    ///
    /// let (log, records) = Log::to_consumer();
    /// let server = Server::new(Policy::embedded()).with_log(log);
    /// let read = server.permissions("file", &["read"])?;
    /// let user = server.sid("user_u:user_r:user_t:s0")?;
    /// let secret = server.sid("system_u:object_r:secret_t:s0")?;
    ///
    /// let client = Client::new().account("ann").address([127, 0, 0, 1].into());
    /// assert!(server.check_for(&client, user, secret, read, b"payroll").is_err());
    /// let record = records.recv().unwrap().to_string();
    /// assert!(record.starts_with("type=USER_AVC") && record.contains(r#" acct="ann" "#));
    /// # Ok::<(), lsm_modules::selinux::Error>(())
    /// ```
    #[inline]
    pub fn check_for(
        &self,
        client: &Client,
        source: Sid,
        target: Sid,
        permissions: Permissions,
        name: &[u8],
    ) -> Result<(), Errno> {
        let about = move || About {
            client: Some(client),
            object: Object::Named(name),
            ..About::default()
        };
        self.check_about(source, target, permissions, about)
    }

    /// The SID of something that `source` creates: see [`Policy::transition`].
    pub fn transition(
        &self,
        source: Sid,
        target: Sid,
        class: &str,
        name: Option<&[u8]>,
    ) -> Result<Sid, Error> {
        let (source, target) = (self.index(source)?, self.index(target)?);
        let index = self.intern(|state| {
            let class = state
                .policy
                .class_id(class)
                .ok_or_else(|| Error::UnknownClass(class.into()))?;
            state.new_context(source, target, Some(class), name)
        })?;
        Ok(self.wrap(index))
    }

    /// The policy in force, with the booleans as they are now.
    pub fn policy(&self) -> Policy {
        self.read().policy.clone()
    }

    /// Puts another policy in force. On failure the old one stays.
    ///
    /// Booleans set by [`set_booleans`](Self::set_booleans) keep their values. A SID whose
    /// context is invalid in the new policy counts as unlabelled.
    pub fn reload(&self, mut policy: Policy) -> Result<(), Error> {
        let mut state = self.write();
        let kept = state
            .overrides
            .iter()
            .filter(|(name, _)| policy.has_boolean(name));
        let kept: Vec<_> = kept.map(|(name, &value)| (name.as_str(), value)).collect();
        policy.set_booleans(&kept)?;
        (state.classes, state.sids) =
            (state.classes.convert(&policy)?, state.sids.convert(&policy));
        #[cfg(feature = "std")]
        self.texts.publish(&state.sids, SidIndex::UNLABELED);
        self.checks_open
            .store(policy.has(PolicyCapability::OpenPerms), Relaxed);
        // Freed after the lock is released.
        let _old = core::mem::replace(&mut state.policy, policy);
        self.forget_answers(&mut state);
        drop(state);
        self.announce(Change::Policy);
        Ok(())
    }

    /// Sets booleans together: all of them or, if a name is unknown, none.
    pub fn set_booleans(&self, values: &[(&str, bool)]) -> Result<(), Error> {
        let mut state = self.write();
        let before = state.policy.clone();
        state.policy.set_booleans(values)?;
        state
            .overrides
            .extend(values.iter().map(|&(name, value)| (name.into(), value)));
        self.forget_answers(&mut state);
        let after = state.policy.clone();
        drop(state);
        for ((name, _), (_, new)) in before
            .booleans()
            .zip(after.booleans())
            .filter(|(a, b)| a.1 != b.1)
        {
            self.announce(Change::Boolean(name, new));
        }
        Ok(())
    }

    /// Whether denials are enforced. If not, they are only logged.
    pub fn is_enforcing(&self) -> bool {
        self.read().enforcing
    }

    /// Changes between enforcing and permissive mode.
    pub fn set_enforcing(&self, enforcing: bool) {
        let mut state = self.write();
        if core::mem::replace(&mut state.enforcing, enforcing) == enforcing {
            return;
        }
        self.forget_answers(&mut state);
        drop(state);
        self.announce(Change::Enforcing(enforcing));
    }

    #[inline(always)]
    fn check_about<'a>(
        &self,
        source: Sid,
        target: Sid,
        permissions: Permissions,
        about: impl FnOnce() -> About<'a>,
    ) -> Result<(), Errno> {
        if !self.owns(source, target, permissions) {
            return Err(Errno::EACCES);
        }
        self.permit(source.index, target.index, permissions.request, about)
    }

    #[inline(always)]
    fn owns(&self, source: Sid, target: Sid, permissions: Permissions) -> bool {
        source.server == self.id && target.server == self.id && permissions.server == self.id
    }

    /// Takes the state to show that the caller holds the write lock.
    fn forget_answers(&self, _locked: &mut State) {
        self.cache.clear();
        let next = self.generation.load(Relaxed).checked_add(Generation::STEP);
        self.generation
            .store(next.unwrap_or(Generation::LAST.0), Release);
    }

    /// A check made after reading this value is good while it stays, unless it is the last.
    #[inline(always)]
    pub(crate) fn generation(&self) -> Generation {
        Generation(self.generation.load(Acquire))
    }

    #[inline]
    pub(crate) fn checks_open(&self) -> bool {
        self.checks_open.load(Relaxed)
    }

    pub(crate) fn has(&self, capability: PolicyCapability) -> bool {
        self.read().policy.has(capability)
    }

    pub(crate) fn wrap(&self, index: SidIndex) -> Sid {
        Sid {
            server: self.id,
            index,
        }
    }

    #[inline]
    pub(crate) fn index(&self, sid: Sid) -> Result<SidIndex, Error> {
        if sid.server == self.id {
            Ok(sid.index)
        } else {
            Err(Error::Foreign)
        }
    }

    #[cfg(not(feature = "std"))]
    fn announce(&self, _: Change) {}

    fn read(&self) -> ReadGuard<'_, State> {
        self.state.read()
    }

    fn write(&self) -> WriteGuard<'_, State> {
        self.state.write()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server")
            .field("policy", &self.policy())
            .field("enforcing", &self.is_enforcing())
            .finish_non_exhaustive()
    }
}
