//! What an audit rule asks of the module that owns the labels.

use lsm_core::Inspect;

/// A part of a security context, `user:role:type:low-high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
#[non_exhaustive]
pub enum LabelPart {
    /// Tested by `subj_user` and `obj_user`.
    User,
    /// Tested by `subj_role` and `obj_role`.
    Role,
    /// Tested by `subj_type` and `obj_type`.
    Type,
    /// The low level, tested by `subj_sen` and `obj_lev_low`.
    Low,
    /// The high level, tested by `subj_clr` and `obj_lev_high`.
    High,
}

/// How a part of a context stands to the name in an audit rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
#[non_exhaustive]
pub enum LabelOrder {
    /// The name, or an alias, stands for that very part.
    Same,
    /// The context's level dominates the named one, and is not the same.
    Above,
    /// The named level dominates the context's, and is not the same.
    Below,
    /// They differ, and neither dominates.
    Different,
    /// The name means nothing in the policy, so no test of it holds, not even `!=`.
    Undefined,
}
