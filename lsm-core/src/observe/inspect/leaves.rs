//! A value's parts, written down in a row. They are plain data, so a [`Value`](super::Value) can
//! cross threads even if what it was taken from cannot.

use alloc::vec::Vec;
use core::net::{IpAddr, SocketAddr};

use super::traits::{Inspect, Visitor};
use super::types::Type;

/// One part of a value.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Unset,
    Integer(u64),
    Str(&'a str),
    Bytes(&'a [u8]),
    IpAddr(IpAddr),
    SocketAddr(SocketAddr),
    /// Comes before an option's contents, which keep their places when it is `None`.
    Present(bool),
}

/// Enough for most calls, which then need not clear room for more.
const FEW: usize = 8;
/// More leaves than this are written down on the heap.
const ON_STACK: usize = 32;

/// Somewhere to write leaves down.
pub(crate) struct Room<'a> {
    few: [Leaf<'a>; FEW],
    stack: Option<[Leaf<'a>; ON_STACK]>,
    heap: Vec<Leaf<'a>>,
}

impl<'a> Room<'a> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            few: [Leaf::Unset; FEW],
            stack: None,
            heap: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, count: usize) -> &mut [Leaf<'a>] {
        if count <= FEW {
            &mut self.few[..count]
        } else if count <= ON_STACK {
            &mut self.stack.insert([Leaf::Unset; ON_STACK])[..count]
        } else {
            self.heap.resize(count, Leaf::Unset);
            &mut self.heap
        }
    }
}

/// How many leaves a value of this type has.
pub(crate) const fn count(ty: &Type) -> usize {
    match *ty {
        Type::Integer { bits: 128, .. } => 2,
        Type::Option(inner) => 1 + count(inner),
        Type::Struct { mut fields, .. } => {
            let mut sum = 0;
            while let [field, rest @ ..] = fields {
                sum += count(&field.ty);
                fields = rest;
            }
            sum
        }
        _ => 1,
    }
}

/// Fills `leaves`. False if `subject` has more parts or fewer.
pub(super) fn record<'a, T: Inspect + ?Sized>(subject: &'a T, leaves: &mut [Leaf<'a>]) -> bool {
    let mut recorder = Recorder { leaves, next: 0 };
    subject.inspect(&mut recorder);
    recorder.next == recorder.leaves.len()
}

struct Recorder<'r, 'a> {
    leaves: &'r mut [Leaf<'a>],
    next: usize,
}

impl<'a> Recorder<'_, 'a> {
    #[inline]
    fn push(&mut self, leaf: Leaf<'a>) {
        if let Some(place) = self.leaves.get_mut(self.next) {
            *place = leaf;
        }
        self.next += 1;
    }
}

impl<'a> Visitor<'a> for Recorder<'_, 'a> {
    #[inline]
    fn integer(&mut self, bits: u64) {
        self.push(Leaf::Integer(bits));
    }

    fn str(&mut self, text: &'a str) {
        self.push(Leaf::Str(text));
    }

    fn bytes(&mut self, bytes: &'a [u8]) {
        self.push(Leaf::Bytes(bytes));
    }

    fn ip_addr(&mut self, address: IpAddr) {
        self.push(Leaf::IpAddr(address));
    }

    fn socket_addr(&mut self, address: SocketAddr) {
        self.push(Leaf::SocketAddr(address));
    }

    fn option<T: Inspect + ?Sized>(&mut self, value: Option<&'a T>) {
        self.push(Leaf::Present(value.is_some()));
        match value {
            Some(value) => value.inspect(self),
            None => self.next += const { count(&T::TYPE) },
        }
    }
}
