//! The state of one run, and every checked access to a program's memory.

use std::sync::MutexGuard;

use super::Executable;
use super::insn::{AtomicOp, Size};
use super::slices::{Args, Input};
use super::stack::{STACK_BYTES, Stack};
use crate::bpf::Fault;
use crate::bpf::abi::{Arg, View};
use crate::bpf::address::{self, Area, NULL_PAGE};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::maps::{Reservation, Storage};

/// In this order so that the first three fields are set by one store, near the others.
#[repr(C)]
pub struct Machine<'a> {
    /// Fuel used so far.
    pub spent: u32,
    /// The current frame pointer, as an offset into the stack.
    pub frame: u16,
    /// How compiled code reports a fault: its number, or zero.
    pub fault: u8,
    pub program: &'a Executable,
    /// The current task, then the hook's arguments.
    pub args: Args<'a>,
    pub input: Input<'a>,
    pub held: Option<Held<'a>>,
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
            held: None,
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

    #[inline(always)]
    fn place(&mut self, address: u64) -> Option<Place<'_, 'a>> {
        let area = Area::of(address)?;
        let within = usize::try_from(address - area.base()).ok();
        let (item, offset) = address::split(address);
        Some(match area {
            Area::Stack => {
                let live = usize::from(self.frame) - FRAME_BYTES..=STACK_BYTES;
                Place::Private(self.stack.above(within.filter(|at| live.contains(at))?))
            }
            Area::Input => Place::Private(self.input.get().get_mut(within?..)?),
            Area::View => Place::View(View::new(
                self.program.signature?,
                self.args.get(),
                address,
            )?),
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
        Ok(match self.readable(address, len)? {
            Place::Private(bytes) => with(&bytes[..len]),
            place => with_buffer(len, |buffer| {
                place.read(buffer);
                with(buffer)
            }),
        })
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
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size.bytes()])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn store(&mut self, address: u64, size: Size, value: u64) -> Result<(), Fault> {
        self.write(address, size.bytes(), &value.to_le_bytes()[..size.bytes()])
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
