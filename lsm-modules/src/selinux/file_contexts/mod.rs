//! `file_contexts`: the label that a path should have.

mod lines;
mod pattern;
mod pcre;

use super::Error;
use crate::FileType;
use crate::selinux::HashMap;
use lines::{Line, for_each_line};
use pattern::{Budget, Pattern};
use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

/// The bytes that make a pattern more than a plain path.
const SPECIAL: &[u8] = b".^$?*+|[](){}";
/// The other bytes that a plain path may escape.
const ESCAPABLE: &[u8] = b"-_,";
/// How many of a pattern's leading directories libselinux files it under.
const STEM_DEPTH: usize = 3;

/// The patterns of a `file_contexts` file, matched as libselinux's `selabel_lookup` does.
///
/// A plain path beats any pattern. Otherwise the last line that matches wins. Patterns have
/// PCRE2's syntax.
///
/// ```
/// use lsm_modules::FileType;
/// use lsm_modules::selinux::FileContexts;
///
/// let contexts = FileContexts::parse("/srv(/.*)?  system_u:object_r:var_t:s0")?;
/// let label = contexts.lookup(b"/srv/www", Some(FileType::Directory));
/// assert_eq!(label, Some("system_u:object_r:var_t:s0"));
/// # Ok::<(), lsm_modules::selinux::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct FileContexts(Arc<Index>);

#[derive(Default)]
struct Index {
    /// Each list is in the order of reading.
    plain: HashMap<Box<[u8]>, Vec<PlainEntry>>,
    /// Keyed by [`stem`]. Each list is in the order of reading.
    patterns: HashMap<Box<[u8]>, Vec<PatternEntry>>,
    len: usize,
    budget: Budget,
    /// From `.subs`, then `.subs_dist`. Of each list, the last alias that fits applies.
    aliases: [Vec<(String, String)>; 2],
}

struct PlainEntry {
    /// Which of the file and its companions has the line.
    file: usize,
    target: Target,
}

struct PatternEntry {
    position: usize,
    pattern: Pattern,
    target: Target,
}

struct Target {
    file_type: Option<FileType>,
    /// `None` for `<<none>>`.
    context: Option<Box<str>>,
}

impl Target {
    fn suits(&self, file_type: Option<FileType>) -> bool {
        let types = self.file_type.zip(file_type);
        types.is_none_or(|(wanted, actual)| wanted == actual)
    }
}

impl FileContexts {
    /// Parses the text of a `file_contexts` file. Contexts are not checked against any policy.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut index = Index::default();
        for_each_line("file_contexts", text, |fields| index.add(0, fields))?;
        Ok(Self(index.into()))
    }

    /// Reads a `file_contexts` file, and those of its companions that exist: the same name with
    /// `.homedirs`, `.local`, `.subs` or `.subs_dist` added.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut index = Index::default();
        let suffixes = ["", ".homedirs", ".local", ".subs", ".subs_dist"];
        for (file, suffix) in suffixes.into_iter().enumerate() {
            let mut path = path.as_ref().to_owned();
            path.as_mut_os_string().push(suffix);
            let text = match lines::read(&path) {
                Err(Error::Read { source, .. })
                    if !suffix.is_empty() && source.kind() == io::ErrorKind::NotFound =>
                {
                    continue;
                }
                result => result?,
            };
            for_each_line(&path.display().to_string(), &text, |fields| match suffix {
                ".subs" => index.add_alias(0, fields),
                ".subs_dist" => index.add_alias(1, fields),
                _ => index.add(file, fields),
            })?;
        }
        Ok(Self(index.into()))
    }

    /// The file contexts that go with [`Policy::embedded`](super::Policy::embedded).
    pub fn embedded() -> Self {
        Self::parse(include_str!("../embedded/file_contexts")).expect("the embedded file is valid")
    }

    /// The context for an absolute path that has no `.` or `..` part. With no `file_type`, lines
    /// for every type count.
    ///
    /// Returns `None` if no line matches, if the one that does says `<<none>>`, or if
    /// [`try_lookup`](Self::try_lookup) fails.
    pub fn lookup(&self, path: &[u8], file_type: Option<FileType>) -> Option<&str> {
        self.try_lookup(path, file_type).ok()?
    }

    /// Like [`lookup`](Self::lookup), but fails if a pattern that needs backtracking, as
    /// look-around does, takes too many steps on this path.
    pub fn try_lookup(
        &self,
        path: &[u8],
        file_type: Option<FileType>,
    ) -> Result<Option<&str>, Error> {
        let lists = self.0.aliases.iter();
        let path = lists.fold(tidy(path), |path, aliases| substitute(aliases, path));
        let target = match self.0.plain(&path, file_type) {
            None => self.0.best_pattern(&path, file_type)?,
            plain => plain,
        };
        Ok(target.and_then(|target| target.context.as_deref()))
    }
}

impl fmt::Debug for FileContexts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FileContexts")
            .field("len", &self.0.len)
            .finish_non_exhaustive()
    }
}

impl Index {
    fn add(&mut self, file: usize, fields: &[&str]) -> Result<(), String> {
        let line = Line::new(fields)?;
        let target = Target {
            file_type: line.file_type,
            context: line.context.map(Into::into),
        };
        self.len += 1;
        match plain_path(line.pattern.as_bytes()) {
            Some(path) => push(&mut self.plain, path, PlainEntry { file, target }),
            None => {
                let entry = PatternEntry {
                    position: self.len,
                    pattern: Pattern::new(line.pattern, &mut self.budget)?,
                    target,
                };
                push(&mut self.patterns, stem(line.pattern.as_bytes()), entry);
            }
        }
        Ok(())
    }

    fn add_alias(&mut self, list: usize, fields: &[&str]) -> Result<(), String> {
        let [alias, real] = *fields else {
            return Err("expected an alias and the path that it stands for".into());
        };
        self.aliases[list].push((alias.into(), real.into()));
        Ok(())
    }

    /// The first line for this very path, in the last file that has one.
    fn plain(&self, path: &[u8], file_type: Option<FileType>) -> Option<&Target> {
        // Like a pattern, and as in libselinux before 3.8, it also matches before a final newline.
        let entries = self.plain.get(path.strip_suffix(b"\n").unwrap_or(path))?;
        let entries = entries.iter().rev();
        let suitable = entries.filter(|entry| entry.target.suits(file_type));
        Some(&suitable.max_by_key(|entry| entry.file)?.target)
    }

    fn best_pattern(
        &self,
        path: &[u8],
        file_type: Option<FileType>,
    ) -> Result<Option<&Target>, Error> {
        let mut best: Option<&PatternEntry> = None;
        for stem in stems(path) {
            for entry in self.patterns.get(stem).into_iter().flatten().rev() {
                if best.is_some_and(|best| best.position > entry.position) {
                    break;
                }
                if entry.target.suits(file_type) && self.matches(&entry.pattern, path)? {
                    best = Some(entry);
                }
            }
            // libselinux looks no further up after a `<<none>>`.
            if best.is_some_and(|best| best.target.context.is_none()) {
                break;
            }
        }
        Ok(best.map(|best| &best.target))
    }

    fn matches(&self, pattern: &Pattern, path: &[u8]) -> Result<bool, Error> {
        let verdict = pattern.matches(path, &self.budget);
        verdict.ok_or_else(|| Error::SlowPattern(pattern.text().into()))
    }
}

fn push<T>(lists: &mut HashMap<Box<[u8]>, Vec<T>>, key: Vec<u8>, entry: T) {
    // Most lists keep one entry.
    let list = lists.entry(key.into());
    list.or_insert_with(|| Vec::with_capacity(1)).push(entry);
}

/// The one path that `pattern` stands for, if libselinux takes it for plain.
fn plain_path(pattern: &[u8]) -> Option<Vec<u8>> {
    let (mut path, mut bytes) = (Vec::new(), pattern.iter());
    while let Some(byte) = bytes.next() {
        path.push(match byte {
            b'\\' => *(bytes.next()).filter(|b| SPECIAL.contains(b) || ESCAPABLE.contains(b))?,
            _ if SPECIAL.contains(byte) => return None,
            _ => *byte,
        });
    }
    Some(path)
}

/// The plain directories at the start of a pattern, such as `/usr/lib`. libselinux tries the
/// pattern only on paths inside them, whatever else it could match.
fn stem(pattern: &[u8]) -> Vec<u8> {
    // It takes the first byte for a slash.
    let mut directories = pattern[1..].split(|&byte| byte == b'/');
    directories.next_back();
    let names = directories.filter(|name| !name.is_empty()).take(STEM_DEPTH);
    let names = names.map_while(plain_path);
    Vec::from_iter(names.flat_map(|name| [b'/'].into_iter().chain(name)))
}

/// The stems of the patterns to try on a path, longest first. The last is empty.
fn stems(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let slashes = (1..path.len()).filter(|&at| path[at] == b'/');
    let ends = Vec::from_iter([0].into_iter().chain(slashes.take(STEM_DEPTH)));
    ends.into_iter().rev().map(|end| &path[..end])
}

/// Drops repeated and trailing slashes.
fn tidy(path: &[u8]) -> Cow<'_, [u8]> {
    let mut path = Cow::Borrowed(path);
    if path.windows(2).any(|pair| pair == b"//") {
        path.to_mut().dedup_by(|a, b| *a == b'/' && *b == b'/');
    }
    if path.len() > 1 && path.ends_with(b"/") {
        path.to_mut().pop();
    }
    path
}

fn substitute<'a>(aliases: &[(String, String)], path: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
    let replaced = aliases.iter().rev().find_map(|(alias, real)| {
        match path.strip_prefix(alias.as_bytes())? {
            rest @ [b'/', ..] if real == "/" => Some(rest.to_vec()),
            rest @ ([] | [b'/', ..]) => Some([real.as_bytes(), rest].concat()),
            _ => None,
        }
    });
    replaced.map_or(path, Cow::Owned)
}
