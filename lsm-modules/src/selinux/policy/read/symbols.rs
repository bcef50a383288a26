//! The eight symbol tables.

use super::reader::{Reader, Result};
use super::{constraints, contexts};
use crate::selinux::Error;
use crate::selinux::policy::constraint::Test;
use crate::selinux::policy::symbols::{
    ClassInfo, CommonId, DefaultRange, Id, PermissionNames, RoleId, RoleInfo, Side, Symbols, Table,
    TypeId, TypeInfo, UserInfo, is_subject_class,
};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec;

/// The longest chain of `typebounds` that Linux accepts.
const MAX_BOUNDS_DEPTH: usize = 3;

const TYPE_IS_PRIMARY: u32 = 1;
const TYPE_IS_ATTRIBUTE: u32 = 2;

/// A symbol as it stands in the file. An alias has no item.
struct Entry<'a, T> {
    name: &'a str,
    value: u32,
    item: Option<T>,
}

pub(super) fn read(r: &mut Reader, mls: bool) -> Result<Symbols> {
    let commons = table(r, common)?;
    let symbols = Symbols {
        classes: table(r, |r| class(r, &commons))?,
        roles: table(r, role)?,
        types: table(r, type_)?,
        users: table(r, |r| user(r, mls))?,
        booleans: table(r, boolean)?,
        sensitivities: table(r, |r| {
            let [len, is_alias] = r.u32s()?;
            let (name, value, categories) = (r.name(len)?, r.u32()?, r.bitmap()?);
            Ok(Entry {
                name,
                value,
                item: (!r.flag(is_alias)?).then_some(categories),
            })
        })?,
        categories: table(r, |r| {
            let [len, value, is_alias] = r.u32s()?;
            Ok(Entry {
                name: r.name(len)?,
                value,
                item: (!r.flag(is_alias)?).then_some(()),
            })
        })?,
        mls,
    };
    check_references(r, &symbols)?;
    Ok(symbols)
}

fn table<'a, I: Id, T: Default>(
    r: &mut Reader<'a>,
    mut entry: impl FnMut(&mut Reader<'a>) -> Result<Entry<'a, T>>,
) -> Result<Table<I, T>> {
    // A gap in the numbering takes no room, but no real policy has one for every four bytes.
    let len = r.count(4)?;
    if len > u16::MAX.into() {
        return Err(Error::Limit {
            what: "symbols of one kind",
            limit: u16::MAX.into(),
        });
    }
    let mut table = Table {
        names: vec![Box::default(); len],
        items: core::iter::repeat_with(T::default).take(len).collect(),
        by_name: Default::default(),
    };
    for _ in 0..r.count(12)? {
        let Entry { name, value, item } = entry(r)?;
        let index = (value as usize).wrapping_sub(1);
        let fresh = index < len
            && (item.is_none() || table.id(index).is_none())
            && table
                .by_name
                .insert(name.into(), I::new(index as u16))
                .is_none();
        if !fresh {
            return Err(r.corrupt(format!("{} {name} is repeated or badly numbered", I::KIND)));
        }
        if let Some(item) = item {
            table.names[index] = name.into();
            table.items[index] = item;
        }
    }
    let defined = table
        .by_name
        .values()
        .all(|id| table.id(id.index()).is_some());
    r.require(defined, "an alias stands for nothing")?;
    Ok(table)
}

fn permissions(r: &mut Reader, count: u32, inherited: PermissionNames) -> Result<PermissionNames> {
    let PermissionNames(mut list) = inherited;
    for _ in 0..count {
        let [len, value] = r.u32s()?;
        let name = r.name(len)?;
        r.require((1..=32).contains(&value), "a permission is badly numbered")?;
        let bit = 1 << (value - 1);
        let fresh = list.iter().all(|other| *other.0 != *name && other.1 != bit);
        r.require(fresh, "a permission is repeated")?;
        let place = list.partition_point(|other| *other.0 < *name);
        list.insert(place, (name.into(), bit));
    }
    Ok(PermissionNames(list))
}

fn common<'a>(r: &mut Reader<'a>) -> Result<Entry<'a, PermissionNames>> {
    let [len, value, _highest, count] = r.u32s()?;
    let name = r.name(len)?;
    Ok(Entry {
        name,
        value,
        item: Some(permissions(r, count, PermissionNames::default())?),
    })
}

fn class<'a>(
    r: &mut Reader<'a>,
    commons: &Table<CommonId, PermissionNames>,
) -> Result<Entry<'a, ClassInfo>> {
    let [len, common_len, value, _highest, count, constraint_count] = r.u32s()?;
    let name = r.name(len)?;
    let mut inherited = PermissionNames::default();
    if common_len != 0 {
        let common = commons.find(r.name(common_len)?);
        inherited =
            commons[common.ok_or_else(|| r.corrupt("a class inherits from nothing"))?].clone();
    }
    let permissions = permissions(r, count, inherited)?;
    let constraints = constraints::list(r, constraint_count, false)?;
    let relabel_count = r.u32()?;
    let relabel_constraints = constraints::list(r, relabel_count, true)?;
    let [user, role, range, ty] = r.u32s()?;

    let is_process = name == "process";
    let bit = |name| permissions.bit(name).filter(|_| is_process).unwrap_or(0);
    let sides = [Side::Source, Side::Target];
    let ranges = [
        DefaultRange::Low(Side::Source),
        DefaultRange::High(Side::Source),
        DefaultRange::Whole(Side::Source),
        DefaultRange::Low(Side::Target),
        DefaultRange::High(Side::Target),
        DefaultRange::Whole(Side::Target),
        DefaultRange::Overlap,
    ];
    let item = ClassInfo {
        role_changing: bit("transition") | bit("dyntransition"),
        is_subject: is_subject_class(name),
        permissions,
        constraints,
        relabel_constraints,
        default_user: default(r, user, &sides)?,
        default_role: default(r, role, &sides)?,
        default_type: default(r, ty, &sides)?,
        default_range: default(r, range, &ranges)?,
    };
    Ok(Entry {
        name,
        value,
        item: Some(item),
    })
}

/// A `default_*` statement: zero for none, or one of `choices` counting from one.
fn default<T: Copy>(r: &Reader, value: u32, choices: &[T]) -> Result<Option<T>> {
    r.require(
        value as usize <= choices.len(),
        "a class has an unknown default",
    )?;
    Ok(value.checked_sub(1).map(|index| choices[index as usize]))
}

fn role<'a>(r: &mut Reader<'a>) -> Result<Entry<'a, RoleInfo>> {
    let [len, value, _bound] = r.u32s()?;
    let name = r.name(len)?;
    let item = RoleInfo {
        dominates: r.bitmap()?,
        types: r.bitmap()?,
    };
    Ok(Entry {
        name,
        value,
        item: Some(item),
    })
}

fn type_<'a>(r: &mut Reader<'a>) -> Result<Entry<'a, TypeInfo>> {
    let [len, value, properties, bound] = r.u32s()?;
    let name = r.name(len)?;
    let bound = u16::try_from(bound).map_err(|_| r.corrupt("a type's bound does not exist"))?;
    let item = TypeInfo {
        is_concrete: properties & TYPE_IS_ATTRIBUTE == 0,
        bound: bound.checked_sub(1).map(TypeId::new),
    };
    Ok(Entry {
        name,
        value,
        item: (properties & TYPE_IS_PRIMARY != 0).then_some(item),
    })
}

fn user<'a>(r: &mut Reader<'a>, mls: bool) -> Result<Entry<'a, UserInfo>> {
    let [len, value, _bound] = r.u32s()?;
    let name = r.name(len)?;
    let roles = r.bitmap()?;
    // This range is only ever compared with others, so it needs no check against the tables.
    let range = contexts::unchecked_range(r, mls)?;
    let _login_level = (r.u32()?, r.sparse_bitmap()?);
    Ok(Entry {
        name,
        value,
        item: Some(UserInfo { roles, range }),
    })
}

fn boolean<'a>(r: &mut Reader<'a>) -> Result<Entry<'a, bool>> {
    let [value, state, len] = r.u32s()?;
    Ok(Entry {
        name: r.name(len)?,
        value,
        item: Some(r.flag(state)?),
    })
}

/// Checks the references that point to a later table, or later in their own.
fn check_references(r: &Reader, symbols: &Symbols) -> Result<()> {
    let Symbols {
        classes,
        roles,
        types,
        sensitivities,
        categories,
        ..
    } = symbols;
    r.require(
        roles.find("object_r") == Some(RoleId::OBJECT),
        "the first role is not object_r",
    )?;

    for bound in types.items.iter().filter_map(|info| info.bound) {
        let is_type = types
            .items
            .get(bound.index())
            .is_some_and(|info| info.is_concrete);
        r.require(is_type, "a type's bound does not exist")?;
    }
    for info in &types.items {
        let mut chain = core::iter::successors(info.bound, |&ty| types[ty].bound);
        r.require(
            chain.nth(MAX_BOUNDS_DEPTH).is_none(),
            "type bounds loop or nest too deeply",
        )?;
    }

    for allowed in &sensitivities.items {
        let exist = allowed.iter().all(|index| categories.id(index).is_some());
        r.require(exist, "a level has a category that does not exist")?;
    }

    let constraints = classes
        .items
        .iter()
        .flat_map(|info| info.constraints.iter().chain(&info.relabel_constraints));
    for test in constraints.flat_map(|constraint| constraint.tests()) {
        if let Test::Member {
            field,
            set,
            written,
            ..
        } = test
        {
            let exist = set.end().max(written.end()) <= field.names(symbols).len();
            r.require(exist, "a constraint names something that does not exist")?;
        }
    }
    Ok(())
}
