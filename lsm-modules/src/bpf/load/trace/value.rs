//! What a register may hold.

use std::ops::Range;
use std::rc::Rc;

use super::missing::{Bits, Missing};
use crate::bpf::isa::insn::AluOp;
use crate::bpf::size::Size;

/// How the values of two paths are put together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    Exactly,
    /// At the head of a loop, where what has grown once must not be able to grow for ever.
    Widely,
}

/// A value as an unsigned number, which may be a length or an index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Exactly(u64),
    AtMost(u64),
}

impl Number {
    pub const ANY: Self = Self::AtMost(u64::MAX);

    pub fn most(self) -> u64 {
        let (Self::Exactly(most) | Self::AtMost(most)) = self;
        most
    }

    pub fn cut_to(self, size: Size) -> Self {
        match self {
            Self::Exactly(number) => Self::Exactly(size.truncate(number)),
            Self::AtMost(most) => Self::AtMost(most.min(size.truncate(u64::MAX))),
        }
    }

    pub fn alu(self, op: AluOp, size: Size, src: Self) -> Self {
        let (a, b) = (self.cut_to(size).most(), src.cut_to(size).most());
        let most = match (op, self, src) {
            (_, Self::Exactly(a), Self::Exactly(b)) => return Self::Exactly(op.apply(size, a, b)),
            (AluOp::Mov | AluOp::MovSigned(_), _, Self::Exactly(b)) => {
                return Self::Exactly(op.apply(size, 0, b));
            }
            (AluOp::Mov, ..) => Some(b),
            (AluOp::And, ..) => Some(a.min(b)),
            (AluOp::Add, ..) => a.checked_add(b),
            (AluOp::Mul, ..) => a.checked_mul(b),
            (AluOp::Mod, _, Self::Exactly(_)) => b.checked_sub(1),
            (AluOp::ShiftLeft, _, Self::Exactly(..32)) => a.checked_mul(1 << b),
            (AluOp::ShiftLeft, _, Self::Exactly(32)) if size == Size::Double => {
                a.checked_mul(1 << b)
            }
            (AluOp::ShiftRight, _, Self::Exactly(_)) => Some(op.apply(size, a, b)),
            (AluOp::SignedShiftRight, _, Self::Exactly(_)) if size.sign_extend(a) >= 0 => {
                Some(op.apply(size, a, b))
            }
            _ => None,
        };
        most.map_or(Self::ANY, Self::AtMost).cut_to(size)
    }

    fn join(self, other: Self, how: Join) -> Self {
        let most = self.most().max(other.most());
        match how {
            _ if self == other => self,
            Join::Widely if most > self.most() => {
                let mut usual_bounds = [15, 63, 255].into_iter();
                Self::AtMost(usual_bounds.find(|&n| n >= most).unwrap_or(u64::MAX))
            }
            _ => Self::AtMost(most),
        }
    }
}

/// The offsets that a pointer may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub first: i32,
    /// [`Self::ENDLESS`] if an index has no known bound.
    pub last: i32,
    /// It may also be anywhere below `first`, in the same variable.
    pub descends: bool,
}

impl Span {
    pub const ENDLESS: i32 = i32::MAX;

    pub fn at(offset: i32) -> Self {
        Self {
            first: offset,
            last: offset,
            descends: false,
        }
    }

    /// What adding `number` moves a pointer by.
    pub fn of(number: Number) -> Self {
        match number {
            Number::Exactly(n) => {
                Self::at((n as i64).clamp(i32::MIN.into(), i32::MAX.into()) as i32)
            }
            Number::AtMost(most) => Self {
                last: most.try_into().unwrap_or(Self::ENDLESS),
                ..Self::at(0)
            },
        }
    }

    pub fn exact(self) -> Option<i32> {
        (self == Self::at(self.first)).then_some(self.first)
    }

    pub fn negated(self) -> Self {
        match self.exact() {
            Some(offset) => Self::at(offset.saturating_neg()),
            None => Self {
                descends: true,
                ..Self::at(0)
            },
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            first: self.first.saturating_add(other.first),
            last: match self.last.max(other.last) {
                Self::ENDLESS => Self::ENDLESS,
                _ => self.last.saturating_add(other.last),
            },
            descends: self.descends || other.descends,
        }
    }

    fn join(self, other: Self, how: Join) -> Self {
        let mut joined = Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            descends: self.descends || other.descends,
        };
        if how == Join::Widely {
            if other.last > self.last {
                joined.last = Self::ENDLESS;
            }
            joined.descends |= other.first < self.first;
            if self.descends {
                joined.first = self.first;
            }
        }
        joined
    }
}

/// The number of a way from the context to one of the things that a hook's arguments lead to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouteId(pub u32);

/// One of the object's maps, or with `inner` any map that it holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MapId {
    pub index: u8,
    pub inner: bool,
}

/// One value of a per-CPU array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScratchId {
    pub map: MapId,
    pub key: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    Argument(RouteId),
    /// The frame at this depth of calls.
    Frame(u8),
    /// A map's value, or a section of global data.
    Value(MapId),
    /// The same, if it is a per-CPU array's and its key is known.
    Scratch(ScratchId),
    /// A reserved record of a ring buffer.
    Record,
    /// A map itself, or a key that it has lent.
    Map(MapId),
    /// Nowhere yet: a field's offset from the start of the host's type with this number.
    Offset(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    pub region: Region,
    /// The field that the program named to get here, by its place in the program's list.
    pub field: Option<u32>,
    /// Where that field starts, or the variable whose address was taken.
    pub anchor: i32,
    pub span: Span,
}

impl Pointer {
    pub fn to(region: Region, offset: i32) -> Self {
        Self {
            region,
            field: None,
            anchor: offset,
            span: Span::at(offset),
        }
    }

    pub fn is_address(&self) -> bool {
        !matches!(self.region, Region::Offset(_))
    }

    pub fn moved(mut self, by: Span) -> Self {
        let is_frame_pointer = matches!(self.region, Region::Frame(_)) && self.anchor == 0;
        self.span = self.span.plus(by);
        if is_frame_pointer {
            self.anchor = self.span.first.min(0);
        }
        self
    }

    fn key(&self) -> impl Ord + use<> {
        (self.region, self.field, self.anchor)
    }
}

/// What else a value may be than a pointer or an ordinary number.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Taint {
    /// Part of an address, or computed from one.
    pub address_bits: bool,
    /// The bitwise or of pointers, which is zero when all are NULL.
    pub nullness: bool,
    /// One of the hook's integer parameters.
    pub parameter: bool,
    /// It is on the stack, where a helper copied it to be loaded at once, as `BPF_CORE_READ` does.
    pub temporary: bool,
    /// It is in the slot of such a temporary, which has since become part of a buffer.
    pub reused: bool,
    /// The instruction read it by a position that nothing has checked.
    pub unchecked: Option<u32>,
    pub missing: Missing,
}

impl Taint {
    pub fn or(self, other: Self) -> Self {
        Self {
            address_bits: self.address_bits || other.address_bits,
            nullness: self.nullness || other.nullness,
            parameter: self.parameter || other.parameter,
            temporary: self.temporary || other.temporary,
            reused: self.reused || other.reused,
            unchecked: self.unchecked.or(other.unchecked),
            missing: self.missing | other.missing,
        }
    }
}

/// Everything that a register may be, on any of the paths to an instruction.
#[derive(Clone, PartialEq)]
pub struct Value {
    /// It says nothing of an address.
    pub number: Number,
    pub taint: Taint,
    /// In order, and never empty.
    pointers: Option<Rc<[Pointer]>>,
}

impl Value {
    pub const ANY: Self = Self::number(Number::ANY);
    pub const ZERO: Self = Self::number(Number::Exactly(0));

    pub const fn number(number: Number) -> Self {
        Self::tainted(
            number,
            Taint {
                address_bits: false,
                nullness: false,
                parameter: false,
                temporary: false,
                reused: false,
                unchecked: None,
                missing: Missing::NONE,
            },
        )
    }

    pub const fn tainted(number: Number, taint: Taint) -> Self {
        let pointers = None;
        Self {
            number,
            taint,
            pointers,
        }
    }

    pub fn pointer(pointer: Pointer) -> Self {
        Self::ANY.pointing(vec![pointer], Join::Exactly)
    }

    /// The same with these pointers, of which later ones are joined into earlier ones.
    pub fn pointing(mut self, mut pointers: Vec<Pointer>, how: Join) -> Self {
        pointers.sort_by_key(Pointer::key);
        pointers.dedup_by(|later, kept| {
            let is_same = later.key() == kept.key();
            if is_same {
                kept.span = kept.span.join(later.span, how);
            }
            is_same
        });
        self.pointers = (!pointers.is_empty()).then(|| pointers.into());
        self
    }

    pub fn pointers(&self) -> &[Pointer] {
        self.pointers.as_deref().unwrap_or_default()
    }

    pub fn addresses(&self) -> impl Iterator<Item = Pointer> + Clone {
        self.pointers().iter().copied().filter(Pointer::is_address)
    }

    pub fn offsets(&self) -> impl Iterator<Item = Pointer> + Clone {
        self.pointers().iter().copied().filter(|p| !p.is_address())
    }

    pub fn is_address(&self) -> bool {
        self.addresses().next().is_some()
    }

    /// Whether it would be another number if addresses were others.
    pub fn shows_address(&self) -> bool {
        self.is_address() || self.taint.address_bits || self.taint.nullness
    }

    /// What is left of it after any arithmetic, or in some of its bytes.
    pub fn scrambled(&self) -> Self {
        let taint = Taint {
            address_bits: self.shows_address(),
            temporary: self.taint.temporary,
            reused: self.taint.reused,
            unchecked: self.taint.unchecked,
            missing: self.taint.missing.scrambled(),
            ..Taint::default()
        };
        Self::tainted(Number::ANY, taint)
    }

    /// What a read of `read` finds of it, when it is stored at `whole`.
    pub fn seen(&self, whole: &Range<i32>, read: &Range<i32>) -> Self {
        if whole == read {
            return self.clone();
        }
        let mut part = self.scrambled();
        part.taint.missing = self.taint.missing.seen(whole, read);
        part
    }

    pub fn bits(&self) -> Bits {
        let exactly = match self.number {
            Number::Exactly(number) if !self.taint.missing.any() => Some(number),
            _ => None,
        };
        let missing = self.taint.missing;
        Bits { missing, exactly }
    }

    pub fn blurred(mut self) -> Self {
        self.number = Number::ANY;
        self
    }

    pub fn join(&self, other: &Self, how: Join) -> Self {
        // A slot is a buffer's even on a path that skips the loop which fills it.
        for (buffer, stale) in [(self, other), (other, self)] {
            if buffer.taint.reused && stale.taint.temporary {
                return buffer.clone();
            }
        }
        let number = self.number.join(other.number, how);
        let mut joined = Self::tainted(number, self.taint.or(other.taint));
        let is_live = |value: &Self| value.shows_address() && !value.taint.temporary;
        joined.taint.temporary &= !is_live(self) && !is_live(other);
        joined.taint.reused &= !joined.taint.temporary;
        if self.pointers == other.pointers || other.pointers.is_none() {
            joined.pointers.clone_from(&self.pointers);
            return joined;
        }
        joined.pointing([self.pointers(), other.pointers()].concat(), how)
    }

    /// The work of copying or joining it, and the memory that it takes.
    pub fn weight(&self) -> usize {
        1 + self.pointers().len()
    }
}
