//! [`Inspect`] for the standard library's types.

mod collections;
#[cfg(feature = "uuid")]
mod uuid;

use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::ffi::CString;
use alloc::rc::Rc;
use alloc::string::String;
use core::borrow::Borrow;
use core::cell::Cell;
use core::ffi::CStr;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use core::num::NonZero;
use core::sync::atomic::{self, Ordering::Relaxed};
use core::time::Duration;

use super::key::{Key, Keyed, LookUp};
use super::traits::{Inspect, Visitor};
use super::types::{Field, Type};

/// Implements `Inspect`. Braces after the visit hold any other items of the impl.
macro_rules! inspect {
    ($($(#[$attr:meta])* [$($generics:tt)*] $ty:ty: $shape:expr,
        |$this:ident, $visitor:ident| $visit:expr $(, { $($items:tt)* })?;)*) => {$(
        $(#[$attr])*
        impl<$($generics)*> Inspect for $ty {
            const TYPE: Type = $shape;

            #[inline(always)]
            fn inspect<'a>(&'a self, $visitor: &mut impl Visitor<'a>) {
                let $this = self;
                $visit
            }

            $($($items)*)?
        }
    )*};
}
pub(super) use inspect;

/// The item that looks a key up, if it is of the kind `$pattern`, with `$get`.
macro_rules! look_up {
    (|$collection:ident, $pattern:pat_param| $get:expr) => {
        #[inline]
        fn __look_up_behind<K: Borrow<Self>, C: Keyed<K>>(
            $collection: C,
            key: Key<'_>,
        ) -> LookUp<C::Found> {
            match key {
                $pattern => LookUp::Done($get),
                _ => LookUp::MustScan,
            }
        }
    };
}
#[cfg(feature = "uuid")]
use look_up;

/// The item that looks a key up as the `$target` that `Self` borrows as.
macro_rules! look_up_as {
    ($target:ty) => {
        #[inline(always)]
        fn __look_up<C: Keyed<Self>>(collection: C, key: Key<'_>) -> LookUp<C::Found> {
            <$target>::__look_up_behind::<Self, C>(collection, key)
        }
    };
}
use look_up_as;

#[inline(always)]
fn integer<'a>(bits: u128, ty: Type, visitor: &mut impl Visitor<'a>) {
    visitor.integer(bits as u64);
    if let Type::Integer { bits: 128, .. } = ty {
        visitor.integer((bits >> 64) as u64);
    }
}

macro_rules! integers {
    ($($ty:ident: $bits:literal $({ $($items:tt)* })?),*) => {$(
        inspect! {
            [] $ty: Type::Integer { bits: $bits, signed: $ty::MIN != 0 },
                |n, v| integer(*n as u128, Self::TYPE, v), {
                look_up!(|c, Key::Integer(n)| Self::try_from(n).ok().and_then(|n| c.get(&n)));
                $($($items)*)?
            };
            [] NonZero<$ty>: $ty::TYPE, |n, v| integer(n.get() as u128, Self::TYPE, v);
            [] Cell<$ty>: $ty::TYPE, |n, v| integer(n.get() as u128, Self::TYPE, v);
        }
    )*};
}

integers!(u8: 8 {
    const __SLICE: Type = Type::Bytes;

    #[inline(always)]
    fn __inspect_slice<'a>(slice: &'a [u8], visitor: &mut impl Visitor<'a>) {
        visitor.bytes(slice);
    }

    #[inline]
    fn __look_up_slice<K: Borrow<[u8]>, C: Keyed<K>>(c: C, key: Key<'_>) -> LookUp<C::Found> {
        match key {
            Key::Text(bytes) => LookUp::Done(c.get(bytes)),
            _ => LookUp::MustScan,
        }
    }
});
integers!(u16: 16, u32: 32, u64: 64, u128: 128, usize: 64);
integers!(i8: 8, i16: 16, i32: 32, i64: 64, i128: 128, isize: 64);

macro_rules! atomics {
    ($($width:literal: $($atomic:ident($ty:ty)),*;)*) => {$($(
        inspect! {
            #[cfg(target_has_atomic = $width)]
            [] atomic::$atomic: <$ty>::TYPE, |n, v| v.integer(n.load(Relaxed) as u64);
        }
    )*)*};
}

atomics! {
    "8": AtomicBool(bool), AtomicU8(u8), AtomicI8(i8);
    "16": AtomicU16(u16), AtomicI16(i16);
    "32": AtomicU32(u32), AtomicI32(i32);
    "64": AtomicU64(u64), AtomicI64(i64);
    "ptr": AtomicUsize(usize), AtomicIsize(isize);
}

inspect! {
    [] bool: Type::Bool, |truth, v| v.integer((*truth).into());
    [] Cell<bool>: Type::Bool, |truth, v| v.integer(truth.get().into());

    [] f32: Type::Float, |number, v| v.integer(f64::from(*number).to_bits());
    [] f64: Type::Float, |number, v| v.integer(number.to_bits());
    [] char: Type::Char, |character, v| v.integer((*character).into());
    [] Duration: Type::Duration, |span, v| {
        v.integer(span.as_secs());
        v.integer(span.subsec_nanos().into());
    };

    [] str: Type::Str, |text, v| v.str(text), {
        look_up!(|c, Key::Text(text)| str::from_utf8(text).ok().and_then(|text| c.get(text)));
    };
    [] String: Type::Str, |text, v| v.str(text), { look_up_as!(str); };

    [] CStr: Type::Bytes, |text, v| v.bytes(text.to_bytes());
    [] CString: Type::Bytes, |text, v| v.bytes(text.to_bytes());

    [] IpAddr: Type::IpAddr, |address, v| v.ip_addr(*address), {
        look_up!(|c, Key::IpAddr(address)| match address.to_canonical() {
            IpAddr::V4(v4) => c.get(&IpAddr::V4(v4)).or_else(|| c.get(&v4.to_ipv6_mapped().into())),
            v6 => c.get(&v6),
        });
    };
    [] Ipv4Addr: Type::IpAddr, |address, v| v.ip_addr((*address).into());
    [] Ipv6Addr: Type::IpAddr, |address, v| v.ip_addr((*address).into());
    [] SocketAddr: Type::SocketAddr, |address, v| v.socket_addr(*address);
    [] SocketAddrV4: Type::SocketAddr, |address, v| v.socket_addr((*address).into());
    [] SocketAddrV6: Type::SocketAddr, |address, v| v.socket_addr((*address).into());

    [T: Inspect] Option<T>: Type::Option(&T::TYPE), |value, v| v.option(value.as_ref());

    [T: Inspect + ?Sized] &T: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
    [T: Inspect + ?Sized] &mut T: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
    [T: Inspect + ?Sized] Box<T>: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
    [T: Inspect + ?Sized] Rc<T>: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
    #[cfg(target_has_atomic = "ptr")]
    [T: Inspect + ?Sized] alloc::sync::Arc<T>: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
    [T: Inspect + ToOwned + ?Sized] Cow<'_, T>: T::TYPE, |value, v| T::inspect(value, v), { look_up_as!(T); };
}

#[cfg(feature = "std")]
inspect! {
    [] std::ffi::OsStr: Type::Bytes, |text, v| v.bytes(text.as_encoded_bytes());
    [] std::ffi::OsString: Type::Bytes, |text, v| text.as_os_str().inspect(v);
    [] std::path::Path: Type::Bytes, |path, v| path.as_os_str().inspect(v);
    [] std::path::PathBuf: Type::Bytes, |path, v| path.as_os_str().inspect(v);
    [] std::time::SystemTime: Type::Time, |time, v| {
        let (seconds, nanos) = match time.duration_since(std::time::UNIX_EPOCH) {
            Ok(after) => (after.as_secs(), after.subsec_nanos()),
            Err(error) => match (error.duration().as_secs(), error.duration().subsec_nanos()) {
                (before, 0) => (before.wrapping_neg(), 0),
                (before, nanos) => ((before + 1).wrapping_neg(), 1_000_000_000 - nanos),
            },
        };
        v.integer(seconds);
        v.integer(nanos.into());
    };
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($element:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        inspect! {
            [$($element: Inspect,)* $next: Inspect] ($($element,)* $next,): Type::Struct {
                name: "Tuple",
                fields: &[
                    $(Field::new(stringify!($index), $element::TYPE),)*
                    Field::new(stringify!($next_index), $next::TYPE),
                ],
            }, |tuple, v| {
                $(tuple.$index.inspect(v);)*
                tuple.$next_index.inspect(v);
            };
        }
        tuples!([$($element $index)* $next $next_index] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
