//! Names the hardware that a figure was measured on.

use std::{env::consts, fs, thread};

/// One line naming the processor, its available cores and the platform.
pub fn machine() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let processor = cpuinfo
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == "model name")
        .map_or("Unknown processor", |(_, name)| name.trim());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!(
        "{processor}, {cores} cores, {} {}",
        consts::ARCH,
        consts::OS
    )
}
