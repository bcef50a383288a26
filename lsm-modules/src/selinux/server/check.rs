//! One access check: the cache, the policy behind it, and whether it leaves a record.

use super::avc::{About, Avc, Verdict};
use super::cache::{Entry, Key, Pair};
use super::{Request, Server, SidIndex};
use crate::Errno;
use crate::selinux::policy::Vectors;

/// One side of a check.
#[derive(Clone, Copy)]
pub(crate) enum Party<'a> {
    Sid(SidIndex),
    /// A context that a task asked for. It stays out of the table until it has been allowed.
    Proposed(&'a str),
}

#[inline(always)]
fn verdict(granted: bool) -> Result<(), Errno> {
    if granted { Ok(()) } else { Err(Errno::EACCES) }
}

impl Server {
    #[inline(always)]
    pub(crate) fn permit<'a>(
        &self,
        source: SidIndex,
        target: SidIndex,
        request: Request,
        about: impl FnOnce() -> About<'a>,
    ) -> Result<(), Errno> {
        match self.cached(source, target, request) {
            Some(verdict) => verdict,
            None => self.permit_missed(Pair::new(source, target), request, about),
        }
    }

    /// The verdict, if it is in the cache and calls for no record.
    #[inline(always)]
    pub(crate) fn cached(
        &self,
        source: SidIndex,
        target: SidIndex,
        request: Request,
    ) -> Option<Result<(), Errno>> {
        let key = Key::new(Pair::new(source, target), request.class);
        self.cache.quiet_verdict(key, request.bits).map(verdict)
    }

    /// Apart, so that a hit prepares none of the arguments.
    #[cold]
    #[inline(never)]
    fn permit_missed<'a>(
        &self,
        pair: Pair,
        request: Request,
        about: impl FnOnce() -> About<'a>,
    ) -> Result<(), Errno> {
        self.permit_uncached(pair.sids().map(Party::Sid), request, about())
    }

    /// The permissions that the policy audits and that someone listens for.
    fn heard(&self, vectors: Vectors) -> u32 {
        let denials = !(vectors.allowed | vectors.dont_audit);
        #[cfg(feature = "std")]
        if self.log.is_some() {
            return denials | (vectors.allowed & vectors.audit_allow);
        }
        if self.on_denial.is_some() { denials } else { 0 }
    }

    pub(crate) fn permit_uncached(
        &self,
        parties: [Party; 2],
        request: Request,
        about: About,
    ) -> Result<(), Errno> {
        let key = match parties {
            [Party::Sid(SidIndex::NONE), _] | [_, Party::Sid(SidIndex::NONE)] => {
                return Err(Errno::EACCES);
            }
            [Party::Sid(source), Party::Sid(target)] => {
                Some(Key::new(Pair::new(source, target), request.class))
            }
            _ => None,
        };
        let state = self.read();
        let proposed = parties.map(|party| match party {
            Party::Sid(_) => None,
            Party::Proposed(text) => state.policy.label(text).ok(),
        });
        let labels = [0, 1].map(|side| match parties[side] {
            Party::Sid(sid) => state.sids.label(sid),
            Party::Proposed(_) => proposed[side].as_ref().or(state.policy.unlabeled()),
        });
        let vectors = match labels {
            [Some(source), Some(target)] => {
                state
                    .classes
                    .get(request.class)
                    .decide(&state.policy, source, target)
            }
            _ => Vectors::default(),
        };
        let permissive =
            !state.enforcing || labels[0].is_some_and(|label| state.policy.is_permissive(label));

        let cached = key.and_then(|key| self.cache.get(key));
        let audited = match cached {
            Some(entry) => entry.audited(),
            None if labels[0].is_some_and(|label| state.policy.is_never_audited(label)) => 0,
            None => self.heard(vectors),
        };
        let denied = request.bits & !vectors.allowed;
        let reported = match denied {
            0 => request.bits & audited,
            _ if vectors.dont_audit & about.hidden_by != 0 => 0,
            _ => denied & audited,
        };
        let entry = match permissive {
            // A denial that is not enforced is reported once, as in Linux.
            true => Entry::new(!0, audited & !(reported & denied)),
            false => Entry::new(vectors.allowed, audited),
        };
        if let Some(key) = key.filter(|_| cached != Some(entry)) {
            self.cache.insert(key, entry);
        }

        if reported != 0 {
            let request = Request {
                bits: reported,
                ..request
            };
            let verdict = match denied {
                0 => Verdict::Granted,
                _ if permissive => Verdict::Permissive,
                _ => Verdict::Denied,
            };
            let record = Avc::new(&state, parties, labels, request, verdict);
            drop(state);
            record.report(self, about);
        }
        verdict(denied == 0 || permissive)
    }
}
