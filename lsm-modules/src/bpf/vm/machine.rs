//! The state of one run, and every checked access to a program's memory.

use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use super::Executable;
use super::insn::{AtomicOp, Size};
use super::slices::{Args, Input};
use super::stack::{STACK_BYTES, Stack};
use crate::bpf::Fault;
use crate::bpf::abi::{Arg, View};
use crate::bpf::address::{self, Area, NULL_PAGE};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::maps::{Reservation, Storage, word};

/// In this order so that the first three fields are set by one store, near the others.
#[repr(C)]
pub struct Machine<'a> {
    /// Fuel used so far.
    pub spent: u32,
    /// The current frame pointer, as an offset into the stack.
    pub frame: u16,
    /// How compiled code reports a fault: its number, or zero.
    pub fault: u16,
    pub program: &'a Executable,
    /// The current task, then the hook's arguments.
    pub args: Args<'a>,
    pub input: Input<'a>,
    /// Dropped by hand, so that a run that holds nothing pays one test for it.
    pub held: ManuallyDrop<Option<Held<'a>>>,
    pub stack: Stack,
}

/// What a run has borrowed from maps. It goes back however the run ends.
#[derive(Default)]
pub struct Held<'a> {
    pub cpu: Option<(u32, MutexGuard<'a, ()>)>,
    pub records: Vec<Option<Reservation<'a>>>,
}

/// The memory from an address to the end of the object that it is in.
enum Place<'m, 'a> {
    Private(&'m mut [u8]),
    Map {
        map: &'a Storage,
        at: usize,
        room: usize,
    },
    View(View<'a>),
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new(program: &'a Executable, args: &'a [Arg<'a>], input: &'a mut [u8]) -> Self {
        Self {
            spent: 0,
            frame: STACK_BYTES as u16,
            fault: 0,
            program,
            args: args.into(),
            input: input.into(),
            held: ManuallyDrop::new(None),
            stack: Stack::new(),
        }
    }

    #[inline]
    pub fn spend(&mut self, fuel: u32) -> Result<(), Fault> {
        self.spent += fuel;
        if self.spent > self.program.fuel {
            return Err(Fault::OutOfFuel);
        }
        Ok(())
    }

    /// The stack from `address` up, if that is in the current frame or a caller's.
    #[inline(always)]
    fn stack_at(&mut self, address: u64) -> Option<&mut [u8]> {
        let offset = address.wrapping_sub(Area::Stack.base());
        let live = u64::from(self.frame) - FRAME_BYTES as u64..=STACK_BYTES as u64;
        live.contains(&offset)
            .then(|| self.stack.above(offset as usize))
    }

    #[inline(always)]
    fn place(&mut self, address: u64) -> Option<Place<'_, 'a>> {
        let area = Area::of(address)?;

        let (item, offset) = address::split(address);
        Some(match area {
            Area::Stack => Place::Private(self.stack_at(address)?),
            Area::Input => {
                let offset = usize::try_from(address - area.base()).ok()?;
                Place::Private(self.input.get().get_mut(offset..)?)
            }
            Area::View => Place::View(self.view(address)?),
            Area::Record => {
                let record = self.held.as_mut()?.records.get_mut(item as usize)?;
                Place::Private(record.as_mut()?.bytes.get_mut(offset..)?)
            }
            Area::Handle => return None,
            Area::Map(index) => {
                let map = self.program.env.maps.get(usize::from(index))?;
                let (at, room) = map.locate(item, offset)?;
                Place::Map { map, at, room }
            }
        })
    }

    /// How many bytes can be read at `address`.
    pub fn room(&mut self, address: u64) -> usize {
        self.place(address).map_or(0, |place| place.room())
    }

    #[inline(always)]
    fn readable(&mut self, address: u64, len: usize) -> Result<Place<'_, 'a>, Fault> {
        let place = self.place(address).filter(|place| len <= place.room());
        place.ok_or(Fault::OutOfBounds)
    }

    pub fn read(&mut self, address: u64, out: &mut [u8]) -> Result<(), Fault> {
        self.readable(address, out.len())?.read(out);
        Ok(())
    }

    /// Lends `len` bytes of the program's memory, copied if need be.
    #[inline]
    pub fn with_bytes<T>(
        &mut self,
        address: u64,
        len: usize,
        with: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Fault> {
        match self.stack_at(address).and_then(|bytes| bytes.get(..len)) {
            Some(bytes) => Ok(with(bytes)),
            None => self.with_copy(address, len, with),
        }
    }

    #[inline(never)]
    fn with_copy<T>(
        &mut self,
        address: u64,
        len: usize,
        with: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Fault> {
        let place = self.readable(address, len)?;
        Ok(with_buffer(len, |buffer| {
            place.read(buffer);
            with(buffer)
        }))
    }

    /// Writes `len` bytes: `data`, which is no longer, and then zeros.
    pub fn write(&mut self, address: u64, len: usize, data: &[u8]) -> Result<(), Fault> {
        match self.readable(address, len)? {
            Place::Private(bytes) => {
                let (start, rest) = bytes[..len].split_at_mut(data.len());
                start.copy_from_slice(data);
                rest.fill(0);
            }
            Place::Map { map, at, .. } if !map.read_only => map.values.write(at, len, data),
            _ => return Err(Fault::ReadOnly),
        }
        Ok(())
    }

    pub fn load(&mut self, address: u64, size: Size, nullable: bool) -> Result<u64, Fault> {
        if nullable && address < NULL_PAGE {
            return Ok(0);
        }
        Ok(match self.readable(address, size.bytes())? {
            Place::Private(bytes) => size.truncate(word(bytes)),
            Place::Map { map, at, .. } => map.values.load(at, size.bytes()),
            Place::View(view) => view.load(size),
        })
    }

    pub fn store(&mut self, address: u64, size: Size, value: u64) -> Result<(), Fault> {
        self.write(address, size.bytes(), &value.to_le_bytes()[..size.bytes()])
    }

    /// The view at `address`, if there is one.
    #[inline]
    pub fn view(&self, address: u64) -> Option<View<'a>> {
        View::new(self.program.signature?, self.args.get(), address)
    }

    /// Returns the old value.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        size: Size,
        address: u64,
        operand: u64,
        expected: u64,
    ) -> Result<u64, Fault> {
        if !address.is_multiple_of(size as u64) {
            return Err(Fault::Misaligned);
        }
        let change = |old| op.apply(size, old, operand, expected);
        if let Place::Map { map, at, .. } = self.readable(address, size.bytes())?
            && !map.read_only
        {
            return Ok(map.values.update(at, size.bytes(), change));
        }
        let old = self.load(address, size, false)?;
        self.store(address, size, change(old))?;
        Ok(old)
    }
}

impl Drop for Machine<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn release(held: &mut Option<Held<'_>>) {
            *held = None;
        }
        if self.held.is_some() {
            release(&mut self.held);
        }
    }
}

impl Place<'_, '_> {
    #[inline]
    fn room(&self) -> usize {
        match self {
            Self::Private(bytes) => bytes.len(),
            Self::Map { room, .. } => *room,
            Self::View(view) => view.room(),
        }
    }

    #[inline]
    fn read(&self, out: &mut [u8]) {
        match self {
            Self::Private(bytes) => out.copy_from_slice(&bytes[..out.len()]),
            Self::Map { map, at, .. } => map.values.read(*at, out),
            Self::View(view) => view.read(out),
        }
    }
}

/// Lends `len` zero bytes, from the heap only if they are many.
#[inline]
pub fn with_buffer<T>(len: usize, with: impl FnOnce(&mut [u8]) -> T) -> T {
    match [0; 256].get_mut(..len) {
        Some(small) => with(small),
        None => with(&mut vec![0; len]),
    }
}
