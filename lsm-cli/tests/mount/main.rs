//! `lsm mount` end to end: real programs, as several users, in a private mount namespace.
//!
//! They need root, `/dev/fuse`, a loop device, `ausearch`, the packages in `.ci/packages/mount`, and Debian's
//! reference policy in `$LSM_TEST_POLICIES/default`. SOURCE is in `$TMPDIR`. On Btrfs the comparison
//! with a plain directory fails, since Btrfs lists `trusted` attributes to every user and the mount does not.
//!
//! ```sh
//! cargo test -p lsm-cli --test mount -- --include-ignored
//! ```

mod boundary;
mod bpf;
mod checks;
mod crashes;
mod depth;
mod groups;
mod isolation;
mod labels;
mod layout;
mod lifecycle;
mod mappings;
mod policy;
mod posix;
mod programs;
mod races;
mod records;
mod reuse;
mod site;
