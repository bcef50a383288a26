//! The security modules that judge each request, and where their findings go.
//!
//! These files read the policy, programs and rules that the flags name, boot the stack with them and
//! replace them on a reload. They also open the audit log, and word each denial for the administrator.

pub mod denials;
pub mod loaded;
pub mod logfile;
pub mod modules;
