//! What is known of a read before any call: the field that it finds, and what may be unknown.

use super::argument::Presence;
use super::id::Id;
use super::layout::{KINDS, LAYOUTS, Leaf};
use super::signature::Signature;
use super::slot::{Slot, Want};
use super::source::{Kind, Link, Step, Value};
use crate::bpf::schema::{Field, Size, UNKNOWN};

/// One member of a view.
pub struct Place {
    pub leaf: Leaf,
    /// The view that it is a member of. For a parameter, that is its own argument's context.
    pub id: Id,
    /// Its number in [`LAYOUTS`], unless it is a parameter.
    number: Option<usize>,
}

impl Place {
    /// The member that holds byte `offset`.
    pub fn find(signature: &Signature, id: Id, offset: usize) -> Option<Self> {
        if id.kind != Kind::Context {
            let (number, &leaf) = LAYOUTS.leaf(id.kind, offset)?;
            let number = Some(number);
            return Some(Self { leaf, id, number });
        }
        let parameter = signature.parameters.get(offset / 8)?;
        let leaf = Leaf {
            name: parameter.name,
            within: signature.name,
            offset: offset & !7,
            size: 8,
            source: parameter.source,
        };
        Some(Self {
            leaf,
            id: Id::new(offset / 8 + 1, Kind::Context),
            number: None,
        })
    }

    /// Whether the argument in `slot` never has this member.
    pub fn is_lacking(&self, slot: &Slot) -> bool {
        slot.facts.lacks.contains(&self.leaf.name) && self.id.is_direct()
    }

    /// The value of a pointer, where the argument's type settles it.
    pub fn pointer(&self, link: Link, slot: &Slot) -> Option<Field> {
        if !self.id.is_direct() || link.step != Step::Same {
            return None;
        }
        let to = Id::new(self.id.arg, link.to).address();
        match (self.id.kind, link.to, slot.facts.presence) {
            (Kind::Context, _, Presence::WithInode) => slot.if_inode(to),
            // A constant NULL would not be taken for an argument's, through which a load gives zero.
            (Kind::Context, _, Presence::Never) => None,
            (Kind::Context, _, Presence::Unknown) => Some(Field::Const(UNKNOWN)),
            (Kind::Context | Kind::Dentry, Kind::Task | Kind::Inode, Presence::Shared) => None,
            (Kind::Dentry, Kind::Inode, _) if slot.facts.may_be_negative => slot.if_inode(to),
            (Kind::Message, ..) => None,
            _ => Some(Field::Const(to)),
        }
    }
}

/// What every read of `size` bytes at `offset` finds, where that is one field.
pub fn field(signature: &Signature, view: u32, offset: usize, size: Size) -> Option<Field> {
    let id = Id::decode(view).filter(|id| id.is_direct())?;
    let end = offset.checked_add(size.bytes())?;
    if id.kind == Kind::Context && offset / 8 == signature.parameters.len() {
        // The previous result: a denial would have ended the call.
        return (end <= signature.context_size()).then_some(Field::Const(0));
    }
    let place = Place::find(signature, id, offset)?;
    let (leaf, slot) = (&place.leaf, signature.slots.get(place.id.arg)?);
    if place.is_lacking(slot) {
        return None;
    }
    let offset = (end <= leaf.offset + leaf.size).then_some(offset - leaf.offset)?;
    let call = || Some(slot.call(Want::Leaf(place.number?, offset)));
    match leaf.source.value {
        Value::Link(link) => match place.pointer(link, slot)? {
            Field::Const(pointer) => Some(Field::Const(size.truncate(pointer >> (8 * offset)))),
            pointer => (size == Size::Double).then_some(pointer),
        },
        Value::Int(..) if offset == 0 && id.kind == Kind::Context => slot.word(),
        Value::Int(_, Some(stored)) if offset == 0 => slot.load(stored, size).or_else(call),
        _ => call(),
    }
}

/// A warning, if the byte at `offset` may be unknown.
pub fn doubt(signature: &Signature, view: u32, offset: usize) -> Option<String> {
    let Place { leaf, id, .. } = Place::find(signature, Id::decode(view)?, offset)?;
    let facts = signature.slots.get(id.arg)?.facts;
    let Leaf { name, within, .. } = leaf;
    let doubt = match facts.lacks.contains(&name) {
        true => "is not known on this hook",
        false => leaf.source.doubt?,
    };
    Some(match id.kind {
        Kind::Context => format!("parameter {} of `{within}`, `{name}`, {doubt}", id.arg),
        _ => about_member(&leaf, doubt),
    })
}

/// The same for any `struct record`, which is a view or the first member of one.
pub fn member_doubt(record: &str, offset: usize) -> Option<String> {
    KINDS.iter().find_map(|&(kind, whole)| {
        let (_, leaf) = LAYOUTS.leaf(kind, offset)?;
        let doubt = leaf.source.doubt?;
        [whole?.name, leaf.within]
            .contains(&record)
            .then(|| about_member(leaf, doubt))
    })
}

fn about_member(Leaf { name, within, .. }: &Leaf, doubt: &str) -> String {
    format!("`{name}` of `struct {within}` {doubt}")
}
