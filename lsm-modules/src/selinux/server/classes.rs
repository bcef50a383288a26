//! The classes and permissions that a host uses, numbered independently of any policy.

use crate::selinux::Error;
use crate::selinux::policy::{ClassId, HandleUnknown, Label, Policy, Vectors};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

/// A class's position in [`Classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClassIndex(pub u8);

/// Some permissions of one class. Bits are given out in the order that names are first used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub class: ClassIndex,
    pub bits: u32,
}

#[derive(Clone)]
pub(super) struct Class {
    pub name: Box<str>,
    pub id: Option<ClassId>,
    /// Each name, with the policy's bit for it.
    permissions: Vec<(Box<str>, Option<u32>)>,
}

#[derive(Default)]
pub(super) struct Classes(Vec<Class>);

impl Classes {
    pub fn get(&self, index: ClassIndex) -> &Class {
        &self.0[usize::from(index.0)]
    }

    /// Numbers any new names. Also returns whether there were some. On failure nothing changes.
    pub fn register(
        &mut self,
        policy: &Policy,
        name: &str,
        permissions: &[&str],
    ) -> Result<(Request, bool), Error> {
        let index = self
            .0
            .iter()
            .position(|class| *class.name == *name)
            .unwrap_or(self.0.len());
        let number = u8::try_from(index).map_err(|_| Error::Limit {
            what: "classes in use",
            limit: index,
        })?;
        let mut class = match self.0.get(index) {
            Some(class) => class.clone(),
            None => Class::new(policy, name)?,
        };
        let known = class.permissions.len();
        let mut bits = 0;
        for permission in permissions {
            bits |= class.add(policy, permission)?;
        }
        let grew = class.permissions.len() > known;
        match self.0.get_mut(index) {
            Some(slot) => *slot = class,
            None => self.0.push(class),
        }
        Ok((
            Request {
                class: ClassIndex(number),
                bits,
            },
            grew,
        ))
    }

    /// The same numbering over another policy.
    pub fn convert(&self, policy: &Policy) -> Result<Self, Error> {
        let convert = |old: &Class| {
            let mut class = Class::new(policy, &old.name)?;
            for (name, _) in &old.permissions {
                class.add(policy, name)?;
            }
            Ok(class)
        };
        self.0
            .iter()
            .map(convert)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Class {
    fn new(policy: &Policy, name: &str) -> Result<Self, Error> {
        let id = policy.class_id(name);
        if id.is_none() && policy.handle_unknown() == HandleUnknown::Reject {
            return Err(Error::Rejected(format!("class {name}")));
        }
        Ok(Self {
            name: name.into(),
            id,
            permissions: Vec::new(),
        })
    }

    fn add(&mut self, policy: &Policy, name: &str) -> Result<u32, Error> {
        if let Some(index) = self.permissions.iter().position(|known| *known.0 == *name) {
            return Ok(1 << index);
        }
        let bit = self.id.and_then(|id| policy.permission_bit(id, name));
        if bit.is_none() && policy.handle_unknown() == HandleUnknown::Reject {
            return Err(Error::Rejected(format!(
                "permission {name} in class {}",
                self.name
            )));
        }
        if self.permissions.len() == 32 {
            return Err(Error::Limit {
                what: "permissions in one class",
                limit: 32,
            });
        }
        self.permissions.push((name.into(), bit));
        Ok(1 << (self.permissions.len() - 1))
    }

    /// The policy's decision, in this numbering and with `handle_unknown` applied.
    pub fn decide(&self, policy: &Policy, source: &Label, target: &Label) -> Vectors {
        let vectors = self
            .id
            .map_or_else(Vectors::default, |id| policy.vectors(source, target, id));
        let renumber = |bits: u32, if_unknown: bool| {
            let is_set =
                |known: &(_, Option<u32>)| known.1.map_or(if_unknown, |bit| bits & bit != 0);
            self.permissions
                .iter()
                .rfold(0, |ours, known| ours << 1 | u32::from(is_set(known)))
        };
        Vectors {
            allowed: renumber(
                vectors.allowed,
                policy.handle_unknown() == HandleUnknown::Allow,
            ),
            audit_allow: renumber(vectors.audit_allow, false),
            dont_audit: renumber(vectors.dont_audit, false),
        }
    }

    pub fn names(&self, bits: u32) -> impl Iterator<Item = &str> {
        let set = self
            .permissions
            .iter()
            .enumerate()
            .filter(move |(index, _)| bits >> index & 1 != 0);
        set.map(|(_, known)| &*known.0)
    }
}
