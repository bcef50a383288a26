//! A site that no hook uses, through which boot finds out what its edits really do.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::any::TypeId;
use core::hint::black_box;
use core::marker::PhantomData;
use core::ptr;

use super::address::Address;
use super::arch::{Arch, Native, Op, Path};
use super::edit::{self, Direction, Edit};
use super::records::Jump;
use super::system::Session;
use crate::report::Fallback;
use crate::set::hook::Declared;
use crate::set::shim;

/// Stands for the hook of the probe of `S`.
struct Identity<S>(PhantomData<S>);

/// Null if the call went through the slots. The other result differs from set to set, so that a
/// linker cannot fold two sets' probes.
#[inline(never)]
fn site<S: Declared>() -> Address {
    // SAFETY: this site's slots call no shim, so nothing reads the frame.
    match unsafe { Native::call::<Identity<S>>(ptr::dangling_mut()) } {
        Path::Passed => Address(0),
        Path::NotPatched | Path::Stopped => Native::slot_space::<S>(),
    }
}

pub(super) struct Probe {
    site: fn() -> Address,
    /// Lead the site to slots of its own, which return at once.
    fills: Vec<Edit>,
    opening: Vec<Edit>,
}

impl Probe {
    /// The probe's site is in whatever program calls this, which so always has a table of sites.
    pub(super) fn find<S: Declared>(jumps: &[Jump]) -> Result<Self, Fallback> {
        let slots = Native::slot_space::<S>().add(S::HOOKS.len() * Native::BYTES_PER_HOOK);
        let mut code = Vec::new();
        // The same with every writer, since a boot that fails leaves the probe patched for the next.
        let through = Some(Address::of(shim::pass as *const ()));
        Native::encode(Op::Return { through }, slots, &mut code)?;
        let (mut fills, mut opening) = (Vec::from([Edit::fill(slots, code)]), Vec::new());
        let identity = TypeId::of::<Identity<S>>();
        for gate in jumps.iter().filter(|jump| jump.hook == identity) {
            fills.push(Edit::fill_site(gate, slots, slots)?);
            opening.push(Edit::remove(gate)?);
        }
        if opening.is_empty() {
            return Err(Fallback::SitesMissing);
        }
        Ok(Self {
            // Opaque, so that the site stays even where the optimiser could see it unused.
            site: black_box(site::<S>),
            fills,
            opening,
        })
    }

    /// Patches the site, and proves that a call then reaches its slots.
    ///
    /// # Safety
    ///
    /// The caller must hold the right to boot the set, so that nothing else runs the site.
    pub(super) unsafe fn prove_reach(&self, session: &mut Session) -> Result<(), Fallback> {
        let edits = edit::sorted([&self.fills[..], &self.opening].concat());
        // SAFETY: nothing runs the site during the write, or after one that fails.
        unsafe { session.write(&edits, Direction::Make) }?;
        self.reaches().then_some(()).ok_or(Fallback::CodeMoved)
    }

    /// Whether a change to code that has already run is obeyed. Some emulators miss it, and a hook
    /// switched on there would go on skipping its module.
    ///
    /// # Safety
    ///
    /// As for [`prove_reach`](Self::prove_reach), which must have succeeded.
    pub(super) unsafe fn flips_take_effect(&self, session: &mut Session) -> Result<bool, Fallback> {
        let mut reaches_after = |direction| {
            // SAFETY: the blank is filled, so the site is sound with its gate open or closed.
            unsafe { session.write(&self.opening, direction) }.map(|()| self.reaches())
        };
        Ok(!reaches_after(Direction::Unmake)? && reaches_after(Direction::Make)?)
    }

    fn reaches(&self) -> bool {
        (self.site)() == Address(0)
    }
}
