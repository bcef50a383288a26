//! Reading the files that configure a module.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a file, or enough of it to show that it is longer than `limit`.
pub(crate) fn read_bounded(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let most = limit as u64 + 1;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
