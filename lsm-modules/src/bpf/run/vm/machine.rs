//! The state of one run, and every checked access to a program's memory.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::{Arc, MutexGuard};

use super::input::Input;
use super::items::{ItemView, Taken};
use super::stack::{STACK_BYTES, Stack};
use crate::Errno;
use crate::bpf::address::{self, Area, NULL_PAGE};
use crate::bpf::check::program::Checked;
use crate::bpf::error::Fault;
use crate::bpf::isa::insn::AtomicOp;
use crate::bpf::limits::{self, FRAME_BYTES};
use crate::bpf::maps::{Reservation, Storage};
use crate::bpf::schema::{Arguments, Bytes, Caller, Collection, Contents};
use crate::bpf::size::{Size, word};

/// What a helper gives its program.
pub type Outcome = Result<u64, Fault>;

pub fn error(errno: Errno) -> u64 {
    -i64::from(errno.get()) as u64
}

pub fn status(result: Result<(), Errno>) -> u64 {
    result.map_or_else(error, |()| 0)
}

/// In this order so that the first four fields are set by one store, near the others.
#[repr(C)]
pub struct Machine<'a> {
    /// Fuel used so far.
    pub spent: u32,
    /// The current frame pointer, as an offset into the stack.
    pub frame: u16,
    /// How compiled code reports a fault: its number, or zero.
    pub fault: u8,
    /// Rounds that store up to a word.
    _spare: u8,
    pub program: &'a Checked,
    pub arguments: Arguments<'a>,
    pub input: Input<'a>,
    /// Dropped by hand, so that a run that holds nothing pays one test for it.
    pub held: ManuallyDrop<Option<Held<'a>>>,
    pub stack: Stack,
}

/// What a run has borrowed from maps and collections. It goes back however the run ends.
#[derive(Default)]
pub struct Held<'a> {
    pub cpu: Option<(u32, MutexGuard<'a, ()>)>,
    pub records: Vec<Option<Reservation<'a>>>,
    /// Maps found in maps of maps. Their indexes start at [`limits::MAPS`].
    pub maps: Vec<Arc<Storage>>,
    /// One for each `for_each_map_elem` in progress.
    pub keys: Vec<Vec<u8>>,
    pub items: Taken<'a>,
}

/// A map that a helper can use while it changes the machine.
pub enum MapRef<'a> {
    Declared(&'a Storage),
    Inner(Arc<Storage>),
}

impl Deref for MapRef<'_> {
    type Target = Storage;

    #[inline]
    fn deref(&self) -> &Storage {
        match self {
            Self::Declared(map) => map,
            Self::Inner(map) => map,
        }
    }
}

/// The memory from an address to the end of the object that it is in.
enum Place<'m, 'a> {
    Private(&'m mut [u8]),
    Map {
        map: &'m Storage,
        at: usize,
        room: usize,
    },
    Bytes(Bytes<'a>, usize),
    Record {
        arguments: Arguments<'a>,
        view: u32,
        offset: usize,
        room: usize,
    },
    /// The same, in an item of a collection.
    Item {
        items: &'m Taken<'a>,
        view: u32,
        offset: usize,
        room: usize,
    },
    Hidden,
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new(program: &'a Checked, arguments: Arguments<'a>, input: &'a mut [u8]) -> Self {
        Self {
            spent: 0,
            frame: STACK_BYTES as u16,
            fault: 0,
            _spare: 0,
            program,
            arguments,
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

    /// Runs one of the program's functions in a new frame.
    #[inline]
    pub fn call(&mut self, function: usize, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.spend(self.program.code.functions[function].len() as u32)?;
        if usize::from(self.frame) == FRAME_BYTES {
            return Err(Fault::CallDepth);
        }
        self.frame -= FRAME_BYTES as u16;
        let result = run(self)?;
        self.frame += FRAME_BYTES as u16;
        Ok(result)
    }

    /// The map that a helper's argument names, with its index.
    #[inline]
    pub fn map(&self, handle: u64) -> Result<(u8, MapRef<'a>), Fault> {
        if let Some((index, map)) = self.program.env.map(handle) {
            return Ok((index, MapRef::Declared(map)));
        }
        let index = u8::try_from(handle.wrapping_sub(Area::Handle.base())).ok();
        let found = index.and_then(|index| Some((index, self.inner_map(index)?.clone())));
        let (index, map) = found.ok_or(Fault::BadArgument)?;
        Ok((index, MapRef::Inner(map)))
    }

    fn inner_map(&self, index: u8) -> Option<&Arc<Storage>> {
        let index = usize::from(index).checked_sub(limits::MAPS)?;
        self.held.as_ref()?.maps.get(index)
    }

    /// Keeps an inner map for the rest of the run, and gives its handle.
    pub fn hold(&mut self, map: Arc<Storage>) -> Outcome {
        let maps = &mut self.held.get_or_insert_default().maps;
        let index = match maps.iter().position(|held| Arc::ptr_eq(held, &map)) {
            Some(index) => index,
            None if maps.len() == limits::INNER_MAPS => return Err(Fault::Exhausted),
            None => {
                maps.push(map);
                maps.len() - 1
            }
        };
        Ok(Area::Handle.base() + (limits::MAPS + index) as u64)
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
            Area::View => match self.arguments.open(item)? {
                Contents::Bytes(bytes) => Place::Bytes(bytes, offset),
                Contents::Record { size } => Place::Record {
                    arguments: self.arguments,
                    view: item,
                    offset,
                    room: size.saturating_sub(offset),
                },
                Contents::Hidden => Place::Hidden,
            },
            Area::Item => match self.item(item)?.open()? {
                Contents::Bytes(bytes) => Place::Bytes(bytes, offset),
                Contents::Record { size } => Place::Item {
                    items: &self.held.as_ref()?.items,
                    view: item,
                    offset,
                    room: size.saturating_sub(offset),
                },
                Contents::Hidden => Place::Hidden,
            },
            Area::Record => {
                let record = self.held.as_mut()?.records.get_mut(item as usize)?;
                Place::Private(record.as_mut()?.bytes.get_mut(offset..)?)
            }
            Area::Key => {
                let key = self.held.as_mut()?.keys.get_mut(item as usize)?;
                Place::Private(key.get_mut(offset..)?)
            }
            Area::Handle | Area::Unknown | Area::Function => return None,
            Area::Map(index) => {
                let declared = self.program.env.maps.get(usize::from(index));
                let map = declared.or_else(|| self.inner_map(index))?;
                let (at, room) = map.locate(item, offset)?;
                Place::Map { map, at, room }
            }
        })
    }

    /// How many bytes can be read at `address`, for a helper that would fail if they are too few.
    pub fn probe(&mut self, address: u64) -> Result<usize, Fault> {
        if let Some(place) = self.place(address) {
            return Ok(place.room());
        }
        let tolerated = self.program.hook.null_reads_zero || !is_near_null(address);
        match absence(address) {
            Fault::OutOfBounds if tolerated => Ok(0),
            fault => Err(fault),
        }
    }

    #[inline(always)]
    fn readable(&mut self, address: u64, len: usize) -> Result<Place<'_, 'a>, Fault> {
        let place = self.place(address).filter(|place| len <= place.room());
        place.ok_or_else(|| absence(address))
    }

    pub fn read(&mut self, address: u64, out: &mut [u8]) -> Result<(), Fault> {
        self.readable(address, out.len())?.read(out)
    }

    /// Fills `out` at least as far as the first NUL, and returns the length before that.
    pub fn read_string(&mut self, address: u64, out: &mut [u8]) -> Result<usize, Fault> {
        // What follows a string in a view may be unknown.
        let step = if Area::of(address) == Some(Area::View) {
            1
        } else {
            64
        };
        for (done, part) in (0..).step_by(step).zip(out.chunks_mut(step)) {
            self.read(address + done as u64, part)?;
            if let Some(end) = part.iter().position(|&byte| byte == 0) {
                return Ok(done + end);
            }
        }
        Ok(out.len())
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
        with_buffer(len, |buffer| place.read(buffer).map(|()| with(buffer)))
    }

    /// Writes `len` bytes: `data`, which is no longer, and then zeros.
    pub fn write(&mut self, address: u64, len: usize, data: &[u8]) -> Result<(), Fault> {
        match self.readable(address, len)? {
            Place::Private(bytes) => {
                let (start, rest) = bytes[..len].split_at_mut(data.len());
                start.copy_from_slice(data);
                rest.fill(0);
            }
            Place::Map { map, at, .. } if !map.shape.read_only => map.values.write(at, len, data),
            _ => return Err(Fault::ReadOnly),
        }
        Ok(())
    }

    pub fn load(&mut self, address: u64, size: Size, nullable: bool) -> Result<u64, Fault> {
        if nullable && address < NULL_PAGE && self.program.hook.null_reads_zero {
            return Ok(0);
        }
        Ok(match self.readable(address, size.bytes())? {
            Place::Private(bytes) => size.truncate(word(bytes)),
            Place::Map { map, at, .. } => map.values.load(at, size.bytes()),
            view => {
                let mut bytes = [0; 8];
                view.read(&mut bytes[..size.bytes()])?;
                u64::from_le_bytes(bytes)
            }
        })
    }

    pub fn store(&mut self, address: u64, size: Size, value: u64) -> Result<(), Fault> {
        self.write(address, size.bytes(), &value.to_le_bytes()[..size.bytes()])
    }

    /// The view of the host's that `address` is in, and the offset into it.
    #[inline]
    pub fn contents(&self, address: u64) -> Option<(Contents<'a>, usize)> {
        let (view, offset) = address::split(address);
        let contents = match Area::of(address)? {
            Area::View => self.arguments.open(view),
            Area::Item => self.item(view)?.open(),
            _ => None,
        };
        Some((contents?, offset))
    }

    /// [`Fault::BadArgument`] unless `address` is that of a collection.
    pub fn collection(&self, address: u64) -> Result<Collection<'a>, Fault> {
        match (Area::of(address), address::split(address)) {
            (Some(Area::View), (view, 0)) => self.arguments.collection(view),
            (Some(Area::Item), (view, 0)) => {
                self.item(view).ok_or(Fault::BadArgument)?.collection()
            }
            _ => Err(Fault::BadArgument),
        }
    }

    fn item(&self, view: u32) -> Option<ItemView<'_, 'a>> {
        self.held.as_ref()?.items.view(view)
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
            && !map.shape.read_only
        {
            return Ok(map.values.update(at, size.bytes(), change));
        }
        let old = self.load(address, size, false)?;
        self.store(address, size, change(old))?;
        Ok(old)
    }
}

impl Caller for Machine<'_> {
    /// A size has 32 bits, and each whole 16 bytes of it cost a unit.
    #[inline]
    fn size(&mut self, size: u64) -> Result<usize, Fault> {
        self.spend(size as u32 / 16)?;
        Ok(size as u32 as usize)
    }

    fn write_string(&mut self, to: u64, size: usize, text: &[u8]) -> Outcome {
        let text = &text[..text.len().min(size.saturating_sub(1))];
        self.write(to, size, text)?;
        Ok(size.min(text.len() + 1) as u64)
    }

    fn fail(&mut self, to: u64, size: usize, errno: Errno) -> Outcome {
        self.write(to, size, &[]).map(|()| error(errno))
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
            Self::Map { room, .. } | Self::Record { room, .. } | Self::Item { room, .. } => *room,
            // Not even its length shows.
            Self::Hidden => usize::MAX,
            Self::Bytes(bytes, offset) => bytes.room(*offset),
        }
    }

    #[inline]
    fn read(&self, out: &mut [u8]) -> Result<(), Fault> {
        match self {
            Self::Private(bytes) => out.copy_from_slice(&bytes[..out.len()]),
            Self::Map { map, at, .. } => map.values.read(*at, out),
            Self::Bytes(bytes, offset) => bytes.read(*offset, out)?,
            Self::Record {
                arguments,
                view,
                offset,
                ..
            } => arguments.read(*view, *offset, out)?,
            Self::Item {
                items,
                view,
                offset,
                ..
            } => (items.view(*view).ok_or(Fault::OutOfBounds)?).read(*offset, out)?,
            Self::Hidden => return Err(Fault::Hidden),
        }
        Ok(())
    }
}

/// Why there is nothing at `address`.
#[inline]
fn absence(address: u64) -> Fault {
    match Area::of(address) {
        Some(Area::Unknown) => Fault::Unknown,
        _ => Fault::OutOfBounds,
    }
}

/// Whether `address` is an offset from NULL, in either direction.
#[inline]
fn is_near_null(address: u64) -> bool {
    i32::try_from(address as i64).is_ok()
}

/// Lends `len` zero bytes, from the heap only if they are many.
#[inline]
pub fn with_buffer<T>(len: usize, with: impl FnOnce(&mut [u8]) -> T) -> T {
    match [0; 256].get_mut(..len) {
        Some(small) => with(small),
        None => with(&mut vec![0; len]),
    }
}
