//! Writes down what `Inspect` gives, in rows. It is sound whichever calls it gets.

use std::net::{IpAddr, SocketAddr};

use lsm_core::inspect::{Field, Inspect, Kept, List, Map, Part, Type, Visitor};

use super::extent::Extent;
use crate::bpf::schema::{Filling, Handle, Items, Slot};

pub struct Writer<'r, 'a> {
    pub words: &'r mut [u64],
    pub slots: &'r mut [Slot<'a>],
    pub handles: &'r mut [Option<Handle<'a>>],
    pub kept: &'a Kept,
    pub next: Extent,
}

impl<'a> Writer<'_, 'a> {
    /// Whether it was given neither more parts than its rows are for, nor fewer. A collection that
    /// is hidden takes no handle.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.next.words == self.words.len()
            && self.next.slots == self.slots.len()
            && self.next.handles <= self.handles.len()
    }

    /// Writes a value of `ty` from the start of `parts`, and takes its parts off.
    pub fn replay(&mut self, ty: &Type, parts: &mut &[Part<'a>]) -> Option<()> {
        match (*ty, parts.first()) {
            (Type::Struct { fields, .. }, _) => self.replay_all(fields, true, parts),
            (Type::Option(&inner), Some(&Part::Present(is_some))) => {
                parts.split_off_first();
                self.integer(is_some.into());
                self.replay_all(&[Field::new("", inner)], is_some, parts)
            }
            (Type::Tagged { cases, .. }, Some(&Part::Integer(live))) => {
                parts.split_off_first();
                self.integer(live);
                let mut cases = (0..).zip(cases);
                cases.try_for_each(|(at, case)| self.replay_all(case.fields, at == live, parts))
            }
            _ => (parts.split_off(..ty.parts())?.iter()).try_for_each(|&part| self.leaf(part)),
        }
    }

    fn replay_all(&mut self, all: &[Field], exist: bool, parts: &mut &[Part<'a>]) -> Option<()> {
        all.iter().try_for_each(|Field { ty, .. }| {
            if exist {
                return self.replay(ty, parts);
            }
            self.next = self.next.and(Extent::of(ty));
            parts.split_off(..ty.parts()).map(drop)
        })
    }

    fn leaf(&mut self, part: Part<'a>) -> Option<()> {
        match part {
            Part::Integer(bits) => self.integer(bits),
            Part::Str(text) => self.str(text),
            Part::Bytes(bytes) => self.bytes(bytes),
            Part::IpAddr(address) => self.ip_addr(address),
            Part::SocketAddr(address) => self.socket_addr(address),
            Part::List(list) => self.list(list),
            Part::Map(map) => self.map(map),
            Part::Hidden => self.hidden(),
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    fn fill(&mut self, filling: Filling<'a>) {
        if let Some(slot) = self.slots.get_mut(self.next.slots) {
            *slot = Slot::new(filling);
        }
        self.next.slots += 1;
    }

    #[inline(always)]
    fn collection(&mut self, items: Items<'a>) {
        self.fill(Filling::Collection(self.next.handles));
        if let Some(handle) = self.handles.get_mut(self.next.handles) {
            let kept = self.kept;
            *handle = Some(Handle { items, kept });
        }
        self.next.handles += 1;
    }
}

impl<'a> Visitor<'a> for Writer<'_, 'a> {
    #[inline(always)]
    fn integer(&mut self, bits: u64) {
        if let Some(word) = self.words.get_mut(self.next.words) {
            *word = bits;
        }
        self.next.words += 1;
    }

    #[inline(always)]
    fn str(&mut self, text: &'a str) {
        self.bytes(text.as_bytes());
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &'a [u8]) {
        self.fill(Filling::Text(bytes));
    }

    /// A dual-stack socket reports an IPv4 peer as `::ffff:a.b.c.d`. Both spellings read the same
    /// here, so that neither evades a rule written for the other.
    #[inline(always)]
    fn ip_addr(&mut self, address: IpAddr) {
        const MAPPED: u64 = 0xffff_0000;
        let (first, last) = match address {
            IpAddr::V4(v4) => (0, u64::from(u32::from_le_bytes(v4.octets())) << 32 | MAPPED),
            IpAddr::V6(v6) => {
                let bits = u128::from_le_bytes(v6.octets());
                (bits as u64, (bits >> 64) as u64)
            }
        };
        let is_v4 = first == 0 && last as u32 == MAPPED as u32;
        self.integer(if is_v4 { 4 } else { 6 });
        self.integer(if is_v4 { last >> 32 } else { 0 });
        self.integer(first);
        self.integer(last);
    }

    #[inline(always)]
    fn socket_addr(&mut self, address: SocketAddr) {
        self.ip_addr(address.ip());
        self.integer(address.port().into());
        self.integer(match address {
            SocketAddr::V4(_) => 0,
            SocketAddr::V6(v6) => v6.scope_id().into(),
        });
    }

    #[inline(always)]
    fn option<T: Inspect + ?Sized>(&mut self, value: Option<&'a T>) {
        self.integer(value.is_some().into());
        match value {
            Some(value) => value.inspect(self),
            None => self.absent::<T>(),
        }
    }

    #[inline(always)]
    fn list(&mut self, list: List<'a>) {
        self.collection(Items::List(list));
    }

    #[inline(always)]
    fn map(&mut self, map: Map<'a>) {
        self.collection(Items::Map(map));
    }

    #[inline(always)]
    fn hidden(&mut self) {
        self.fill(Filling::Hidden);
    }

    #[inline(always)]
    fn absent<T: Inspect + ?Sized>(&mut self) {
        self.next = self.next.and(const { Extent::of(&T::TYPE) });
    }

    #[inline(always)]
    fn kept(&self) -> &'a Kept {
        self.kept
    }
}
