//! The things that a policy names.

use super::bitmap::Bitmap;
use super::constraint::Constraint;
use super::label::Range;
use crate::selinux::HashMap;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Index;

/// A position in a [`Table`]. Policy files count from one; these count from zero.
pub(super) trait Id: Copy {
    /// What to call the symbol in a message.
    const KIND: &str;
    fn new(index: u16) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident: $kind:literal,)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u16);

        impl Id for $name {
            const KIND: &str = $kind;

            #[inline]
            fn new(index: u16) -> Self {
                Self(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.0.into()
            }
        }
    )*};
}

ids! {
    BooleanId: "boolean",
    CategoryId: "category",
    ClassId: "class",
    CommonId: "common",
    RoleId: "role",
    SensitivityId: "sensitivity",
    TypeId: "type",
    UserId: "user",
}

impl RoleId {
    /// `object_r`, which is always the first role.
    pub(super) const OBJECT: Self = Self(0);
}

/// The symbols of one kind. Compilers leave gaps in the numbering: those have an empty name.
#[derive(Default)]
pub(super) struct Table<I, T> {
    pub names: Vec<Box<str>>,
    pub items: Vec<T>,
    /// Includes aliases.
    pub by_name: HashMap<Box<str>, I>,
}

impl<I: Id, T> Table<I, T> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn find(&self, name: &str) -> Option<I> {
        self.by_name.get(name).copied()
    }

    pub fn name(&self, id: I) -> &str {
        &self.names[id.index()]
    }

    /// The symbol at `index`, unless that is a gap or past the end.
    pub fn id(&self, index: usize) -> Option<I> {
        let name = self.names.get(index)?;
        (!name.is_empty()).then(|| I::new(index as u16))
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        (0..self.len()).filter_map(|index| Some((self.id(index)?, &self.items[index])))
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

/// A class's permissions and their bits, sorted by name.
#[derive(Clone, Default)]
pub(super) struct PermissionNames(pub Vec<(alloc::sync::Arc<str>, u32)>);

impl PermissionNames {
    pub fn bit(&self, name: &str) -> Option<u32> {
        let found = self.0.binary_search_by(|(other, _)| (**other).cmp(name));
        found.ok().map(|index| self.0[index].1)
    }

    pub fn names(&self, bits: u32) -> impl Iterator<Item = &str> {
        let set = self.0.iter().filter(move |(_, bit)| bits & bit != 0);
        set.map(|(name, _)| &**name)
    }
}

/// Whether a class is that of processes or of sockets.
pub(crate) fn is_subject_class(name: &str) -> bool {
    name == "process" || name == "socket" || name.ends_with("_socket")
}

#[derive(Default)]
pub(super) struct ClassInfo {
    pub permissions: PermissionNames,
    pub constraints: Vec<Constraint>,
    /// `validatetrans` statements.
    pub relabel_constraints: Vec<Constraint>,
    /// The permissions that need a role rule when the two roles differ.
    pub role_changing: u32,
    /// Processes and sockets take their role, type and range from their creator.
    pub is_subject: bool,
    pub default_user: Option<Side>,
    pub default_role: Option<Side>,
    pub default_type: Option<Side>,
    pub default_range: Option<DefaultRange>,
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Source,
    Target,
}

#[derive(Clone, Copy)]
pub(super) enum DefaultRange {
    Low(Side),
    High(Side),
    Whole(Side),
    /// `glblub`.
    Overlap,
}

#[derive(Default)]
pub(super) struct RoleInfo {
    pub dominates: Bitmap,
    pub types: Bitmap,
}

#[derive(Default)]
pub(super) struct TypeInfo {
    /// False for attributes and gaps.
    pub is_concrete: bool,
    pub bound: Option<TypeId>,
}

#[derive(Default)]
pub(super) struct UserInfo {
    pub roles: Bitmap,
    pub range: Range,
}

pub(super) struct Symbols {
    pub classes: Table<ClassId, ClassInfo>,
    pub roles: Table<RoleId, RoleInfo>,
    pub types: Table<TypeId, TypeInfo>,
    pub users: Table<UserId, UserInfo>,
    /// Each with its initial value.
    pub booleans: Table<BooleanId, bool>,
    /// Each with the categories that may go with it.
    pub sensitivities: Table<SensitivityId, Bitmap>,
    pub categories: Table<CategoryId, ()>,
    pub mls: bool,
}
