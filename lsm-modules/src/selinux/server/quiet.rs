//! A question to the policy that is no attempt at anything, and so leaves no record.

use super::{Request, Server, SidIndex};

impl Server {
    /// Whether [`permit`](Self::permit) would pass.
    pub(crate) fn would_permit(&self, parties: [SidIndex; 2], request: Request) -> bool {
        let state = self.read();
        let [Some(source), Some(target)] = parties.map(|sid| state.sids.label(sid)) else {
            return false;
        };
        let class = state.classes.get(request.class);
        let allowed = class.decide(&state.policy, source, target).allowed;
        request.bits & !allowed == 0 || !state.enforcing || state.policy.is_permissive(source)
    }
}
