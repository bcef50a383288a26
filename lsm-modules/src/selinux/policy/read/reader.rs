//! The primitive values of a policy file, each checked as it is read.

use crate::selinux::Error;
use crate::selinux::policy::bitmap::{Bitmap, ones};
use crate::selinux::policy::symbols::{Id, Table};
use alloc::format;
use alloc::string::String;
use alloc::vec;

pub(super) type Result<T> = core::result::Result<T, Error>;

/// Bitmaps are sparse in the file and dense in memory. Together they may take this many bytes,
/// and this many more for each byte of the file.
const BITMAP_ALLOWANCE: (usize, usize) = (1 << 20, 16);

/// A first bit and 64 bits.
const NODE_LEN: usize = 12;

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    len: usize,
    bitmap_allowance: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (base, per_byte) = BITMAP_ALLOWANCE;
        let bitmap_allowance = bytes.len().saturating_mul(per_byte).saturating_add(base);
        Self {
            rest: bytes,
            len: bytes.len(),
            bitmap_allowance,
        }
    }

    #[cold]
    pub fn corrupt(&self, problem: impl Into<String>) -> Error {
        Error::CorruptPolicy {
            offset: self.len - self.rest.len(),
            problem: problem.into(),
        }
    }

    #[inline]
    pub fn require(&self, condition: bool, problem: &str) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.corrupt(problem))
        }
    }

    pub fn finish(self) -> Result<()> {
        self.require(self.rest.is_empty(), "data follows the end of the policy")
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest
            .split_off(..len)
            .ok_or_else(|| self.corrupt("the file ends early"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u32s<const N: usize>(&mut self) -> Result<[u32; N]> {
        let (words, _) = self.bytes(4 * N)?.as_chunks();
        Ok(core::array::from_fn(|index| {
            u32::from_le_bytes(words[index])
        }))
    }

    pub fn flag(&self, value: u32) -> Result<bool> {
        self.require(value <= 1, "a flag is neither 0 nor 1")?;
        Ok(value == 1)
    }

    /// Checks that the rest of the file has room for `count` items of at least `item_len` bytes.
    pub fn fits(&self, count: u32, item_len: usize) -> Result<usize> {
        let fits = count as usize <= self.rest.len() / item_len;
        self.require(fits, "the file ends early, or a count is too large")?;
        Ok(count as usize)
    }

    /// Reads the length of a list whose items take at least `item_len` bytes.
    pub fn count(&mut self, item_len: usize) -> Result<usize> {
        let count = self.u32()?;
        self.fits(count, item_len)
    }

    /// Reads bytes that follow their length.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let len = self.count(1)?;
        self.bytes(len)
    }

    /// Reads a symbol's name. Names go into audit records unquoted, so nothing odd may pass.
    pub fn name(&mut self, len: u32) -> Result<&'a str> {
        let printable =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
        let name = str::from_utf8(self.bytes(len as usize)?)
            .ok()
            .filter(printable);
        name.ok_or_else(|| self.corrupt("a name is empty or not printable ASCII"))
    }

    /// Checks a reference to a symbol.
    #[inline]
    pub fn resolve<I: Id, T>(&self, table: &Table<I, T>, value: u32) -> Result<I> {
        let id = table.id((value as usize).wrapping_sub(1));
        id.ok_or_else(|| self.corrupt(format!("there is no {} number {value}", I::KIND)))
    }

    pub fn id<I: Id, T>(&mut self, table: &Table<I, T>) -> Result<I> {
        let value = self.u32()?;
        self.resolve(table, value)
    }

    /// Reads a bitmap without expanding it.
    pub fn sparse_bitmap(&mut self) -> Result<SparseBitmap<'a>> {
        let [word_bits, end] = self.u32s()?;
        let count = self.count(NODE_LEN)?;
        let bitmap = SparseBitmap(self.bytes(count * NODE_LEN)?.as_chunks().0);
        let next = bitmap.nodes().try_fold(0, |next, (first, _)| {
            (first % 64 == 0 && first >= next).then_some(first.saturating_add(64))
        });
        let well_formed = word_bits == 64 && next.is_some_and(|next| next <= end as usize);
        self.require(well_formed, "a bitmap is malformed")?;
        Ok(bitmap)
    }

    pub fn bitmap(&mut self) -> Result<Bitmap> {
        let sparse = self.sparse_bitmap()?;
        let len = sparse
            .nodes()
            .next_back()
            .map_or(0, |(first, _)| first / 64 + 1);
        self.require(
            len * 8 <= self.bitmap_allowance,
            "the bitmaps are too large for the file",
        )?;
        self.bitmap_allowance -= len * 8;
        let mut words = vec![0; len];
        for (first, word) in sparse.nodes() {
            words[first / 64] = word;
        }
        Ok(Bitmap::from_words(words))
    }
}

/// Nodes in ascending order.
#[derive(Clone, Copy)]
pub(super) struct SparseBitmap<'a>(&'a [[u8; NODE_LEN]]);

impl SparseBitmap<'_> {
    fn nodes(self) -> impl DoubleEndedIterator<Item = (usize, u64)> {
        let split = |&[a, b, c, d, word @ ..]: &[u8; NODE_LEN]| {
            (
                u32::from_le_bytes([a, b, c, d]) as usize,
                u64::from_le_bytes(word),
            )
        };
        self.0.iter().map(split)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.nodes()
            .flat_map(|(first, word)| ones(word).map(move |bit| first + bit))
    }
}
