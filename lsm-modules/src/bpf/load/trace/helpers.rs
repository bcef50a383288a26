//! What helpers do with their arguments.

use super::Tracer;
use super::budget::Followed;
use super::cells::Cells;
use super::findings::Objection;
use super::state::State;
use super::value::{Join, MapId, Number, Pointer, Region, ScratchId, Value};
use crate::bpf::isa::helper::{Form, Helper, Iteration};
use crate::bpf::isa::insn::{Condition, Reg};
use crate::bpf::limits;
use crate::bpf::maps::{MapKind, Shape};
use crate::bpf::schema::HostHelper;
use crate::bpf::size::Size;
use crate::bpf::types::ctype;

impl Tracer<'_> {
    pub(super) fn helper(&mut self, helper: Helper, state: &mut State) -> Followed {
        use Helper::*;
        let [a, b, c, d, e] = state.arguments();
        let mut result = Value::ANY;
        match helper {
            Lookup | Update | Delete => {
                let key = self.read(state, &b, self.length(&a, |shape| shape.key_size))?;
                let (index, key) = (key.value(4).number, key.scrambled());
                self.take_as_checked(&key);
                self.take_as_known(key.taint.missing);
                if key.shows_address() {
                    self.object_to_address(|| "it uses an address as a map's key".into());
                }
                if helper == Update {
                    self.number(&d);
                    self.insert(state, &a, &c)?;
                    let entry = self.found_in(&a);
                    self.note_keys(&entry, |found| &mut found.written)?;
                    if key.shows_address() || key.taint.missing.any() {
                        self.note_keys(&entry, |found| &mut found.made_up)?;
                    }
                } else if helper == Lookup {
                    let index = if state.has_assumed {
                        Number::ANY
                    } else {
                        index
                    };
                    result = self
                        .scratch_in(&a, index)
                        .unwrap_or_else(|| self.found_in(&a));
                }
            }
            TaskStorageGet | InodeStorageGet => {
                self.take_as_pointer(&b);
                self.number(&d);
                self.insert(state, &a, &c)?;
                result = self.found_in(&a);
            }
            TaskStorageDelete | InodeStorageDelete => self.take_as_pointer(&b),
            ProbeRead => {
                let len = self.number(&b);
                let mut cells = self.read(state, &c, len)?;
                // The first byte of a copy must be that of a struct, for names to find its fields.
                if c.addresses().any(|from| {
                    from.span.first != from.anchor && matches!(from.region, Region::Argument(_))
                }) {
                    self.take_as_checked(&cells.scrambled());
                }
                if len == Number::Exactly(8)
                    && cells.value(8).is_address()
                    && self.is_temporary(state, &a)
                {
                    let mut pointer = cells.value(8);
                    pointer.taint.temporary = true;
                    cells = Cells::one(8, pointer);
                }
                self.write(state, &a, len, &cells)?;
            }
            ProbeReadStr => {
                let len = self.number(&b);
                let text = self.read(state, &c, Number::AtMost(len.most()))?;
                self.take_as_number(&text.scrambled(), "reads as text");
                self.write(state, &a, len, &Cells::default())?;
            }
            Compare => {
                let len = Number::AtMost(self.number(&b).most());
                for text in [&a, &c] {
                    let text = self.read(state, text, len)?;
                    self.take_as_number(&text.scrambled(), "compares");
                }
            }
            Length => self.take_as_pointer(&a),
            Equals | StartsWith | EndsWith | Contains | Get => {
                self.operand(state, &a, &b, matches!(helper, Contains | Get))?;
                self.operand(state, &c, &d, false)?;
                if helper == Get {
                    result = self.item_of(&a, ctype::VALUE)?;
                }
            }
            At | ValueAt => {
                self.take_as_pointer(&a);
                self.number(&b);
                result = self.item_of(
                    &a,
                    if helper == At {
                        ctype::ITEM
                    } else {
                        ctype::VALUE
                    },
                )?;
            }
            CompareFloats => {
                self.number(&a);
                self.number(&b);
            }
            Output => self.output(state, &b, &c)?,
            PerfOutput => self.output(state, &d, &e)?,
            Printk => self.output(state, &a, &b)?,
            PrintkMany => {
                self.output(state, &a, &b)?;
                self.output(state, &c, &d)?;
            }
            Reserve => {
                self.number(&b);
                result = Value::pointer(Pointer::to(Region::Record, 0));
            }
            Identity | Time | BootTime | Submit | Discard => {}
        }
        state.returned(result);
        Ok(())
    }

    pub(super) fn host_helper(&mut self, number: u32, state: &mut State) -> Followed {
        let (arguments, mut result) = (state.arguments(), Value::ANY);
        if let Some(HostHelper::Runs {
            writes: Some((buffer, size)),
        }) = self.of.views.helper(number)
        {
            arguments[..buffer]
                .iter()
                .for_each(|from| self.take_as_pointer(from));
            let len = self.number(&arguments[size]);
            self.write(state, &arguments[buffer], len, &Cells::default())?;
        } else if let Some(kernel) = self.of.host.conventions
            && let Some((name, record)) = kernel.result_of(number)
            && let Some(record) = self.of.layouts.host_record(record)
        {
            let route = self.routes.root(name, record, self.budget)?;
            result = Value::pointer(Pointer::to(Region::Argument(route), 0));
        }
        state.returned(result);
        Ok(())
    }

    pub(super) fn helper_in(&mut self, register: Reg, state: &mut State) -> Followed {
        if let Number::Exactly(number) = state[register].number {
            return match Helper::new(number, true) {
                Some(helper) => self.helper(helper, state),
                None => self.host_helper(number as u32, state),
            };
        }
        let reason = "its pointers cannot be followed through a helper that it chooses as it runs";
        self.found
            .object(self.pc, Objection::Lost, || reason.into());
        state.returned(Value::ANY);
        Ok(())
    }

    /// Runs a callback until another run would find nothing new.
    pub(super) fn iterate(
        &mut self,
        iteration: Iteration,
        function: usize,
        state: &mut State,
    ) -> Followed {
        let [over, _, context, flags, _] = state.arguments();
        self.number(&flags);
        let arguments = match iteration {
            Iteration::Loop => {
                let last = self.number(&over).most().saturating_sub(1);
                vec![Value::number(Number::AtMost(last)), context]
            }
            Iteration::ForEach => {
                let entry = self.found_in(&over);
                self.note_keys(&entry, |found| &mut found.read)?;
                vec![over.clone(), over, entry, context]
            }
        };
        state.returned(Value::ANY);
        loop {
            let mut next = state.clone();
            if !self.call(function, &arguments, &mut next)? {
                return Ok(());
            }
            self.compare(
                Condition::Equal,
                Size::Double,
                &next[Reg::RESULT],
                &Value::ZERO,
            )?;
            next.returned(Value::ANY);
            self.budget.spend(state.weight() + next.weight())?;
            next = state.join(&next, Join::Widely);
            if next == *state {
                return Ok(());
            }
            *state = next;
        }
    }

    /// An argument of `lsm_equals` or its like, with the register that gives its form.
    fn operand(
        &mut self,
        state: &State,
        it: &Value,
        form: &Value,
        may_be_collection: bool,
    ) -> Followed {
        self.number(form);
        let longest = Number::AtMost(limits::TEXT_BYTES as u64 + 1);
        let len = match form.number {
            Number::Exactly(form) => match Form::new(form) {
                Form::Text => longest,
                Form::Literal(len) => Number::Exactly(len.into()),
                Form::IpAddr => Number::Exactly(Form::IP_ADDR_BYTES as u64),
                Form::Number | Form::Invalid => {
                    self.number(it);
                    return Ok(());
                }
            },
            // Literals of different lengths, where paths have met.
            Number::AtMost(most) if matches!(Form::new(most), Form::Literal(_)) => form.number,
            Number::AtMost(_) => {
                self.number(it);
                longest
            }
        };
        // The bytes of an argument's struct are never a text: it is a collection, or the run faults.
        let is_read = |pointer: &Pointer| {
            !(may_be_collection && matches!(pointer.region, Region::Argument(_)))
        };
        let read: Vec<_> = it.addresses().filter(is_read).collect();
        if read.is_empty() && it.is_address() {
            self.take_as_pointer(it);
            return Ok(());
        }
        let text = self.read(state, &it.clone().pointing(read, Join::Exactly), len)?;
        self.take_as_number(&text.scrambled(), "compares");
        Ok(())
    }

    /// What a helper takes from a collection, which has the type of that `member` of its struct.
    fn item_of(&mut self, collection: &Value, member: &str) -> Followed<Value> {
        let mut found = Vec::new();
        for pointer in collection.addresses() {
            if let Region::Argument(from) = pointer.region {
                let route = self.routes.item(from, member, self.budget)?;
                found.extend(route.map(|to| Pointer::to(Region::Argument(to), 0)));
            }
        }
        Ok(Value::ANY.pointing(found, Join::Exactly))
    }

    /// A size, a count or flags.
    fn number(&mut self, value: &Value) -> Number {
        self.take_as_number(value, "gives a helper");
        value.number.cut_to(Size::Word)
    }

    fn output(&mut self, state: &State, from: &Value, size: &Value) -> Followed {
        let len = self.number(size);
        let record = self.peek(state, from, len)?;
        self.take_as_checked(&record.scrambled());
        Ok(())
    }

    /// Copies what is at `value` into a map.
    fn insert(&mut self, state: &mut State, map: &Value, value: &Value) -> Followed {
        let len = self.length(map, |shape| shape.value_size);
        let cells = self.read(state, value, len)?;
        self.write(state, &self.found_in(map), len, &cells)
    }

    /// The maps that a value may name.
    fn maps(&self, value: &Value) -> impl Iterator<Item = (MapId, Shape)> {
        value.addresses().filter_map(|pointer| {
            let Region::Map(id) = pointer.region else {
                return None;
            };
            let map = self.of.env.maps.get(usize::from(id.index))?;
            Some((
                id,
                if id.inner {
                    map.nested()?.template
                } else {
                    map.shape
                },
            ))
        })
    }

    fn length(&self, map: &Value, of: impl Fn(Shape) -> u32) -> Number {
        let lengths: Vec<_> = self
            .maps(map)
            .map(|(_, shape)| u64::from(of(shape)))
            .collect();
        match (lengths.iter().min(), lengths.iter().max()) {
            (least, Some(&most)) if least == Some(&most) => Number::Exactly(most),
            (_, most) => Number::AtMost(*most.unwrap_or(&limits::MAP_BYTES)),
        }
    }

    /// What a look-up in a per-CPU array gives, if that can be only one value.
    fn scratch_in(&self, map: &Value, index: Number) -> Option<Value> {
        let (id, shape) = self.maps(map).next()?;
        let key = match index {
            _ if shape.max_entries == 1 => 0,
            Number::Exactly(key) => key as u32,
            Number::AtMost(_) => return None,
        };
        let region = Region::Scratch(ScratchId { map: id, key });
        (shape.kind == MapKind::PerCpuArray && !id.inner && map.pointers().len() == 1)
            .then(|| Value::pointer(Pointer::to(region, 0)))
    }

    /// What any look-up gives.
    fn found_in(&self, map: &Value) -> Value {
        let found = self
            .maps(map)
            .map(|(id, shape)| match shape.kind.holds_maps() {
                true => Pointer::to(Region::Map(MapId { inner: true, ..id }), 0),
                false => Pointer::to(Region::Value(id), 0),
            });
        Value::ANY.pointing(found.collect(), Join::Exactly)
    }
}
