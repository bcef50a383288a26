//! The things that a hook's arguments lead to, as the host's types describe them.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use aya_obj::btf::BtfKind;

use super::budget::{Budget, Followed};
use super::value::RouteId;
use crate::bpf::types::btf::{Btf, Type};

/// A pointer in a struct, or among the parameters.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub offset: i32,
    name: &'a str,
    pointee: u32,
}

/// A type, flattened.
#[derive(Default)]
pub struct Shape<'a> {
    /// In the order of their offsets.
    pub links: Vec<Link<'a>>,
    /// Each struct or union in it, itself included, after its offset.
    pub records: HashSet<(i32, u32)>,
}

/// A way from the context, by the names of the pointers that it follows.
pub struct Route<'a> {
    /// A walk along a chain is cut short: after one name twice over, any number more may follow.
    pub names: Vec<&'a str>,
    /// The struct or union at its end.
    pub record: Option<u32>,
    pub shape: Rc<Shape<'a>>,
    /// How many of the last pointers led from that type to itself.
    repeats: u8,
    /// It goes by way of an item of a collection, which has a new address each time it is taken.
    pub is_in_item: bool,
}

impl Route<'_> {
    /// Whether it leads to one object in any one run.
    pub fn is_single(&self) -> bool {
        !self.is_in_item && self.names.windows(2).all(|pair| pair[0] != pair[1])
    }
}

pub struct Routes<'a> {
    host: &'a Btf<'a>,
    all: Vec<Route<'a>>,
    /// By the route before, and the offset of the last pointer. A helper's result has no such route.
    known: HashMap<(Option<RouteId>, i32), RouteId>,
    shapes: HashMap<u32, Rc<Shape<'a>>>,
}

impl<'a> Routes<'a> {
    pub const CONTEXT: RouteId = RouteId(0);

    pub fn new(host: &'a Btf<'a>, prototype: Type<'a>) -> Self {
        let link = |(offset, (name, ty))| {
            let pointer = host.resolve(ty).filter(|ty| ty.kind == BtfKind::Ptr)?;
            Some(Link {
                offset,
                name: host.string(name)?,
                pointee: pointer.size_or_type,
            })
        };
        let parameters = (0..).step_by(8).zip(prototype.parameters());
        let context = Route {
            names: Vec::new(),
            record: None,
            shape: Rc::new(Shape {
                links: parameters.filter_map(link).collect(),
                ..Shape::default()
            }),
            repeats: 0,
            is_in_item: false,
        };
        Self {
            host,
            all: vec![context],
            known: HashMap::new(),
            shapes: HashMap::new(),
        }
    }

    pub fn get(&self, id: RouteId) -> &Route<'a> {
        &self.all[id.0 as usize]
    }

    /// The route to what a helper returns.
    pub fn root(&mut self, name: &'a str, pointee: u32, budget: &mut Budget) -> Followed<RouteId> {
        let link = Link {
            offset: pointee as i32,
            name,
            pointee,
        };
        self.extend(None, link, budget)
    }

    /// The route to the `member` of a collection that a helper gives, if that is a pointer.
    pub fn item(
        &mut self,
        from: RouteId,
        member: &str,
        budget: &mut Budget,
    ) -> Followed<Option<RouteId>> {
        let links = &self.get(from).shape.links;
        let Some(&link) = links.iter().take(2).find(|link| link.name == member) else {
            return Ok(None);
        };
        // Apart from the route of a read of that member, which faults.
        let offset = !link.offset;
        let id = self.follow(from, Link { offset, ..link }, budget)?;
        self.all[id.0 as usize].is_in_item = true;
        Ok(Some(id))
    }

    pub fn follow(
        &mut self,
        from: RouteId,
        link: Link<'a>,
        budget: &mut Budget,
    ) -> Followed<RouteId> {
        self.extend(Some(from), link, budget)
    }

    fn extend(
        &mut self,
        from: Option<RouteId>,
        link: Link<'a>,
        budget: &mut Budget,
    ) -> Followed<RouteId> {
        if let Some(&id) = self.known.get(&(from, link.offset)) {
            return Ok(id);
        }
        let record = self.host.record(link.pointee);
        let (mut names, mut name, mut repeats) = (Vec::new(), link.name, 0);
        if let Some(id) = from {
            let before = self.get(id);
            if record.is_some() && record == before.record {
                repeats = before.repeats + 1;
            }
            match (repeats, before.names.last()) {
                (3.., _) => return Ok(id),
                (2, Some(last)) => name = last,
                _ => {}
            }
            names.clone_from(&before.names);
        }
        names.push(name);
        budget.hold(names.len())?;
        let (id, shape) = (
            RouteId(self.all.len() as u32),
            self.shape(link.pointee, budget)?,
        );
        self.all.push(Route {
            names,
            record,
            shape,
            repeats,
            is_in_item: from.is_some_and(|id| self.get(id).is_in_item),
        });
        self.known.insert((from, link.offset), id);
        Ok(id)
    }

    fn shape(&mut self, id: u32, budget: &mut Budget) -> Followed<Rc<Shape<'a>>> {
        if let Some(shape) = self.shapes.get(&id) {
            return Ok(shape.clone());
        }
        let (mut shape, mut pending) = (Shape::default(), vec![(0_i32, "*", id)]);
        while let Some((offset, name, id)) = pending.pop() {
            match (self.host.resolve(id), self.host.record(id)) {
                (Some(ty), Some(record)) => {
                    shape.records.insert((offset, record));
                    for member in ty.members() {
                        budget.hold(1)?;
                        let at = offset.saturating_add_unsigned(member.bit_offset / 8);
                        let name = self.host.string(member.name).unwrap_or_default();
                        pending.push((at, name, member.ty));
                    }
                }
                (Some(ty), None) if ty.kind == BtfKind::Ptr => shape.links.push(Link {
                    offset,
                    name,
                    pointee: ty.size_or_type,
                }),
                _ => {}
            }
        }
        shape.links.sort_by_key(|link| link.offset);
        Ok(self.shapes.entry(id).or_insert(shape.into()).clone())
    }
}
