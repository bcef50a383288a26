//! One call's arguments, written down where compiled code can load them.
//!
//! A block is a row of 64-bit words, then a row of borrowed texts. It holds only what `Inspect`
//! gave, so a skipped field is not there to be read, and no word is ever taken for an address.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::slice;

use lsm_core::inspect::{Field, Inspect, Kept, List, Map, Type, Visitor};

use crate::bpf::schema::Args;

/// The words that most hooks' blocks fit in, and the most that any may take.
pub const USUAL_WORDS: usize = 64;
pub const MOST_WORDS: usize = 2048;

const _: () = assert!(size_of::<&[u8]>() <= 16 && align_of::<&[u8]>() <= 8);

/// The length of a block's two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub words: usize,
    pub texts: usize,
}

impl Extent {
    const fn new(words: usize, texts: usize) -> Self {
        Self { words, texts }
    }

    #[inline(always)]
    const fn and(self, other: Self) -> Self {
        Self::new(self.words + other.words, self.texts + other.texts)
    }

    const fn of(ty: &Type) -> Self {
        match *ty {
            Type::Integer { bits: 128, .. } => Self::new(2, 0),
            Type::Str | Type::Bytes => Self::new(0, 1),
            Type::IpAddr => Self::new(4, 0),
            Type::SocketAddr => Self::new(6, 0),
            Type::Option(inner) => Self::new(1, 0).and(Self::of(inner)),
            Type::Struct { fields, .. } => Self::of_all(fields),
            _ => Self::new(1, 0),
        }
    }

    pub const fn of_all(mut fields: &[Field]) -> Self {
        let mut sum = Self::new(0, 0);
        while let [field, rest @ ..] = fields {
            (sum, fields) = (sum.and(Self::of(&field.ty)), rest);
        }
        sum
    }

    /// The room that both rows take, in words.
    #[inline(always)]
    pub const fn room(self) -> usize {
        self.words + 2 * self.texts
    }

    /// # Safety
    ///
    /// `args` must be a block of this extent.
    #[inline]
    pub unsafe fn rows<'a>(self, args: Args<'a>) -> (&'a [u64], &'a [&'a [u8]]) {
        // SAFETY: `lend` has set both rows, within `room` words.
        unsafe {
            let start = args.slice::<MaybeUninit<u64>>(self.room()).as_ptr();
            (
                slice::from_raw_parts(start.cast(), self.words),
                slice::from_raw_parts(start.add(self.words).cast(), self.texts),
            )
        }
    }
}

/// Atomic loads need this alignment, which `u64` lacks on some targets.
#[repr(C, align(8))]
struct Room<const WORDS: usize>([MaybeUninit<u64>; WORDS]);

/// Lends `arguments` as a block of `extent`. `None` if they have more parts than that, or fewer.
///
/// Once inlined, this is a store for each part.
#[inline(always)]
pub fn lend<const WORDS: usize, R>(
    extent: Extent,
    arguments: &impl Inspect,
    with: impl FnOnce(Args<'_>) -> R,
) -> Option<R> {
    let kept = &Kept::new();
    let mut room = Room([const { MaybeUninit::uninit() }; WORDS]);
    let (words, rest) = room.0[..extent.room()].split_at_mut(extent.words);
    // SAFETY: `rest` has two aligned words for each text, and neither type need be initialised.
    let texts = unsafe { slice::from_raw_parts_mut(rest.as_mut_ptr().cast(), extent.texts) };
    words.fill(MaybeUninit::new(0));
    texts.fill(MaybeUninit::new(&[][..]));
    let next = Extent::default();
    let mut writer = Writer {
        words,
        texts,
        next,
        kept,
    };
    arguments.inspect(&mut writer);
    if writer.next != extent {
        return None;
    }
    Some(with(Args::new(&room)))
}

struct Writer<'r, 'a> {
    words: &'r mut [MaybeUninit<u64>],
    texts: &'r mut [MaybeUninit<&'a [u8]>],
    next: Extent,
    kept: &'a Kept,
}

impl Writer<'_, '_> {
    /// Leaves more words than any block has, so that `lend` fails.
    fn refuse(&mut self) {
        self.next.words = MOST_WORDS + 1;
    }
}

impl<'a> Visitor<'a> for Writer<'_, 'a> {
    #[inline(always)]
    fn integer(&mut self, bits: u64) {
        if let Some(word) = self.words.get_mut(self.next.words) {
            word.write(bits);
        }
        self.next.words += 1;
    }

    #[inline(always)]
    fn str(&mut self, text: &'a str) {
        self.bytes(text.as_bytes());
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &'a [u8]) {
        if let Some(text) = self.texts.get_mut(self.next.texts) {
            text.write(bytes);
        }
        self.next.texts += 1;
    }

    /// A dual-stack socket reports an IPv4 peer as `::ffff:a.b.c.d`. Both spellings read the same
    /// here, so that neither evades a rule written for the other.
    #[inline(always)]
    fn ip_addr(&mut self, address: IpAddr) {
        const MAPPED: u64 = 0xffff_0000;
        let (first, last) = match address {
            IpAddr::V4(v4) => (0, u64::from(u32::from_le_bytes(v4.octets())) << 32 | MAPPED),
            IpAddr::V6(v6) => {
                let bits = u128::from_le_bytes(v6.octets());
                (bits as u64, (bits >> 64) as u64)
            }
        };
        let is_v4 = first == 0 && last as u32 == MAPPED as u32;
        self.integer(if is_v4 { 4 } else { 6 });
        self.integer(if is_v4 { last >> 32 } else { 0 });
        self.integer(first);
        self.integer(last);
    }

    #[inline(always)]
    fn socket_addr(&mut self, address: SocketAddr) {
        self.ip_addr(address.ip());
        self.integer(address.port().into());
        self.integer(match address {
            SocketAddr::V4(_) => 0,
            SocketAddr::V6(v6) => v6.scope_id().into(),
        });
    }

    #[inline(always)]
    fn option<T: Inspect + ?Sized>(&mut self, value: Option<&'a T>) {
        self.integer(value.is_some().into());
        match value {
            Some(value) => value.inspect(self),
            None => self.absent::<T>(),
        }
    }

    fn list(&mut self, _: List<'a>) {
        self.refuse();
    }

    fn map(&mut self, _: Map<'a>) {
        self.refuse();
    }

    fn hidden(&mut self) {
        self.refuse();
    }

    #[inline(always)]
    fn absent<T: Inspect + ?Sized>(&mut self) {
        self.next = self.next.and(const { Extent::of(&T::TYPE) });
    }

    #[inline(always)]
    fn kept(&self) -> &'a Kept {
        self.kept
    }
}
