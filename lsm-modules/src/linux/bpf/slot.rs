//! An argument's place in a call's block, and the ways to fetch from it there.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::argument::{Argument, Facts};
use super::layout::LAYOUTS;
use super::source::{Holder, Stored, is_aligned};
use super::subject::Subject;
use crate::bpf::error::Fault;
use crate::bpf::schema::{self, Args, Fetched, Field, Known, Size, Within};

/// What a getter that compiled code calls is to fetch.
#[derive(Clone, Copy)]
pub enum Want {
    /// The bytes of a leaf, by its number, from an offset on.
    Leaf(usize, usize),
    /// The result of `get_current_pid_tgid`.
    Pids,
    /// The result of `get_current_uid_gid`.
    Ids,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub facts: Facts,
    at: usize,
    subject: for<'a> unsafe fn(Args<'a>, usize) -> Subject<'a>,
    call: fn(u32, Want) -> Field,
}

impl Slot {
    /// The closure is never called. It proves the argument's type.
    ///
    /// # Safety
    ///
    /// `at` must be the offset of the field that the closure gives, and the slot may be used only
    /// with a `B`, of any lifetime.
    pub const unsafe fn new<B, A: Argument + 'static>(at: usize, _: fn(&B) -> &A) -> Self {
        Self {
            facts: A::FACTS,
            at,
            subject: subject::<A>,
            call: call::<A>,
        }
    }

    /// # Safety
    ///
    /// `args` must be a block of the type that the slot was made for.
    pub unsafe fn subject<'a>(&self, args: Args<'a>) -> Subject<'a> {
        // SAFETY: the caller's promise, and that made to `new`.
        unsafe { (self.subject)(args, self.at) }
    }

    pub fn call(&self, want: Want) -> Field {
        (self.call)(self.at as u32, want)
    }

    /// A load of an integer that the host keeps, if the block points to its holder.
    pub fn load(&self, stored: Stored, size: Size) -> Option<Field> {
        let at = |pointer| (self.at + pointer) as u32;
        let within = match stored.holder() {
            Holder::Task => Within::Reference(at(self.facts.task?)),
            Holder::Inode if self.facts.may_lack_inode() => {
                Within::Optional(at(self.facts.inode?))
            }
            Holder::Inode => Within::Reference(at(self.facts.inode?)),
        };
        stored.through(within, size).map(Field::Stored)
    }

    /// The argument itself, if it is a number.
    pub fn word(&self) -> Option<Field> {
        (self.facts.is_word && is_aligned(Size::Double))
            .then(|| Field::Stored(in_block(self.at, Size::Double)))
    }

    /// The address `to` if the argument has an inode, and NULL otherwise.
    pub fn if_inode(&self, to: u64) -> Option<Field> {
        let size = Size::from_bytes(size_of::<usize>() as u64)?;
        let present = in_block(self.at + self.facts.inode?, size);
        Some(Field::Pointer { to, present })
    }
}

fn in_block(offset: usize, size: Size) -> schema::Stored {
    schema::Stored {
        within: Within::Block,
        offset: offset as u32,
        size,
        known: Known::Always,
    }
}

/// # Safety
///
/// The block must have an `A` at offset `at`. Its lifetime is not `'static`, but what comes out is
/// bound to the block's.
unsafe fn subject<'a, A: Argument + 'static>(args: Args<'a>, at: usize) -> Subject<'a> {
    // SAFETY: the caller's promise.
    let argument = unsafe {
        let bytes = &args.slice::<MaybeUninit<u8>>(at + size_of::<A>())[at..];
        Args::new(bytes).get::<A>()
    };
    argument.subject()
}

fn call<A: Argument>(at: u32, want: Want) -> Field {
    extern "C" fn leaf<A: Argument>(argument: &A, extra: u64) -> Fetched {
        let (leaf, offset) = (&LAYOUTS.leaves[(extra >> 32) as usize], extra as u32);
        fetched(leaf.get(&argument.subject(), offset as usize))
    }
    extern "C" fn pids<A: Argument>(argument: &A, _: u64) -> Fetched {
        let task = argument.subject().task();
        fetched(task.map(|task| pair(task.tgid.0, task.pid.0)))
    }
    extern "C" fn ids<A: Argument>(argument: &A, _: u64) -> Fetched {
        let cred = argument.subject().cred();
        fetched(cred.map(|cred| pair(cred.gid.0, cred.uid.0)))
    }
    match want {
        Want::Leaf(number, offset) => {
            Field::call(leaf::<A>, at, pair(number as u32, offset as u32))
        }
        Want::Pids => Field::call(pids::<A>, at, 0),
        Want::Ids => Field::call(ids::<A>, at, 0),
    }
}

#[inline(always)]
fn fetched(value: Option<u64>) -> Fetched {
    value.ok_or(Fault::Unknown).into()
}

#[inline(always)]
fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
