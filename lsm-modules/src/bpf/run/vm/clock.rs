//! The clocks that programs read, in nanoseconds.

#[cfg(target_os = "linux")]
pub use self::kernel::{monotonic, since_boot};
#[cfg(not(target_os = "linux"))]
pub use self::stand_in::{monotonic, monotonic as since_boot};

#[cfg(target_os = "linux")]
mod kernel {
    use rustix::time::{ClockId, clock_gettime};

    pub fn monotonic() -> u64 {
        read(ClockId::Monotonic)
    }

    /// It goes on while the system is suspended.
    pub fn since_boot() -> u64 {
        read(ClockId::Boottime)
    }

    fn read(clock: ClockId) -> u64 {
        let now = clock_gettime(clock);
        now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
    }
}

#[cfg(any(test, not(target_os = "linux")))]
mod stand_in {
    use std::sync::LazyLock;
    use std::time::{Duration, Instant};

    /// Programs take a time of 0, as in a new entry of a map, for long ago.
    const HEAD_START: Duration = Duration::from_secs(365 * 24 * 60 * 60);

    /// `std` does not say when the system started, so only differences mean anything.
    pub fn monotonic() -> u64 {
        static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
        (HEAD_START + FIRST.elapsed()).as_nanos() as u64
    }

    #[test]
    fn it_counts_nanoseconds_from_long_ago() {
        let (outer, before) = (Instant::now(), monotonic());
        std::thread::sleep(Duration::from_millis(2));
        let passed = Duration::from_nanos(monotonic() - before);
        assert!(before > 1_000_000_000);
        assert!((Duration::from_millis(2)..=outer.elapsed()).contains(&passed));
    }
}
