//! The binary policy format, versions 30 to 35.
//!
//! Everything is little-endian. Every reference is checked here, so that the rest of the engine
//! can index its tables freely.

mod constraints;
mod contexts;
mod reader;
mod rules;
mod symbols;

use super::bitmap::Bitmap;
use super::rules::{Attributes, RuleIndex};
use super::{Database, HandleUnknown};
use crate::selinux::Error;
use alloc::format;
use alloc::sync::Arc;
use core::ops::RangeInclusive;
use reader::{Reader, Result};

/// The largest policy file. Distributions' policies are under 10 MiB.
pub(super) const MAX_POLICY_LEN: usize = 64 << 20;

const POLICY_MAGIC: u32 = 0xf97c_ff8c;
const MODULE_MAGIC: u32 = 0xf97c_ff8d;
const PACKAGE_MAGIC: u32 = 0xf97c_ff8f;

const VERSIONS: RangeInclusive<u32> = 30..=35;
const VERSION_INFINIBAND: u32 = 31;
const VERSION_GROUPED_NAME_RULES: u32 = 33;
const VERSION_NEVER_AUDIT: u32 = 35;

const FLAG_MLS: u32 = 1;
const FLAG_REJECT_UNKNOWN: u32 = 2;
const FLAG_ALLOW_UNKNOWN: u32 = 4;
/// These change the permissions that Android's kernel asks for netlink messages, and no decision.
const FLAGS_ANDROID: u32 = 0b11 << 30;

/// The result is on the heap already, so that no caller holds copies of it on the stack.
pub(super) fn database(bytes: &[u8]) -> Result<Arc<Database>> {
    if bytes.len() > MAX_POLICY_LEN {
        return Err(Error::Limit {
            what: "bytes in a policy",
            limit: MAX_POLICY_LEN,
        });
    }
    if !bytes.starts_with(&POLICY_MAGIC.to_le_bytes()) {
        return Err(Error::UnsupportedPolicy(describe_other(bytes).into()));
    }
    let mut r = Reader::new(bytes);
    let Header {
        version,
        mls,
        handle_unknown,
    } = header(&mut r)?;
    let capabilities = r.bitmap()?;
    let permissive = r.bitmap()?;
    let never_audit = if version >= VERSION_NEVER_AUDIT {
        r.bitmap()?
    } else {
        Bitmap::default()
    };
    let symbols = symbols::read(&mut r, mls)?;

    let mut rules = rules::Rules::default();
    rules.read_type_rules(&mut r, &symbols)?;
    rules.read_role_rules(&mut r, &symbols)?;
    rules.read_name_rules(&mut r, &symbols, version >= VERSION_GROUPED_NAME_RULES)?;
    let objects = contexts::objects(&mut r, &symbols, version >= VERSION_INFINIBAND)?;
    rules.read_range_rules(&mut r, &symbols)?;

    let mut attributes = Attributes::new(&symbols.types).ok_or(Error::Limit {
        what: "pairs of a type and an attribute",
        limit: Attributes::MAX_PAIRS,
    })?;
    for _ in 0..symbols.types.len() {
        let added = attributes.push(r.sparse_bitmap()?.iter());
        r.require(
            added.is_some(),
            "a type has an attribute that does not exist",
        )?;
    }
    r.finish()?;

    Ok(Arc::new(Database {
        version,
        handle_unknown,
        capabilities,
        permissive,
        never_audit,
        symbols,
        rules: RuleIndex::new(rules.access, attributes),
        extended: rules.extended,
        conditions: rules.conditions,
        role_changes: rules.role_changes,
        transitions: rules.transitions,
        objects,
    }))
}

struct Header {
    version: u32,
    mls: bool,
    handle_unknown: HandleUnknown,
}

fn header(r: &mut Reader) -> Result<Header> {
    let _magic = r.u32()?;
    match r.string()? {
        b"SE Linux" => {}
        b"XenFlask" => {
            let advice = "this is a Xen policy; compile one for Linux, without `-t xen`";
            return Err(Error::UnsupportedPolicy(advice.into()));
        }
        _ => return Err(r.corrupt("the signature is not \"SE Linux\"")),
    }
    let [version, config, symbol_tables, context_lists] = r.u32s()?;
    let mls = config & FLAG_MLS != 0;
    if !VERSIONS.contains(&version) {
        let (first, last) = VERSIONS.into_inner();
        // A compiler that writes a later version writes the last of ours; any writes 33.
        let to = if version > last { last } else { 33 };
        return Err(Error::UnsupportedPolicy(format!(
            "this is a version {version} policy, and versions {first} to {last} are supported; \
             convert it with `checkpolicy -b{} -c {to} -o policy.{to} FILE`, or rebuild it with \
             `secilc -c {to}`",
            if mls { " -M" } else { "" },
        )));
    }
    let expected_lists = if version >= VERSION_INFINIBAND { 9 } else { 7 };
    let counts_match = symbol_tables == 8 && context_lists == expected_lists;
    r.require(
        counts_match,
        "the number of tables does not suit the version",
    )?;
    let handle_unknown = match config & !(FLAG_MLS | FLAGS_ANDROID) {
        0 => HandleUnknown::Deny,
        FLAG_REJECT_UNKNOWN => HandleUnknown::Reject,
        FLAG_ALLOW_UNKNOWN => HandleUnknown::Allow,
        _ => return Err(r.corrupt("the header has unknown flags")),
    };
    Ok(Header {
        version,
        mls,
        handle_unknown,
    })
}

/// Says what a file that is not a binary policy is, and what to do with it.
fn describe_other(bytes: &[u8]) -> &'static str {
    let start = &bytes[..bytes.len().min(512)];
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    if bytes.is_empty() {
        "the policy file is empty"
    } else if start.starts_with(&PACKAGE_MAGIC.to_le_bytes()) {
        "this is a policy module package (.pp), not a whole policy; convert each package with \
         `/usr/libexec/selinux/hll/pp FILE.pp > FILE.cil`, then run `secilc *.cil`"
    } else if start.starts_with(&MODULE_MAGIC.to_le_bytes()) {
        "this is a policy module (.mod), not a whole policy; compile each module with \
         `checkmodule -C -m -o FILE.cil FILE.te`, then run `secilc *.cil`"
    } else if start.starts_with(b"BZh") {
        "this is a bzip2 file, such as a policy module (.pp.bz2), not a whole policy; convert each \
         module with `bzip2 -dc FILE | /usr/libexec/selinux/hll/pp > FILE.cil`, then run \
         `secilc *.cil`"
    } else if start.iter().all(is_text) {
        "this is text, not a binary policy; compile a policy.conf with \
         `checkpolicy -o policy FILE` (add -M for MLS), or CIL with `secilc FILE`"
    } else {
        "this is not an SELinux binary policy; `checkpolicy` and `secilc` make one"
    }
}
