//! A loaded policy, and the questions that it answers.

mod bitmap;
mod compare;
mod condition;
mod constraint;
mod decide;
mod explain;
mod extended;
mod label;
mod objects;
mod read;
mod rules;
mod sort;
mod symbols;
mod transition;

pub(crate) use decide::Vectors;
pub use explain::{Explanation, Reason};
pub(crate) use label::{Label, MAX_CONTEXT_LEN};
pub(crate) use symbols::{ClassId, is_subject_class};

use super::{Error, HashSet};
use crate::Protocol;
use alloc::string::String;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use bitmap::Bitmap;
use condition::{Condition, Settings};
use core::fmt;
use symbols::{BooleanId, Id, PermissionNames, RoleId, Symbols};

/// What a policy says about classes and permissions that it does not define.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HandleUnknown {
    Deny,
    Reject,
    Allow,
}

/// The `policycap` statements that change which checks are made, with Linux's numbers.
#[derive(Clone, Copy)]
pub(crate) enum PolicyCapability {
    OpenPerms = 1,
    ExtendedSocketClass = 2,
    NnpNosuidTransition = 5,
}

/// The part of a policy that never changes.
struct Database {
    version: u32,
    handle_unknown: HandleUnknown,
    capabilities: Bitmap,
    permissive: Bitmap,
    never_audit: Bitmap,
    symbols: Symbols,
    rules: rules::RuleIndex,
    extended: Vec<extended::ExtendedRule>,
    conditions: Vec<Condition>,
    role_changes: HashSet<(RoleId, RoleId)>,
    transitions: transition::Transitions,
    objects: objects::Objects,
}

/// A binary SELinux policy, with a value for each of its booleans.
///
/// It answers questions directly. For a cache, reloading and audit records, put it in a
/// [`Server`](super::Server). A clone shares the rules, and has its own booleans.
///
/// ```
/// use lsm_modules::selinux::Policy;
///
/// let policy = Policy::embedded();
/// let user = policy.context("user_u:user_r:user_t:s0")?;
/// let secret = policy.context("system_u:object_r:secret_t:s0")?;
/// let decision = policy.decide(&user, &secret, &policy.class("file")?)?;
/// assert!(decision.allows("getattr") && !decision.allows("read"));
/// # Ok::<(), lsm_modules::selinux::Error>(())
/// ```
///
/// A [`Context`] or [`Class`] belongs to the policy that made it and to that policy's clones.
/// With any other policy, such as the one in force after a reload, it gives [`Error::Foreign`].
#[derive(Clone)]
pub struct Policy {
    db: Arc<Database>,
    settings: Settings,
}

impl Policy {
    /// Reads a binary policy of version 30 to 35, as `checkpolicy` and `secilc` write it.
    ///
    /// Nothing in it recurses, so the stack that it takes does not grow with the policy.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let db = read::database(bytes)?;
        let settings = Settings::new(db.symbols.booleans.items.clone(), &db.conditions);
        Ok(Self { db, settings })
    }

    /// Reads a policy file, such as `/etc/selinux/default/policy/policy.33`.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        Self::from_bytes(&super::read_file(path.as_ref(), read::MAX_POLICY_LEN)?)
    }

    /// The small policy built into this crate. It goes with
    /// [`FileContexts::embedded`](super::FileContexts::embedded).
    pub fn embedded() -> Self {
        Self::from_bytes(include_bytes!("../embedded/policy.33"))
            .expect("the embedded policy is valid")
    }

    /// Parses a context, such as `system_u:object_r:etc_t:s0`, and checks that it is valid.
    pub fn context(&self, text: &str) -> Result<Context, Error> {
        self.label(text).map(|label| self.wrap(label))
    }

    /// Finds a class, such as `file`.
    pub fn class(&self, name: &str) -> Result<Class, Error> {
        let id = self
            .class_id(name)
            .ok_or_else(|| Error::UnknownClass(name.into()))?;
        Ok(Class {
            db: self.db.clone(),
            id,
        })
    }

    /// Every boolean and its value.
    pub fn booleans(&self) -> impl Iterator<Item = (&str, bool)> {
        let table = &self.db.symbols.booleans;
        table
            .iter()
            .map(|(id, _)| (table.name(id), self.settings.booleans[id.index()]))
    }

    /// Sets booleans: all of them or, if a name is unknown, none.
    pub fn set_booleans(&mut self, values: &[(&str, bool)]) -> Result<(), Error> {
        let find = |&(name, value): &(&str, bool)| match self.db.symbols.booleans.find(name) {
            Some(id) => Ok((id, value)),
            None => Err(Error::UnknownBoolean(name.into())),
        };
        let values: Vec<_> = values.iter().map(find).collect::<Result<_, _>>()?;
        self.assign(values);
        Ok(())
    }

    /// What `source` may do to `target`, after rules, constraints, role rules and type bounds.
    ///
    /// A permissive or `neveraudit` type makes no difference here: a [`Server`](super::Server)
    /// applies those.
    pub fn decide(
        &self,
        source: &Context,
        target: &Context,
        class: &Class,
    ) -> Result<Decision<'_>, Error> {
        self.check_owns([&source.db, &target.db, &class.db])?;
        Ok(Decision {
            names: &self.db.symbols.classes[class.id].permissions,
            vectors: self.vectors(&source.label, &target.label, class.id),
        })
    }

    /// Why `permission` is granted or denied.
    pub fn explain(
        &self,
        source: &Context,
        target: &Context,
        class: &Class,
        permission: &str,
    ) -> Result<Explanation, Error> {
        self.check_owns([&source.db, &target.db, &class.db])?;
        let bit =
            self.permission_bit(class.id, permission)
                .ok_or_else(|| Error::UnknownPermission {
                    class: class.to_string(),
                    permission: permission.into(),
                })?;
        let (source, target, class) = (&source.label, &target.label, class.id);
        Ok(self.explanation(explain::Question {
            source,
            target,
            class,
            bit,
        }))
    }

    /// The context of something that `source` creates. `target` is the directory of a new file,
    /// or the program that a process executes; `name` is the last part of a new file's path.
    ///
    /// Fails if the rules combine into an invalid context.
    pub fn transition(
        &self,
        source: &Context,
        target: &Context,
        class: &Class,
        name: Option<&[u8]>,
    ) -> Result<Context, Error> {
        self.check_owns([&source.db, &target.db, &class.db])?;
        let label = self.new_label(&source.label, &target.label, Some(class.id), name)?;
        Ok(self.wrap(label))
    }

    /// The context of a port: from a `portcon` statement, or else the policy's initial SIDs.
    pub fn port(&self, protocol: Protocol, number: u16) -> Option<Context> {
        self.port_label(protocol, number)
            .map(|label| self.wrap(label.clone()))
    }

    fn wrap(&self, label: Label) -> Context {
        Context {
            db: self.db.clone(),
            label,
        }
    }

    fn check_owns(&self, parts: [&Arc<Database>; 3]) -> Result<(), Error> {
        if parts.iter().all(|db| Arc::ptr_eq(db, &self.db)) {
            Ok(())
        } else {
            Err(Error::Foreign)
        }
    }

    fn assign(&mut self, values: impl IntoIterator<Item = (BooleanId, bool)>) {
        let mut booleans = core::mem::take(&mut self.settings.booleans);
        for (id, value) in values {
            booleans[id.index()] = value;
        }
        self.settings = Settings::new(booleans, &self.db.conditions);
    }

    pub(super) fn label(&self, text: &str) -> Result<Label, Error> {
        let parsed = self.db.symbols.parse_label(text);
        parsed.map_err(|reason| Error::invalid_context(text, reason))
    }

    pub(super) fn text(&self, label: &Label) -> String {
        self.db.symbols.display(label).to_string()
    }

    pub(super) fn class_id(&self, name: &str) -> Option<ClassId> {
        self.db.symbols.classes.find(name)
    }

    pub(super) fn permission_bit(&self, class: ClassId, name: &str) -> Option<u32> {
        self.db.symbols.classes[class].permissions.bit(name)
    }

    pub(super) fn has_boolean(&self, name: &str) -> bool {
        self.db.symbols.booleans.find(name).is_some()
    }

    pub(super) fn handle_unknown(&self) -> HandleUnknown {
        self.db.handle_unknown
    }

    pub(crate) fn has(&self, capability: PolicyCapability) -> bool {
        self.db.capabilities.contains(capability as usize)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Policy")
            .field("version", &self.db.version)
            .field("mls", &self.db.symbols.mls)
            .field("handle_unknown", &self.db.handle_unknown)
            .field("types", &self.db.symbols.types.len())
            .finish_non_exhaustive()
    }
}

/// A security context that is valid in one [`Policy`]. It prints in canonical form.
#[derive(Clone)]
pub struct Context {
    db: Arc<Database>,
    label: Label,
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.db, &other.db) && self.label == other.label
    }
}

impl Eq for Context {}

impl core::hash::Hash for Context {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.label.hash(state);
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.db.symbols.display(&self.label).fmt(f)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Context({self})")
    }
}

/// A class of object in one [`Policy`]. It prints as its name.
#[derive(Clone)]
pub struct Class {
    db: Arc<Database>,
    id: ClassId,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.db.symbols.classes.name(self.id))
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Class({self})")
    }
}

/// The answer of [`Policy::decide`]. Each list is sorted by name.
#[derive(Clone, Copy)]
pub struct Decision<'p> {
    names: &'p PermissionNames,
    vectors: Vectors,
}

impl<'p> Decision<'p> {
    /// Whether `permission` is granted. False for a name that the class lacks.
    pub fn allows(&self, permission: &str) -> bool {
        self.names
            .bit(permission)
            .is_some_and(|bit| self.vectors.allowed & bit != 0)
    }

    /// The permissions granted.
    pub fn allowed(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        self.names.names(self.vectors.allowed)
    }

    /// The permissions whose grant is logged.
    pub fn audit_allow(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        self.names.names(self.vectors.audit_allow)
    }

    /// The permissions whose denial is not logged.
    pub fn dont_audit(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        self.names.names(self.vectors.dont_audit)
    }
}

impl fmt::Debug for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Decision")
            .field("allowed", &Vec::from_iter(self.allowed()))
            .field("audit_allow", &Vec::from_iter(self.audit_allow()))
            .field("dont_audit", &Vec::from_iter(self.dont_audit()))
            .finish()
    }
}
