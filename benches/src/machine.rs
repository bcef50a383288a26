//! Names the hardware that a figure was measured on.

use std::{env::consts, fs, thread};

/// One line naming the processor, its available cores and the platform.
pub fn machine() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields.find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
    };
    let processor = field("model name").unwrap_or("Unknown processor");
    // A virtual machine may give one name to every generation.
    let generation = match (field("cpu family"), field("model")) {
        (Some(family), Some(model)) => format!(" (family {family}, model {model})"),
        _ => String::new(),
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!(
        "{processor}{generation}, {cores} cores, {} {}",
        consts::ARCH,
        consts::OS
    )
}
