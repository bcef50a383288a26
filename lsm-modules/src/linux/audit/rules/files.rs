//! Reading a rule file, or a `rules.d` folder.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::read_bounded;
use crate::linux::audit::Error;

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_FOLDER_BYTES: usize = 64 << 20;

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    read_bounded(path, MAX_FILE_BYTES)
        .and_then(|text| match text.len() > MAX_FILE_BYTES {
            true => Err(io::Error::other("a rule file can have at most 16 MiB")),
            false => Ok(text),
        })
        .map_err(|error| failed(path, error))
}

pub(super) struct RuleFile {
    pub(super) path: Arc<Path>,
    pub(super) text: Vec<u8>,
}

/// The folder's `*.rules` files, in the order of `ls -v`, as `augenrules` takes them.
pub(super) fn read_folder(folder: &Path) -> Result<Vec<RuleFile>, Error> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for path in list(folder)? {
        let text = read(&path)?;
        bytes += text.len();
        if bytes > MAX_FOLDER_BYTES {
            let error = io::Error::other("a folder's rule files can have at most 64 MiB in all");
            return Err(failed(folder, error));
        }
        let path = path.into();
        files.push(RuleFile { path, text });
    }
    Ok(files)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut names = fs::read_dir(folder)
        .and_then(|entries| {
            (entries.map(|entry| Ok(entry?.file_name()))).collect::<io::Result<Vec<_>>>()
        })
        .map_err(|error| failed(folder, error))?;
    names.retain(|name| name.as_bytes().ends_with(b".rules") && !name.as_bytes().starts_with(b"."));
    if names.is_empty() {
        let error = io::Error::new(io::ErrorKind::NotFound, "the folder has no *.rules file");
        return Err(failed(folder, error));
    }
    names.sort_by_cached_key(|name| {
        let stem = Path::new(name).file_stem().unwrap_or(name);
        (version_key(stem.as_bytes()), name.clone())
    });
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// Numbers compare by value. In the text between them, letters come before other characters.
fn version_key(mut name: &[u8]) -> Vec<(Vec<(bool, u8)>, u128)> {
    let mut key = Vec::new();
    while !name.is_empty() {
        let (text, rest) = name.split_at(name.iter().take_while(|b| !b.is_ascii_digit()).count());
        let (digits, rest) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
        let text = text.iter().map(|&b| (!b.is_ascii_alphabetic(), b));
        let number = digits.iter().fold(0_u128, |number, digit| {
            (number.saturating_mul(10)).saturating_add((digit - b'0').into())
        });
        key.push((text.collect(), number));
        name = rest;
    }
    key
}

fn failed(path: &Path, error: io::Error) -> Error {
    let path = path.into();
    Error::Read { path, error }
}
