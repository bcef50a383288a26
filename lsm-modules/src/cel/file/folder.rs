//! Which files a path stands for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::source::{MOST_BYTES, Source, too_large};
use crate::base::read_bounded;
use crate::cel::error::Error;

const MOST_ENTRIES: usize = 10_000;
/// How often a folder that changes meanwhile is read again.
const MOST_READINGS: usize = 4;

/// What editors, `patch` and package managers leave, notes, and rules that were set aside.
const IGNORED_EXTENSIONS: [&str; 15] = [
    "bak",
    "disabled",
    "dpkg-dist",
    "dpkg-new",
    "dpkg-old",
    "dpkg-tmp",
    "md",
    "old",
    "orig",
    "rej",
    "rpmnew",
    "rpmsave",
    "swo",
    "swp",
    "tmp",
];
const IGNORED_NAMES: [&str; 5] = [
    "desktop.ini",
    "lost+found",
    "readme",
    "readme.txt",
    "thumbs.db",
];

/// The file at `path`, or the rule files of that folder in the order of their names.
pub fn read(path: &Path) -> Result<Vec<Source>, Error> {
    let files = match path.is_dir() {
        true => settled(path, || read_files(list(path)?))?,
        false => read_files(vec![path.into()])?,
    };
    let sources = files.iter().map(|(path, bytes)| Source::new(path, bytes));
    sources.collect()
}

/// Reads until two readings agree. Kubernetes updates a folder by moving one link, and a single
/// reading could take some files from before that and some from after.
fn settled<T: PartialEq>(
    folder: &Path,
    mut read: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let mut last = read()?;
    for _ in 1..MOST_READINGS {
        let next = read()?;
        if next == last {
            return Ok(next);
        }
        last = next;
    }
    Err(refused(folder, "the folder keeps changing as it is read"))
}

fn read_files(paths: Vec<PathBuf>) -> Result<Vec<(PathBuf, Vec<u8>)>, Error> {
    let mut room = MOST_BYTES;
    let read = |path: PathBuf| {
        let bytes = read_bounded(&path, room).map_err(|error| failed(&path, error))?;
        room = (room.checked_sub(bytes.len())).ok_or_else(|| too_large(&path))?;
        Ok((path, bytes))
    };
    paths.into_iter().map(read).collect()
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = fs::read_dir(folder).map_err(|error| failed(folder, error))?;
    let names = (entries.take(MOST_ENTRIES + 1)).map(|entry| Ok(entry?.file_name()));
    let mut names = (names.collect::<io::Result<Vec<_>>>()).map_err(|e| failed(folder, e))?;
    if names.len() > MOST_ENTRIES {
        return Err(refused(folder, "a folder can have at most 10,000 entries"));
    }
    names.retain(|name| !is_ignored(name));
    if names.is_empty() {
        return Err(refused(folder, "the folder has no *.toml file"));
    }
    names.sort();
    (names.iter().map(|name| rule_file(folder.join(name)))).collect()
}

fn is_ignored(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    name.starts_with('.')
        || name.ends_with('~')
        || (name.starts_with('#') && name.ends_with('#'))
        || IGNORED_NAMES.contains(&name.as_str())
        || extension.is_some_and(|extension| IGNORED_EXTENSIONS.contains(&extension))
}

/// Refuses what may be meant as rules and cannot be read as such: skipping it would allow calls.
fn rule_file(path: PathBuf) -> Result<PathBuf, Error> {
    let metadata = fs::metadata(&path).map_err(|error| failed(&path, error))?;
    let is_toml = (path.extension()).is_some_and(|found| found.eq_ignore_ascii_case("toml"));
    let problem = match (metadata.is_file(), is_toml) {
        (true, true) => return Ok(path),
        (true, false) => "a rule file's name must end in .toml",
        (false, _) => "only plain files in the folder itself are read",
    };
    let advice = "to have this one ignored, start its name with a dot";
    Err(refused(&path, &format!("{problem}; {advice}")))
}

fn refused(path: &Path, reason: &str) -> Error {
    failed(path, io::Error::other(reason))
}

fn failed(path: &Path, error: io::Error) -> Error {
    let path = path.into();
    Error::Read { path, error }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_changes_while_it_is_read_is_read_again() {
        let settle = |readings: &[&'static str]| {
            let mut readings = readings.iter().copied();
            settled(Path::new("d"), || Ok(readings.next().unwrap())).ok()
        };
        assert_eq!(settle(&["old", "old"]), Some("old"));
        assert_eq!(settle(&["old", "mixed", "new", "new"]), Some("new"));
        assert_eq!(settle(&["a", "b", "c", "d"]), None);
    }
}
