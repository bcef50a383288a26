//! A value's parts, written down in a row. They are plain data, and handles to collections that are
//! `Sync`, so a row can cross threads even if what it was taken from cannot.

use alloc::vec;
use core::net::{IpAddr, SocketAddr};

use super::collection::{List, Map};
use super::kept::Kept;
use super::traits::{Inspect, Visitor};

/// What one call of a [`Visitor`] gave. A value is a row of [`Type::parts`](super::Type::parts) of
/// these, in which each field has a fixed place.
///
/// A hand-written [`Inspect`] can give a part of the wrong kind, and a collection whose rows have the
/// wrong length. A reader treats those, and [`Hidden`](Self::Hidden), as errors.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Part<'a> {
    /// A place in a `None` or in another case of an enum. Also every place, if an [`Inspect`] made
    /// too many calls or too few.
    Unset,
    /// See [`Visitor::integer`].
    Integer(u64),
    /// Text.
    Str(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// An IP address.
    IpAddr(IpAddr),
    /// An IP address and a port.
    SocketAddr(SocketAddr),
    /// Comes before an option's contents, which keep their places when it is `None`.
    Present(bool),
    /// A list or a set.
    List(List<'a>),
    /// A map.
    Map(Map<'a>),
    /// See [`Visitor::hidden`].
    Hidden,
}

/// Lends `subject` as a row of parts, with what reading its collections needs. The row is on the
/// heap only if it has more than 64 parts.
#[inline(always)]
pub fn with_parts<T: Inspect + ?Sized, R>(
    subject: &T,
    read: impl for<'a> FnOnce(&'a [Part<'a>], &'a Kept) -> R,
) -> R {
    let kept = Kept::new();
    with_row(subject, &kept, |row| read(row, &kept))
}

/// As [`with_parts`], with parts that outlive the row.
#[inline(always)]
pub(super) fn with_row<'a, T: Inspect + ?Sized, R>(
    subject: &'a T,
    kept: &'a Kept,
    read: impl FnOnce(&[Part<'a>]) -> R,
) -> R {
    with_room(
        const { T::TYPE.parts() },
        #[inline(always)]
        |row| {
            record(subject, row, kept);
            read(row)
        },
    )
}

/// Lends a row of `count` unset parts. There are several sizes, so that a short row clears little.
#[inline(always)]
pub(crate) fn with_room<'a, R>(count: usize, fill: impl FnOnce(&mut [Part<'a>]) -> R) -> R {
    let mut heap;
    let room: &mut [Part<'a>] = match count {
        0..=1 => &mut [Part::Unset; 1],
        2..=4 => &mut [Part::Unset; 4],
        5..=8 => &mut [Part::Unset; 8],
        9..=16 => &mut [Part::Unset; 16],
        17..=64 => &mut [Part::Unset; 64],
        _ => {
            heap = vec![Part::Unset; count];
            &mut heap
        }
    };
    fill(&mut room[..count])
}

/// Fills `row`, which is unset and as long as `T` has parts.
#[inline(always)]
pub(crate) fn record<'a, T: Inspect + ?Sized>(
    subject: &'a T,
    row: &mut [Part<'a>],
    kept: &'a Kept,
) {
    let mut recorder = Recorder { row, next: 0, kept };
    subject.inspect(&mut recorder);
    if recorder.next != row.len() {
        // Any of them may be under another's name.
        row.fill(Part::Unset);
    }
}

struct Recorder<'r, 'a> {
    row: &'r mut [Part<'a>],
    next: usize,
    kept: &'a Kept,
}

impl<'a> Recorder<'_, 'a> {
    #[inline(always)]
    fn push(&mut self, part: Part<'a>) {
        if let Some(place) = self.row.get_mut(self.next) {
            *place = part;
        }
        self.next += 1;
    }
}

impl<'a> Visitor<'a> for Recorder<'_, 'a> {
    #[inline(always)]
    fn integer(&mut self, bits: u64) {
        self.push(Part::Integer(bits));
    }

    #[inline(always)]
    fn str(&mut self, text: &'a str) {
        self.push(Part::Str(text));
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &'a [u8]) {
        self.push(Part::Bytes(bytes));
    }

    #[inline(always)]
    fn ip_addr(&mut self, address: IpAddr) {
        self.push(Part::IpAddr(address));
    }

    #[inline(always)]
    fn socket_addr(&mut self, address: SocketAddr) {
        self.push(Part::SocketAddr(address));
    }

    #[inline(always)]
    fn option<T: Inspect + ?Sized>(&mut self, value: Option<&'a T>) {
        self.push(Part::Present(value.is_some()));
        match value {
            Some(value) => value.inspect(self),
            None => self.absent::<T>(),
        }
    }

    #[inline(always)]
    fn list(&mut self, list: List<'a>) {
        self.push(Part::List(list));
    }

    #[inline(always)]
    fn map(&mut self, map: Map<'a>) {
        self.push(Part::Map(map));
    }

    #[inline(always)]
    fn hidden(&mut self) {
        self.push(Part::Hidden);
    }

    #[inline(always)]
    fn absent<T: Inspect + ?Sized>(&mut self) {
        self.next += const { T::TYPE.parts() };
    }

    #[inline(always)]
    fn kept(&self) -> &'a Kept {
        self.kept
    }
}
