//! A boot's writing where there is no Linux: only the host's writer, and no flip afterwards.

#![allow(unsafe_code)]

use alloc::vec::Vec;

use super::address::Address;
use super::edit::{self, Direction, Edit};
use super::host;
pub(crate) use super::no_flips::{SwitchedSites, lineage};
use super::plan::Switched;
use crate::dispatch::code_writer::CodeWriter;
use crate::dispatch::options::Options;
use crate::report::{Fallback, Writer};

pub(super) struct Session(&'static dyn CodeWriter);

impl Session {
    pub(super) fn open(
        options: Options,
        _code: Address,
        _beside: Option<&Self>,
    ) -> Result<Self, Fallback> {
        options.code_writer.map(Self).ok_or(Fallback::NoWriter)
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
        unsafe { host::write(self.0, edits, direction) }
    }

    pub(super) fn can_flip_later(&self) -> bool {
        false
    }

    pub(super) fn writer(&self) -> Writer {
        Writer::Host
    }

    /// # Safety
    ///
    /// As for [`edit::apply`].
    pub(super) unsafe fn finish(
        mut self,
        flips: Vec<Edit>,
        switched: Vec<Switched<'_>>,
        _: &SwitchedSites,
    ) -> Result<(), Fallback> {
        assert!(switched.is_empty(), "switches are gated here");
        // SAFETY: the caller's promise.
        unsafe { self.write(&edit::sorted(flips), Direction::Make) }
    }
}
