//! Strings and byte slices, as programs read them.

use crate::bpf::error::Fault;

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub bytes: &'a [u8],
    /// How many zeros can be read after the end.
    pub zeros: usize,
    pub nul: Nul,
}

/// What a NUL among the bytes means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nul {
    /// The end of a string, as in C.
    Ends,
    /// A byte like any other. A helper that would take it for the end of a string faults.
    Data,
    /// The program would take it for the end, so any read of it faults.
    Faults,
}

impl<'a> Bytes<'a> {
    /// How much can be read from `offset` on.
    #[inline]
    pub fn room(&self, offset: usize) -> usize {
        (self.bytes.len().saturating_add(self.zeros)).saturating_sub(offset)
    }

    #[inline]
    fn part(&self, offset: usize, most: usize) -> &'a [u8] {
        let rest = self.bytes.get(offset..).unwrap_or_default();
        &rest[..rest.len().min(most)]
    }

    #[inline]
    pub fn read(&self, offset: usize, out: &mut [u8]) -> Result<(), Fault> {
        let part = self.part(offset, out.len());
        if out.len() > self.room(offset) {
            return Err(Fault::OutOfBounds);
        }
        if self.nul == Nul::Faults && part.contains(&0) {
            return Err(Fault::InnerNul);
        }
        let (start, rest) = out.split_at_mut(part.len());
        start.copy_from_slice(part);
        rest.fill(0);
        Ok(())
    }

    /// All from `offset` on, as the host has it.
    #[inline]
    pub fn rest(&self, offset: usize) -> Result<&'a [u8], Fault> {
        let rest = self.bytes.get(offset..).ok_or(Fault::OutOfBounds)?;
        match self.nul {
            Nul::Ends => self.string(offset, usize::MAX),
            Nul::Data | Nul::Faults => Ok(rest),
        }
    }

    /// The string at `offset`, cut to `most` bytes.
    pub fn string(&self, offset: usize, most: usize) -> Result<&'a [u8], Fault> {
        let part = self.part(offset, most);
        match part.iter().position(|&byte| byte == 0) {
            None => Ok(part),
            Some(end) if self.nul == Nul::Ends => Ok(&part[..end]),
            Some(_) => Err(Fault::InnerNul),
        }
    }
}
