//! [`Inspect`] for the standard library's types.

use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::ffi::CString;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ffi::CStr;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use core::num::NonZero;
use core::sync::atomic::{self, Ordering::Relaxed};

use super::traits::{Inspect, Visitor};
use super::types::Type;

macro_rules! inspect {
    ($($(#[$attr:meta])* [$($generics:tt)*] $ty:ty: $shape:expr,
        |$this:ident, $visitor:ident| $visit:expr;)*) => {$(
        $(#[$attr])*
        impl<$($generics)*> Inspect for $ty {
            const TYPE: Type = $shape;

            #[inline(always)]
            fn inspect<'a>(&'a self, $visitor: &mut impl Visitor<'a>) {
                let $this = self;
                $visit
            }
        }
    )*};
}

#[inline(always)]
fn integer<'a>(bits: u128, ty: Type, visitor: &mut impl Visitor<'a>) {
    visitor.integer(bits as u64);
    if let Type::Integer { bits: 128, .. } = ty {
        visitor.integer((bits >> 64) as u64);
    }
}

macro_rules! integers {
    ($($ty:ident: $bits:literal),*) => {$(
        inspect! {
            [] $ty: Type::Integer { bits: $bits, signed: $ty::MIN != 0 },
                |n, v| integer(*n as u128, Self::TYPE, v);
            [] NonZero<$ty>: $ty::TYPE, |n, v| integer(n.get() as u128, Self::TYPE, v);
            [] Cell<$ty>: $ty::TYPE, |n, v| integer(n.get() as u128, Self::TYPE, v);
        }
    )*};
}

integers!(u8: 8, u16: 16, u32: 32, u64: 64, u128: 128, usize: 64);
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

    [] str: Type::Str, |text, v| v.str(text);
    [] String: Type::Str, |text, v| v.str(text);

    [] [u8]: Type::Bytes, |bytes, v| v.bytes(bytes);
    [const N: usize] [u8; N]: Type::Bytes, |bytes, v| v.bytes(bytes);
    [] Vec<u8>: Type::Bytes, |bytes, v| v.bytes(bytes);
    [] CStr: Type::Bytes, |text, v| v.bytes(text.to_bytes());
    [] CString: Type::Bytes, |text, v| v.bytes(text.to_bytes());

    [] IpAddr: Type::IpAddr, |address, v| v.ip_addr(*address);
    [] Ipv4Addr: Type::IpAddr, |address, v| v.ip_addr((*address).into());
    [] Ipv6Addr: Type::IpAddr, |address, v| v.ip_addr((*address).into());
    [] SocketAddr: Type::SocketAddr, |address, v| v.socket_addr(*address);
    [] SocketAddrV4: Type::SocketAddr, |address, v| v.socket_addr((*address).into());
    [] SocketAddrV6: Type::SocketAddr, |address, v| v.socket_addr((*address).into());

    [T: Inspect] Option<T>: Type::Option(&T::TYPE), |value, v| v.option(value.as_ref());

    [T: Inspect + ?Sized] &T: T::TYPE, |value, v| T::inspect(value, v);
    [T: Inspect + ?Sized] &mut T: T::TYPE, |value, v| T::inspect(value, v);
    [T: Inspect + ?Sized] Box<T>: T::TYPE, |value, v| T::inspect(value, v);
    [T: Inspect + ?Sized] Rc<T>: T::TYPE, |value, v| T::inspect(value, v);
    #[cfg(target_has_atomic = "ptr")]
    [T: Inspect + ?Sized] alloc::sync::Arc<T>: T::TYPE, |value, v| T::inspect(value, v);
    [T: Inspect + ToOwned + ?Sized] Cow<'_, T>: T::TYPE, |value, v| T::inspect(value, v);
}

#[cfg(feature = "std")]
inspect! {
    [] std::ffi::OsStr: Type::Bytes, |text, v| v.bytes(text.as_encoded_bytes());
    [] std::ffi::OsString: Type::Bytes, |text, v| text.as_os_str().inspect(v);
    [] std::path::Path: Type::Bytes, |path, v| path.as_os_str().inspect(v);
    [] std::path::PathBuf: Type::Bytes, |path, v| path.as_os_str().inspect(v);
}
