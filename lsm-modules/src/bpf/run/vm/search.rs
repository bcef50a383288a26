//! Comparing texts and searching collections. None of it needs a machine, so the quick form of a
//! program shares it with the helpers.

use std::panic::{self, AssertUnwindSafe};

use lsm_core::inspect::{Key, Type, Unreadable};

use crate::bpf::error::Fault;
use crate::bpf::isa::helper::Helper;
use crate::bpf::schema::{Collection, Items};

/// The fuel that is left for one helper. Work is paid for before it is done.
pub struct Allowance(pub usize);

impl Allowance {
    #[inline]
    pub fn take(&mut self, fuel: usize) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(fuel).ok_or(Fault::OutOfFuel)?;
        Ok(())
    }

    /// Runs one of a collection's look-ups, and pays for each item that it compares with `key`.
    #[inline(always)]
    pub fn look_up<T>(
        &mut self,
        key: Key<'_>,
        find: impl FnOnce(&mut usize) -> Result<T, Unreadable>,
    ) -> Result<T, Fault> {
        let each = match key {
            Key::Text(text) => 1 + text.len() / 16,
            _ => 1,
        };
        self.take(each)?;
        let affordable = if each == 1 { self.0 } else { self.0 / each };
        let mut left = affordable;
        let found = in_host(|| find(&mut left))?.map_err(|why| match why {
            Unreadable::Hidden => Fault::Hidden,
            Unreadable::TooLong => Fault::OutOfFuel,
            _ => Fault::BadArgument,
        })?;
        self.take((affordable - left) * each)?;
        Ok(found)
    }
}

/// Runs a collection's own code. A panic in it must not unwind into compiled code.
#[inline(always)]
pub fn in_host<T>(run: impl FnOnce() -> T) -> Result<T, Fault> {
    panic::catch_unwind(AssertUnwindSafe(run)).map_err(|_| Fault::Unknown)
}

/// Both are taken whole, as Rust takes them, so a NUL is a byte like any other.
#[inline]
pub fn test(test: Helper, whole: &[u8], part: &[u8], fuel: &mut Allowance) -> Result<bool, Fault> {
    fuel.take(part.len() / 16)?;
    Ok(match test {
        Helper::Equals => whole == part,
        Helper::StartsWith => whole.starts_with(part),
        Helper::EndsWith => whole.ends_with(part),
        Helper::Contains => {
            fuel.take(whole.len() / 16)?;
            memchr::memmem::find(whole, part).is_some()
        }
        _ => return Err(Fault::BadArgument),
    })
}

impl Collection<'_> {
    #[inline]
    pub fn len(self) -> Result<usize, Fault> {
        in_host(|| match self.handle.items {
            Items::List(list) => list.len(),
            Items::Map(map) => map.len(),
        })
    }

    /// A register as a key. It is signed if the items are.
    #[inline]
    pub fn number(self, register: u64) -> Result<Key<'static>, Fault> {
        let fits = |signed| match signed {
            true => i32::try_from(register.cast_signed()).is_ok(),
            false => u32::try_from(register).is_ok(),
        };
        match *self.shape.item_type {
            // In C, an `int` of -1 equals `UINT_MAX` and a `long` does not. A register may be either.
            Type::Integer { bits: 32, signed } if !fits(signed) && fits(!signed) => {
                Err(Fault::BadArgument)
            }
            Type::Integer { signed: true, .. } | Type::Enum { .. } => {
                Ok(Key::Integer(register.cast_signed().into()))
            }
            _ => Ok(Key::Integer(register.into())),
        }
    }
}

impl Items<'_> {
    #[inline(always)]
    pub fn contains(&self, key: Key<'_>, fuel: &mut Allowance) -> Result<bool, Fault> {
        fuel.look_up(key, |budget| match self {
            Items::List(list) => list.contains(key, budget),
            Items::Map(map) => map.contains(key, budget),
        })
    }
}
