//! The addresses that programs see. None is, or depends on, a host address.
//!
//! The top byte names an area. A map value, a ring buffer record or a view is picked by the next
//! three bytes, and the low four are the offset into it, so running off the end of one never lands
//! in its neighbour.

use crate::bpf::limits;

const AREA_SHIFT: u32 = 56;
const FIRST_MAP: u64 = 0x0a;
/// The object's maps, and then the inner maps that a run has found.
const MAPS: u64 = (limits::MAPS + limits::INNER_MAPS) as u64;
/// How many values, records or views an area has room for.
pub const ITEMS: u32 = 1 << (AREA_SHIFT - 32);

const _: () = assert!(FIRST_MAP + MAPS < 0x80, "addresses are positive");
const _: () = assert!(limits::MAP_SLOTS <= ITEMS as u64 && limits::MAP_BYTES <= 1 << 32);
const _: () = assert!(limits::RESERVATIONS <= ITEMS as usize);
const _: () = assert!(limits::ITEM_WORDS <= ITEMS as usize);
const _: () = assert!(limits::FUNCTIONS <= ITEMS as usize);

/// A read this close to NULL through an argument pointer gives zero.
pub const NULL_PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Stack,
    /// The memory given to bare bytecode.
    Input,
    /// A hook's arguments, and what they point to.
    View,
    /// Reserved ring buffer records.
    Record,
    /// Names of maps, for helpers. Nothing can be read here.
    Handle,
    /// What the host cannot supply.
    Unknown,
    /// Names of functions, for helpers. Nothing can be read here.
    Function,
    /// The keys that `for_each_map_elem` has lent to its callbacks.
    Key,
    /// The views of the items that a run has taken from collections.
    Item,
    /// The values of one map.
    Map(u8),
}

impl Area {
    #[inline]
    pub fn of(address: u64) -> Option<Self> {
        Some(match address >> AREA_SHIFT {
            1 => Self::Stack,
            2 => Self::Input,
            3 => Self::View,
            4 => Self::Record,
            5 => Self::Handle,
            6 => Self::Unknown,
            7 => Self::Function,
            8 => Self::Key,
            9 => Self::Item,
            area if area.wrapping_sub(FIRST_MAP) < MAPS => Self::Map((area - FIRST_MAP) as u8),
            _ => return None,
        })
    }

    #[inline]
    pub const fn base(self) -> u64 {
        let area = match self {
            Self::Stack => 1,
            Self::Input => 2,
            Self::View => 3,
            Self::Record => 4,
            Self::Handle => 5,
            Self::Unknown => 6,
            Self::Function => 7,
            Self::Key => 8,
            Self::Item => 9,
            Self::Map(map) => FIRST_MAP + map as u64,
        };
        area << AREA_SHIFT
    }

    /// The start of this area's `item`th value, record or view.
    #[inline]
    pub const fn item(self, item: u32) -> u64 {
        debug_assert!(item < ITEMS);
        self.base() | (item as u64) << 32
    }
}

/// Whether `address` is in an area, or a negative offset from the start of one.
pub fn is_near_an_area(address: u64) -> bool {
    Area::of(address).is_some() || Area::of(address.wrapping_add(1 << 31)).is_some()
}

/// The item that `address` is in, and the offset into it.
#[inline]
pub fn split(address: u64) -> (u32, usize) {
    (
        (address >> 32) as u32 & (ITEMS - 1),
        address as u32 as usize,
    )
}
