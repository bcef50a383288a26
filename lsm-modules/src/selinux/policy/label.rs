//! Security contexts in numeric form: parsing, validity and printing.

use super::bitmap::Bitmap;
use super::symbols::{Id, RoleId, SensitivityId, Symbols, Table, TypeId, UserId};
use alloc::format;
use alloc::string::String;
use core::fmt;

/// The longest context, in bytes. Any range over 1,024 categories fits.
pub(crate) const MAX_CONTEXT_LEN: usize = 8192;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Level {
    pub sensitivity: SensitivityId,
    pub categories: Bitmap,
}

impl Level {
    #[inline]
    pub fn dominates(&self, other: &Self) -> bool {
        self.sensitivity >= other.sensitivity && self.categories.is_superset(&other.categories)
    }
}

/// Without MLS, every range is the default one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Range {
    pub low: Level,
    pub high: Level,
}

impl Range {
    pub fn single(level: &Level) -> Self {
        Self {
            low: level.clone(),
            high: level.clone(),
        }
    }
}

/// A context, numbered as in one policy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub(super) user: UserId,
    pub(super) role: RoleId,
    pub(super) ty: TypeId,
    pub(super) range: Range,
}

fn find<I: Id, T>(table: &Table<I, T>, name: &str) -> Result<I, String> {
    table
        .find(name)
        .ok_or_else(|| format!("the policy has no {} {name:?}", I::KIND))
}

impl Symbols {
    /// Parses and validates a context. The error says what is wrong with it.
    pub fn parse_label(&self, text: &str) -> Result<Label, String> {
        if text.len() > MAX_CONTEXT_LEN {
            return Err(format!("it is longer than {MAX_CONTEXT_LEN} bytes"));
        }
        let mut fields = text.splitn(4, ':');
        let (Some(user), Some(role), Some(ty)) = (fields.next(), fields.next(), fields.next())
        else {
            let level = if self.mls { ":level" } else { "" };
            return Err(format!("expected user:role:type{level}"));
        };
        let label = Label {
            user: find(&self.users, user)?,
            role: find(&self.roles, role)?,
            ty: find(&self.types, ty)?,
            range: match (fields.next(), self.mls) {
                (Some(range), true) => self.parse_range(range)?,
                (None, false) => Range::default(),
                (None, true) => return Err("the policy needs a level, such as :s0".into()),
                (Some(_), false) => return Err("the policy has no levels".into()),
            },
        };
        self.validate(&label)?;
        Ok(label)
    }

    fn parse_range(&self, text: &str) -> Result<Range, String> {
        Ok(match text.split_once('-') {
            Some((low, high)) => Range {
                low: self.parse_level(low)?,
                high: self.parse_level(high)?,
            },
            None => Range::single(&self.parse_level(text)?),
        })
    }

    pub fn parse_level(&self, text: &str) -> Result<Level, String> {
        let (sensitivity, list) = text
            .split_once(':')
            .map_or((text, None), |(s, l)| (s, Some(l)));
        let sensitivity = find(&self.sensitivities, sensitivity)?;
        let mut categories = Bitmap::default();
        for item in list.into_iter().flat_map(|list| list.split(',')) {
            let span = item.split_once('.');
            let (first, last) = span.unwrap_or((item, item));
            let (first, last) = (
                find(&self.categories, first)?,
                find(&self.categories, last)?,
            );
            if span.is_some() && first >= last {
                return Err(format!("the categories {item} do not ascend"));
            }
            categories.insert_range(first.index(), last.index());
        }
        Ok(Level {
            sensitivity,
            categories,
        })
    }

    pub fn validate(&self, label: &Label) -> Result<(), String> {
        let user_name = self.users.name(label.user);
        let role_name = self.roles.name(label.role);
        let type_name = self.types.name(label.ty);
        if !self.types[label.ty].is_concrete {
            return Err(format!("{type_name} is an attribute, not a type"));
        }
        let Range { low, high } = &label.range;
        if self.mls {
            if !high.dominates(low) {
                return Err("the high level does not dominate the low one".into());
            }
            for level in [low, high] {
                if !self.sensitivities[level.sensitivity].is_superset(&level.categories) {
                    let name = self.sensitivities.name(level.sensitivity);
                    return Err(format!("a category is not allowed with {name}"));
                }
            }
        }
        if label.role == RoleId::OBJECT {
            return Ok(());
        }
        let user = &self.users[label.user];
        if !self.roles[label.role].types.contains(label.ty.index()) {
            Err(format!("role {role_name} may not have type {type_name}"))
        } else if !user.roles.contains(label.role.index()) {
            Err(format!("user {user_name} may not have role {role_name}"))
        } else if !(low.dominates(&user.range.low) && user.range.high.dominates(high)) {
            Err(format!("the range is outside that of user {user_name}"))
        } else {
            Ok(())
        }
    }

    /// The canonical text: no aliases, and runs of categories joined as Linux joins them.
    pub fn display(&self, label: &Label) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let (user, role) = (self.users.name(label.user), self.roles.name(label.role));
            write!(f, "{user}:{role}:{}", self.types.name(label.ty))?;
            if self.mls {
                self.write_level(f, ':', &label.range.low)?;
                if label.range.high != label.range.low {
                    self.write_level(f, '-', &label.range.high)?;
                }
            }
            Ok(())
        })
    }

    fn write_level(&self, f: &mut fmt::Formatter, lead: char, level: &Level) -> fmt::Result {
        write!(f, "{lead}{}", self.sensitivities.name(level.sensitivity))?;
        let names = &self.categories.names;
        let mut categories = level.categories.iter().peekable();
        let mut separator = ':';
        while let Some(first) = categories.next() {
            let mut last = first;
            while let Some(next) = categories.next_if_eq(&(last + 1)) {
                last = next;
            }
            write!(f, "{separator}{}", names[first])?;
            match last - first {
                0 => {}
                1 => write!(f, ",{}", names[last])?,
                _ => write!(f, ".{}", names[last])?,
            }
            separator = ',';
        }
        Ok(())
    }
}
