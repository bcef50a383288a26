//! A Linux process's two ways to write its own code, and the flips that its switches make after boot.
//!
//! [`writers`] chooses between [`proc_mem`] and [`remap`]. The other files keep a write safe from
//! `fork`, from seccomp, and from other copies of this crate.

#![allow(unsafe_code)]

mod exclusion;
mod image;
mod image_file;
mod lineage;
mod lock;
mod proc_mem;
mod processor;
mod remap;
mod restrictions;
mod switched;
#[cfg(test)]
mod tests;
mod writers;

use alloc::rc::Rc;
use alloc::sync::Arc;
use alloc::vec::Vec;

use self::exclusion::Exclusive;
use self::image::Image;
pub(crate) use self::switched::SwitchedSites;
use self::writers::Writers;
use super::address::Address;
use super::edit::{self, Direction, Edit};
use super::host;
use super::plan::Switched;
use crate::dispatch::code_writer::CodeWriter;
use crate::dispatch::options::Options;
use crate::report::{Fallback, Writer};

/// A number that changes in a forked child.
pub(crate) fn lineage() -> u64 {
    exclusion::watch_forks();
    lineage::current()
}

/// A boot's writing for one set. It keeps other boots, switches and forks out until it ends.
pub(super) struct Session {
    /// Takes the place of `writers`.
    host: Option<&'static dyn CodeWriter>,
    writers: Writers,
    exclusive: Rc<Exclusive>,
}

impl Session {
    /// For the executable or library that holds `code`. It shares the lock of the boot's session
    /// `beside` it.
    pub(super) fn open(
        options: Options,
        code: Address,
        beside: Option<&Self>,
    ) -> Result<Self, Fallback> {
        let image = Image::containing(code);
        if image.has_appended_code() {
            return Err(Fallback::CodeMoved);
        }
        Ok(Self {
            host: options.code_writer,
            writers: Writers::new(image, options.allow_remap),
            exclusive: match beside {
                Some(other) => Rc::clone(&other.exclusive),
                None => Rc::new(Exclusive::take()?),
            },
        })
    }

    /// # Safety
    ///
    /// As for [`edit::apply`].
    pub(super) unsafe fn write(
        &mut self,
        edits: &[Edit],
        direction: Direction,
    ) -> Result<(), Fallback> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.host {
                Some(writer) => host::write(writer, edits, direction),
                None => Ok(self
                    .writers
                    .write_at_boot(&self.exclusive, edits, direction)?),
            }
        }
    }

    /// Hosts often install their filter after boot, and must still be able to switch a module on.
    pub(super) fn can_flip_later(&self) -> bool {
        self.host.is_none() && !self.writers.a_filter_would_stop_switches()
    }

    pub(super) fn writer(&self) -> Writer {
        self.host
            .map_or(self.writers.chosen_at_boot(), |_| Writer::Host)
    }

    /// Makes boot's last `flips`, and hands the `switched` hooks over to `sites`.
    ///
    /// # Safety
    ///
    /// As for [`edit::apply`].
    pub(super) unsafe fn finish(
        self,
        mut flips: Vec<Edit>,
        switched: Vec<Switched<'_>>,
        sites: &SwitchedSites,
    ) -> Result<(), Fallback> {
        let writers = Arc::new(self.writers);
        // No flag can be set between reading it here and making the flips.
        let mut sites = sites.lock(&self.exclusive);
        for Switched {
            hook,
            flags,
            removals,
        } in switched
        {
            let idle = switched::all_off(flags);
            if idle {
                flips.extend(removals.iter().cloned());
            }
            sites.insert(
                hook,
                switched::Sites::new(Arc::clone(&writers), removals, idle),
            );
        }
        let flips = edit::sorted(flips);
        // SAFETY: the caller's promise. A site without its jump only skips the call.
        unsafe {
            match self.host {
                Some(writer) => host::write(writer, &flips, Direction::Make),
                None => Ok(writers
                    .write(&self.exclusive, &flips, Direction::Make)
                    .map(drop)?),
            }
        }
    }
}
