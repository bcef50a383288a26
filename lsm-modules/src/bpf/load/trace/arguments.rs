//! Reads of a hook's arguments: the fields that they name, and the positions that they rest on.

use std::ops::Range;

use super::Tracer;
use super::budget::Followed;
use super::cells::{Cell, Cells};
use super::findings::Objection;
use super::missing::Missing;
use super::routes::Routes;
use super::value::{Number, Pointer, Region, RouteId, Span, Taint, Value};
use crate::bpf::isa::insn::Insn;
use crate::bpf::load::fields::NamedField;
use crate::bpf::schema::Partial;

/// How far apart the loads that copy one struct may be, in instructions.
const COPY_REACH: usize = 64;

impl<'a> Tracer<'a> {
    pub(super) fn field(&self, pointer: Pointer) -> Option<&'a NamedField> {
        Some(&self.of.linked.fields[pointer.field? as usize])
    }

    /// Adds fields' `offsets` to `base`.
    ///
    /// Where paths have met, each pointer belongs with the offsets of its own struct.
    pub(super) fn fields(&mut self, base: &Value, offsets: &Value) -> Vec<Pointer> {
        let mut found = Vec::new();
        for &pointer in base.pointers() {
            let before = found.len();
            found.extend(offsets.offsets().filter_map(|by| self.enter(pointer, by)));
            if let (Region::Argument(route), Some(read), true) = (
                pointer.region,
                offsets.offsets().find_map(|by| self.field(by)),
                found.len() == before,
            ) {
                let name = |id| format!("`struct {}`", self.of.host.btf.name(id));
                let passed = match (self.field(pointer), self.routes.get(route).record) {
                    (Some(field), _) => field.record.map(name),
                    (None, record) => record.map(name),
                };
                let passed = passed.map_or("something else".into(), |name| format!("a {name}"));
                self.found.object(self.pc, Objection::Misread, || {
                    let advice = "compare the program's parameters with the header's";
                    format!("it reads {} from {passed}: {advice}", name(read.root))
                });
            }
        }
        found
    }

    /// The address of a field of what is at `base`. `None` if that is another type.
    fn enter(&self, base: Pointer, offset: Pointer) -> Option<Pointer> {
        let (outer, field) = (self.field(base), self.field(offset)?);
        let moved = base.moved(offset.span);
        let named = Pointer {
            field: offset.field,
            anchor: base.anchor.saturating_add(offset.anchor),
            ..moved
        };
        let route = match base.region {
            Region::Argument(route) => self.routes.get(route),
            Region::Offset(_) if outer?.record == Some(field.root) => return Some(named),
            Region::Offset(root) if field.record == Some(root) => {
                let region = offset.region;
                return Some(Pointer {
                    region,
                    field: base.field,
                    ..named
                });
            }
            Region::Offset(_) => return None,
            _ => {
                let field = offset.field;
                return Some(Pointer { field, ..moved });
            }
        };
        let here = outer.map_or(route.record, |outer| outer.record);
        if self.is_fixed(field.root) && here.is_none_or(|here| self.is_fixed(here)) {
            return Some(moved);
        }
        let is_indexed = field.is_array && base.span.first == base.anchor;
        if base.span != Span::at(base.anchor) && !is_indexed {
            return Some(moved.unnamed());
        }
        // A cast to a first member rests on its being first.
        let is_cast = here != Some(field.root) && self.of.moved.is_some();
        let is_there = route.shape.records.contains(&(base.anchor, field.root));
        is_there.then(|| if is_cast { moved.unnamed() } else { named })
    }

    /// Whether a struct is laid out in one way everywhere.
    pub(super) fn is_fixed(&self, record: u32) -> bool {
        let host = self.of.host;
        (host.conventions).is_some_and(|kernel| kernel.has_fixed_layout(host.btf.name(record)))
    }

    /// The `bytes` that a read at `pointer` may cover.
    pub(super) fn argument(
        &mut self,
        (id, pointer): (RouteId, Pointer),
        bytes: Range<i32>,
    ) -> Followed<Cells> {
        let shape = self.routes.get(id).shape.clone();
        let skipped =
            (shape.links).partition_point(|link| link.offset <= bytes.start.saturating_sub(8));
        let mut cells = Vec::new();
        for &link in shape.links[skipped..]
            .iter()
            .take_while(|link| link.offset < bytes.end)
        {
            self.budget.spend(1)?;
            let to = Region::Argument(self.routes.follow(id, link, self.budget)?);
            cells.push(Cell {
                bytes: link.offset..link.offset.saturating_add(8),
                value: Value::pointer(Pointer::to(to, 0)),
            });
        }
        let mut taint = Taint::default();
        let mut tainted = bytes.clone();
        if id == Routes::CONTEXT {
            self.found.context_bytes = self.found.context_bytes.max(bytes.end);
            taint.parameter = cells.is_empty();
        } else if let Some(record) = self.routes.get(id).record {
            tainted.start = bytes.start.max(self.checked_up_to(record, pointer, &bytes));
            taint.unchecked = Some(self.pc as u32);
        }
        let value = Value::tainted(Number::ANY, taint);
        cells.push(Cell {
            bytes: tainted,
            value,
        });
        cells.extend(self.partial(id));
        Ok(cells.into_iter().collect())
    }

    /// The integers at the end of a route that are only partly filled.
    fn partial(&self, id: RouteId) -> impl Iterator<Item = Cell> {
        let partial = match (self.of.host.conventions, self.routes.get(id).record) {
            (Some(kernel), Some(record)) => kernel.partial_members(self.of.host.btf.name(record)),
            _ => Vec::new(),
        };
        partial.into_iter().map(|Partial { bytes, missing }| {
            let taint = Taint {
                missing: Missing(missing),
                ..Taint::default()
            };
            let value = Value::tainted(Number::ANY, taint);
            Cell { bytes, value }
        })
    }

    /// Whether the current instruction, which reads `at`, is one of a row of loads that together
    /// cover the first `size` bytes there.
    fn copies_whole(&self, at: Pointer, size: i32) -> bool {
        let insns = &self.of.examined.code.insns;
        let Insn::Load { from: own, .. } = insns[self.pc] else {
            return false;
        };
        let keeps_base = |&pc: &usize| match insns[pc] {
            Insn::Alu { dst, .. } | Insn::Const { dst, .. } | Insn::Load { dst, .. } => {
                dst != own.base
            }
            _ => true,
        };
        let line = self.straight_line(COPY_REACH);
        let before = (line.start..self.pc).rev().take_while(keeps_base);
        let last = (self.pc..line.end).find(|pc| !keeps_base(pc));
        let row = before.chain(self.pc..last.map_or(line.end, |pc| pc + 1));
        let loaded = |pc: usize| match insns[pc] {
            Insn::Load { from, .. }
                if from.base == own.base && !self.of.linked.offsets.contains_key(&pc) =>
            {
                Some((i32::from(from.offset), from.size as i32))
            }
            _ => None,
        };
        let mut loads: Vec<_> = row.filter_map(loaded).collect();
        loads.sort_unstable();
        let extend =
            |end: i32, &(start, len): &(i32, i32)| (start <= end).then(|| end.max(start + len));
        at.span.exact() == Some(own.offset.into()) && loads.iter().try_fold(0, extend) == Some(size)
    }

    /// Where the part of a read ends that is sure to find what the program was built for.
    fn checked_up_to(&mut self, record: u32, at: Pointer, bytes: &Range<i32>) -> i32 {
        let (host, layouts) = (&self.of.host.btf, self.of.layouts);
        let field = self.field(at).filter(|_| bytes.start >= at.anchor);
        let end_of = |size: i32| at.anchor.saturating_add(size);
        if let Some(moved) = self.of.moved {
            let within = field.filter(|field| bytes.end <= end_of(field.size));
            let read = within.map_or(Some(record), |field| field.record);
            if let Some(name) = read
                .map(|id| host.name(id))
                .filter(|name| moved.contains(name))
            {
                self.found.object(self.pc, Objection::Misread, || {
                    format!(
                        "it reads `struct {name}` by position, and the host has moved fields in \
                         that or in what it leads to: rebuild it with the host's header"
                    )
                });
            }
            return bytes.end;
        }
        match field {
            _ if self.is_fixed(record) => bytes.end,
            Some(field) => match field.record {
                Some(inner) if !self.is_fixed(inner) => {
                    end_of(layouts.agreed_size(field.declared, inner).unwrap_or(0))
                }
                _ => end_of(field.size),
            },
            // With CO-RE, a compiler reads by position only to copy a whole struct. Any other
            // offset was written by hand, for a layout that the object does not declare.
            None => {
                let is_whole = |&size: &i32| *bytes == (0..size) || self.copies_whole(at, size);
                let by_name = self.relocated.contains(&record);
                let size = layouts.declared_size(record);
                size.filter(|size| !by_name || is_whole(size)).unwrap_or(0)
            }
        }
    }
}
