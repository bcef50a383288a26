//! Views: a hook's arguments as read-only objects in a program's address space.
//!
//! Nothing is built for a call. An address names a view by a number of the host's choosing, and a
//! read fetches just what it covers.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::collection::{Collection, Items};
use super::contents::Contents;
use super::field::{Args, Field};
use crate::Errno;
use crate::bpf::address::{self, Area};
use crate::bpf::error::Fault;
use crate::bpf::size::Size;

/// What a program starts with: each parameter as a `u64`, then the previous result.
pub const CONTEXT: u64 = address(0);
/// A pointer that is not NULL. A read through it, or near it, is [`Fault::Unknown`].
pub const UNKNOWN: u64 = Area::Unknown.item(address::ITEMS / 2);

/// In [`Views::texts`], a view that is no string or slice.
pub const NO_TEXT: u32 = u32::MAX;

/// Where a view starts. Its number must be below [`address::ITEMS`].
#[inline]
pub const fn address(view: u32) -> u64 {
    Area::View.item(view)
}

/// The view that `address` is in, and the offset into it.
#[inline]
pub fn view_at(address: u64) -> Option<(u32, usize)> {
    (Area::of(address) == Some(Area::View)).then(|| address::split(address))
}

/// The views of one hook. A program can make up any view's number and any offset.
///
/// # Safety
///
/// Every [`Field`] that it gives must be safe to fetch from any block that is passed to the hook,
/// each such block must have the slots that [`texts`](Self::texts) lists, and it must give the same
/// answers for as long as it lives. In return, the unsafe methods are given only such blocks.
pub unsafe trait Views: Send + Sync {
    /// What every read of these bytes finds, if that is one field. Compiled code then does not
    /// call [`read`](Self::read), so the two must agree.
    fn field(&self, view: u32, offset: usize, size: Size) -> Option<Field>;

    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn open<'a>(&self, args: Args<'a>, view: u32) -> Option<Contents<'a>>;

    /// Fills `out`, which is zeroed and lies within a [`Contents::Record`].
    ///
    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn read(
        &self,
        args: Args<'_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault>;

    /// For each view, where the block has its text as a `Slot`, or [`NO_TEXT`].
    /// Compiled code then reads that, so [`open`](Self::open) must give the same bytes, and no NUL
    /// among them may be taken for their end. Empty if the hook's texts are not kept in that way.
    fn texts(&self) -> &[u32] {
        &[]
    }

    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn collection<'a>(&'a self, _: Args<'a>, _view: u32) -> Result<Collection<'a>, Fault> {
        Err(Fault::BadArgument)
    }

    /// Just the items of a [`collection`](Self::collection), which a search need not copy.
    ///
    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn items<'a>(&self, _: Args<'a>, _view: u32) -> Option<&'a Items<'a>> {
        None
    }

    /// A helper that this hook has, beyond the engine's own.
    fn helper(&self, _number: u32) -> Option<HostHelper> {
        None
    }

    /// Runs a [`HostHelper::Runs`].
    ///
    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn call(
        &self,
        _args: Args<'_>,
        _number: u32,
        _caller: &mut dyn Caller,
        _arguments: &[u64; 5],
    ) -> Result<u64, Fault> {
        Err(Fault::UnknownHelper)
    }

    /// Another of the module's switches that must be on, for a hook that is called from two.
    fn second_switch(&self) -> Option<usize> {
        None
    }

    /// A warning, if a read of these bytes may find that their value is unknown.
    fn doubt(&self, _view: u32, _offset: usize, _size: Size) -> Option<String> {
        None
    }

    /// The same for the member at `offset` in any struct of this name, for the reads whose view is
    /// chosen at run time.
    fn member_doubt(&self, _record: &str, _offset: usize) -> Option<String> {
        None
    }

    /// The same for a helper, the engine's own included.
    fn helper_doubt(&self, _number: u32) -> Option<String> {
        None
    }

    /// The identity of the object that a view shows. What programs store for the object lasts
    /// until the last clone is dropped.
    ///
    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn owner(&self, _args: Args<'_>, _view: u32, _kind: Owner) -> Result<Arc<()>, Fault> {
        Err(Fault::BadArgument)
    }
}

/// What a storage map keeps a value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Task,
    Inode,
}

#[derive(Clone, Copy)]
pub enum HostHelper {
    Gives(Field),
    Runs {
        /// Which of its arguments are the buffer that it writes, and that buffer's size.
        writes: Option<(usize, usize)>,
    },
}

/// The run that called a host's helper. Each `u64` result is one for the helper to return.
pub trait Caller {
    /// Takes a size from a register, and spends the fuel for that many bytes.
    fn size(&mut self, size: u64) -> Result<usize, Fault>;

    /// Writes as much of `text` as fits with a NUL, and gives that length, the NUL included.
    ///
    /// The rest of the buffer is zeroed. Linux leaves it, and then a short string written over a
    /// longer one is not the map key that it appears to be.
    fn write_string(&mut self, to: u64, size: usize, text: &[u8]) -> Result<u64, Fault>;

    /// Zeroes a buffer, and gives the negated `errno`.
    fn fail(&mut self, to: u64, size: usize, errno: Errno) -> Result<u64, Fault>;
}

/// For code that is never given arguments.
pub struct NoViews;

// SAFETY: it gives no field.
unsafe impl Views for NoViews {
    fn field(&self, _: u32, _: usize, _: Size) -> Option<Field> {
        None
    }

    unsafe fn open<'a>(&self, _: Args<'a>, _: u32) -> Option<Contents<'a>> {
        None
    }

    unsafe fn read(&self, _: Args<'_>, _: u32, _: usize, _: &mut [u8]) -> Result<(), Fault> {
        Err(Fault::OutOfBounds)
    }
}
