//! An object's types beside the host's: the field that a relocation names, and whether the two lay
//! a struct out alike.

use std::cell::RefCell;
use std::collections::HashMap;

use aya_obj::btf::BtfKind;

use crate::bpf::types::btf::{Btf, Member, Type};

/// Members that are looked at to find one name, or to compare two structs.
const MOST_MEMBERS: usize = 4096;

/// A field of the host's. An element of an array stands for the whole array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NamedField {
    /// The struct or union that it is in, and its place there.
    pub root: u32,
    pub start: i32,
    pub size: i32,
    pub is_array: bool,
    pub ty: u32,
    /// That, if it is a struct or a union.
    pub record: Option<u32>,
    /// Its type in the object.
    pub declared: u32,
}

/// A type of the object's, or none for all that have the name, and one of the host's.
type Pair = (Option<u32>, u32);

pub struct Layouts<'a> {
    host: &'a Btf<'a>,
    object: Option<&'a Btf<'a>>,
    /// The host's types, by kind and name.
    named: HashMap<(u32, &'a str), u32>,
    /// The object's structs, by the name that they are matched by.
    declared: HashMap<&'a str, Vec<u32>>,
    agreed: RefCell<HashMap<Pair, Option<i32>>>,
}

impl<'a> Layouts<'a> {
    pub fn new(host: &'a Btf<'a>, object: Option<&'a Btf<'a>>) -> Self {
        let key = |(id, ty): (u32, Type<'a>)| Some(((ty.kind as u32, host.matched_name(ty)?), id));
        let mut declared = HashMap::<_, Vec<_>>::new();
        for (id, ty) in (0..).zip(object.into_iter().flat_map(Btf::types)) {
            if let (BtfKind::Struct, Some(name)) =
                (ty.kind, object.and_then(|o| o.matched_name(ty)))
            {
                declared.entry(name).or_default().push(id);
            }
        }
        Self {
            host,
            object,
            named: (0..).zip(host.types()).filter_map(key).collect(),
            declared,
            agreed: RefCell::default(),
        }
    }

    pub fn host_record(&self, name: &str) -> Option<u32> {
        self.named.get(&(BtfKind::Struct as u32, name)).copied()
    }

    /// The host's type that CO-RE takes one of the object's for.
    pub fn counterpart(&self, id: u32) -> Option<u32> {
        let (object, ty) = (self.object?, self.object?.get(id)?);
        self.named
            .get(&(ty.kind as u32, object.matched_name(ty)?))
            .copied()
    }

    /// The field that `indexes` lead to from the object's type `root`.
    pub fn field(&self, root: u32, indexes: &[u32]) -> Option<NamedField> {
        let (host, object) = (self.host, self.object?);
        let (outermost, [0, indexes @ ..]) = (host.record(self.counterpart(root)?)?, indexes)
        else {
            return None;
        };
        let (mut declared, mut ty, mut start) = (root, outermost, 0_u32);
        for &index in indexes {
            let Some(member) = object.resolve(declared)?.member(index as usize) else {
                break;
            };
            declared = member.ty;
            if member.name != 0 {
                let found = find(host, ty, object.string(member.name)?)?;
                (ty, start) = (found.ty, start.checked_add(found.bit_offset / 8)?);
            }
        }
        Some(NamedField {
            root: outermost,
            start: start.try_into().ok()?,
            size: host.size(ty)?.try_into().ok()?,
            is_array: host.resolve(ty)?.kind == BtfKind::Array,
            ty,
            record: host.record(ty),
            declared,
        })
    }

    /// The sizes of a field in the object and in the host, if a load of one cannot be made a load
    /// of the other.
    pub fn clash(&self, field: &NamedField) -> Option<(u64, i32)> {
        let (object, size) = (self.object?, self.object?.size(field.declared)?);
        let is_unsigned = |ty: Type<'_>| ty.kind == BtfKind::Int && !ty.is_signed();
        let can_resize = is_unsigned(object.resolve(field.declared)?)
            && is_unsigned(self.host.resolve(field.ty)?);
        (size != field.size as u64 && !field.is_array && !can_resize).then_some((size, field.size))
    }

    /// The size of the object's type, if the host's has each of its members in the same place.
    pub fn agreed_size(&self, declared: u32, record: u32) -> Option<i32> {
        self.remembered((Some(declared), record), || self.compare(declared, record))
    }

    /// The same for whatever the object declares under the name of the host's struct.
    pub fn declared_size(&self, record: u32) -> Option<i32> {
        self.remembered((None, record), || {
            let all = self.declared.get(self.host.name(record))?;
            let all = (all.len() <= MOST_MEMBERS).then_some(all)?.iter();
            all.map(|&declared| self.compare(declared, record)).min()?
        })
    }

    fn remembered(&self, key: Pair, find: impl FnOnce() -> Option<i32>) -> Option<i32> {
        *self.agreed.borrow_mut().entry(key).or_insert_with(find)
    }

    fn compare(&self, declared: u32, record: u32) -> Option<i32> {
        let (host, object) = (self.host, self.object?);
        let size = object
            .size(declared)
            .filter(|&size| Some(size) <= host.size(record))?;
        let ours = leaves(host, record, MOST_MEMBERS)?;
        let theirs = leaves(object, declared, 4 * ours.len())?;
        // A lone number is the same under any name, as a set of capabilities is.
        let is_lone = ours.len() == 1 && Some(size) == host.size(record);
        (is_lone || theirs.iter().all(|leaf| ours.binary_search(leaf).is_ok()))
            .then_some(size as i32)
    }
}

/// The member of this name, which may be in an anonymous one.
fn find(btf: &Btf<'_>, record: u32, name: &str) -> Option<Member> {
    let (mut pending, mut seen) = (vec![(0_u32, record)], 0);
    while let Some((start, id)) = pending.pop() {
        for mut member in btf.resolve(id)?.members() {
            seen += 1;
            member.bit_offset = start
                .checked_add(member.bit_offset)
                .filter(|_| seen <= MOST_MEMBERS)?;
            match member.name {
                0 => pending.push((member.bit_offset, member.ty)),
                other if btf.string(other)? == name => return Some(member),
                _ => {}
            }
        }
    }
    None
}

/// The first bit, the bits and the name of all that is in a struct and is no struct itself, sorted.
fn leaves<'a>(btf: &Btf<'a>, record: u32, most: usize) -> Option<Vec<(u32, u64, &'a str)>> {
    let (mut pending, mut leaves, mut seen) = (vec![(0_u32, record)], Vec::new(), 0);
    while let Some((start, id)) = pending.pop() {
        for member in btf.resolve(id)?.members() {
            seen += 1;
            let at = start
                .checked_add(member.bit_offset)
                .filter(|_| seen <= most)?;
            match (btf.record(member.ty), member.bits) {
                (Some(inner), _) => pending.push((at, inner)),
                (None, 0) => leaves.push((at, 8 * btf.size(member.ty)?, btf.string(member.name)?)),
                (None, bits) => leaves.push((at, bits.into(), btf.string(member.name)?)),
            }
        }
    }
    leaves.sort_unstable();
    Some(leaves)
}
