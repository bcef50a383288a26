//! The widths of integers, and reading one from bytes.

/// The width of an access or an operation, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Size {
    Byte = 1,
    Half = 2,
    Word = 4,
    Double = 8,
}

impl Size {
    pub const fn from_bytes(bytes: u64) -> Option<Self> {
        Some(match bytes {
            1 => Self::Byte,
            2 => Self::Half,
            4 => Self::Word,
            8 => Self::Double,
            _ => return None,
        })
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self as usize
    }

    #[inline]
    pub fn spare_bits(self) -> u32 {
        64 - 8 * self as u32
    }

    #[inline]
    pub fn truncate(self, value: u64) -> u64 {
        value & (u64::MAX >> self.spare_bits())
    }

    #[inline]
    pub fn sign_extend(self, value: u64) -> i64 {
        (value << self.spare_bits()) as i64 >> self.spare_bits()
    }
}

/// The first eight of `bytes`, padded with zeros.
#[inline]
pub fn word(bytes: &[u8]) -> u64 {
    let little_endian = |bytes: &[u8]| (bytes.iter().rev()).fold(0, |n, &b| n << 8 | u64::from(b));
    match *bytes {
        [a, b, c, d, e, f, g, h, ..] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => little_endian(bytes),
    }
}
