//! What keeps a rename, a relabel or a reload from coming between a check and its action.
//!
//! A request claims all that it needs in one step and holds one claim at a time, so claims cannot
//! deadlock. Those that conflict are granted in the order of asking; the rest never wait.

use std::sync::{Condvar, Mutex, MutexGuard};

use fuser::INodeNo;

pub enum Scope {
    /// This path goes on leading to the same inode.
    Path(Vec<u8>),
    /// Nobody else uses this path, or one below it.
    Subtree(Vec<u8>),
    /// Nobody else uses this directory's staging name.
    Staging(INodeNo),
    /// No other claim is held, not even an empty one.
    Everything,
}

impl Scope {
    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Subtree(top), Self::Path(path) | Self::Subtree(path)) => path
                .strip_prefix(&top[..])
                .is_some_and(|rest| matches!(rest, [] | [b'/', ..])),
            (Self::Staging(dir), Self::Staging(other)) => dir == other,
            _ => false,
        }
    }
}

fn is_everything(scopes: &[Scope]) -> bool {
    scopes
        .iter()
        .any(|scope| matches!(scope, Scope::Everything))
}

fn conflict(one: &[Scope], other: &[Scope]) -> bool {
    let clashes = |a: &Scope| other.iter().any(|b| a.excludes(b) || b.excludes(a));
    is_everything(one) || is_everything(other) || one.iter().any(clashes)
}

#[derive(Default)]
pub struct Claims {
    queue: Mutex<Queue>,
    released: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Held and wanted, oldest first.
    claims: Vec<(u64, Vec<Scope>)>,
    last_ticket: u64,
    waiting: usize,
    epoch: u64,
}

impl Queue {
    fn must_wait(&self, ticket: u64) -> bool {
        let place = self.claims.partition_point(|claim| claim.0 < ticket);
        let own = &self.claims[place].1;
        self.claims[..place]
            .iter()
            .any(|(_, earlier)| conflict(earlier, own))
    }
}

/// Held until dropped.
pub struct Claim<'a> {
    claims: &'a Claims,
    ticket: u64,
    /// Two claims with the same epoch had no relabel or reload between them.
    pub epoch: u64,
}

impl Claims {
    pub fn take(&self, scopes: Vec<Scope>) -> Claim<'_> {
        let (mut queue, claim) = self.ask(scopes);
        queue.waiting += 1;
        let granted = self
            .released
            .wait_while(queue, |queue| queue.must_wait(claim.ticket));
        granted.expect("a request panicked").waiting -= 1;
        claim
    }

    /// `None` if it would have to wait.
    pub fn try_take(&self, scopes: Vec<Scope>) -> Option<Claim<'_>> {
        let (queue, claim) = self.ask(scopes);
        let must_wait = queue.must_wait(claim.ticket);
        drop(queue);
        (!must_wait).then_some(claim)
    }

    fn ask(&self, scopes: Vec<Scope>) -> (MutexGuard<'_, Queue>, Claim<'_>) {
        let mut queue = self.queue();
        queue.last_ticket += 1;
        queue.epoch += u64::from(is_everything(&scopes));
        let claim = Claim {
            claims: self,
            ticket: queue.last_ticket,
            epoch: queue.epoch,
        };
        queue.claims.push((claim.ticket, scopes));
        (queue, claim)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("a request panicked")
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut queue = self.claims.queue();
        queue.claims.retain(|claim| claim.0 != self.ticket);
        // Waking nobody would still cost a system call.
        if queue.waiting > 0 {
            self.claims.released.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subtree_excludes_what_lies_in_it_and_nothing_else() {
        let claims = Claims::default();
        let _held = claims.take(vec![Scope::Subtree(b"/a/b".into())]);
        let is_free = |scope| claims.try_take(vec![scope]).is_some();
        for (path, is_inside) in [
            ("/a/b", true),
            ("/a/b/c", true),
            ("/a/bc", false),
            ("/x", false),
        ] {
            assert_eq!(is_free(Scope::Path(path.into())), !is_inside, "{path}");
            assert_eq!(is_free(Scope::Subtree(path.into())), !is_inside, "{path}");
        }
        assert!(is_free(Scope::Path(b"/a".into())));
        assert!(!is_free(Scope::Subtree(b"/a".into())));
    }

    #[test]
    fn everything_excludes_an_empty_claim_and_begins_an_epoch() {
        let claims = Claims::default();
        let empty = claims.take(Vec::new());
        assert!(claims.try_take(vec![Scope::Everything]).is_none());
        drop(empty);

        let before = claims.take(Vec::new()).epoch;
        let all = claims.take(vec![Scope::Everything]);
        assert!(claims.try_take(Vec::new()).is_none());
        drop(all);
        assert_ne!(claims.take(Vec::new()).epoch, before);
    }
}
