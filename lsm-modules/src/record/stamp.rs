//! The time and serial number that tie records into an event.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

/// How long an event stays open. The standard readers end an event after two seconds too.
const OPEN_MILLIS: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Since the Unix epoch.
    pub(super) millis: u64,
    /// Never zero.
    pub(super) serial: u32,
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { millis, serial } = self;
        write!(f, "{}.{:03}:{serial}", millis / 1000, millis % 1000)
    }
}

pub(super) fn now_millis() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as u64
}

/// The event that a task's current call has begun, if any.
///
/// One word holds the serial number and the low half of the time, so that `syscall_exit` tests it
/// with one load.
#[derive(Debug, Default)]
pub(crate) struct OpenEvent(AtomicU64);

impl OpenEvent {
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Ends the event, if one is open.
    #[inline]
    pub(crate) fn close(&self) -> Option<ClosedEvent> {
        (self.is_open()).then(|| ClosedEvent(self.0.swap(0, Relaxed)))
    }

    #[cfg(test)]
    pub(crate) fn expire(&self) {
        self.0.fetch_sub(u64::from(OPEN_MILLIS + 1) << 32, Relaxed);
    }

    /// The open event's stamp, or else `fresh()`, which opens one.
    pub(super) fn join(&self, fresh: impl FnOnce() -> Stamp) -> Stamp {
        unpack(self.0.load(Relaxed), now_millis()).unwrap_or_else(|| {
            let stamp = fresh();
            self.0.store(pack(stamp), Relaxed);
            stamp
        })
    }
}

/// The event that a finished call had begun.
#[derive(Clone, Copy)]
pub(crate) struct ClosedEvent(u64);

impl ClosedEvent {
    /// `None` if it is too old for more records to join it.
    pub(crate) fn stamp(self) -> Option<Stamp> {
        unpack(self.0, now_millis())
    }
}

fn pack(stamp: Stamp) -> u64 {
    stamp.millis << 32 | u64::from(stamp.serial)
}

fn unpack(word: u64, now: u64) -> Option<Stamp> {
    let age = (now as u32).wrapping_sub((word >> 32) as u32);
    (word != 0 && age <= OPEN_MILLIS).then(|| Stamp {
        millis: now.saturating_sub(age.into()),
        serial: word as u32,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_stays_open_for_two_seconds() {
        // The low half of the time wraps between the stamp and the call's end.
        let millis = (400 << 32) - 5;
        let stamp = Stamp { millis, serial: 7 };
        assert_eq!(unpack(pack(stamp), millis + 2000), Some(stamp));
        assert_eq!(unpack(pack(stamp), millis + 2001), None);
        assert_eq!(unpack(pack(stamp), millis - 1), None);
        assert_eq!(unpack(0, 400 << 32), None);
    }
}
