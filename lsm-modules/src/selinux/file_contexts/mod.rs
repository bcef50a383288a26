//! `file_contexts`: the label that a path should have.

use super::Error;
use crate::FileType;
use foldhash::HashMap;
use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;
use std::{fmt, io};

const MAX_FILE_LEN: usize = 16 << 20;
const MAX_PATTERN_LEN: usize = 4096;
/// The most memory for a pattern with a counted repeat or with flags, which can outgrow its text.
const MAX_COMPILED_SIZE: usize = 64 << 10;
/// The most memory for all such patterns together.
const MAX_COMPILED_TOTAL: usize = 32 << 20;

/// The bytes that make a pattern more than a plain path.
const SPECIAL: &[u8] = b".^$?*+|[({";

/// The patterns of a `file_contexts` file, matched as libselinux's `selabel_lookup` does.
///
/// A plain path beats any pattern. Otherwise the last line that matches wins.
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
pub struct FileContexts {
    /// Keyed by the directory, with its last slash, that holds every path an entry can match.
    /// Each list is in order of rising rank.
    by_directory: HashMap<Box<[u8]>, Vec<Entry>>,
    longest_directory: usize,
    len: usize,
    /// The memory of the patterns that were compiled on loading.
    compiled_size: usize,
    /// From `.subs`, then `.subs_dist`. Of each list, the last alias that fits applies.
    aliases: [Vec<(String, String)>; 2],
}

#[derive(Clone)]
struct Entry {
    /// Whether the pattern is a plain path, then its position.
    rank: (bool, usize),
    /// What every matching path starts with.
    prefix: Box<[u8]>,
    anchored_pattern: Box<str>,
    /// Compiled on first use, since most lines are never needed.
    regex: OnceLock<Regex>,
    file_type: Option<FileType>,
    /// `None` for `<<none>>`.
    context: Option<Box<str>>,
}

impl FileContexts {
    /// Parses the text of a `file_contexts` file. Contexts are not checked against any policy.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut contexts = Self::default();
        for_each_line("file_contexts", text, |fields| contexts.add(fields))?;
        Ok(contexts.sorted())
    }

    /// Reads a `file_contexts` file, and those of its companions that exist: the same name with
    /// `.homedirs`, `.local`, `.subs` or `.subs_dist` added.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut contexts = Self::default();
        for suffix in ["", ".homedirs", ".local", ".subs", ".subs_dist"] {
            let mut path = path.as_ref().to_owned();
            path.as_mut_os_string().push(suffix);
            let bytes = match super::read_file(&path, MAX_FILE_LEN) {
                Err(Error::Read { source, .. })
                    if !suffix.is_empty() && source.kind() == io::ErrorKind::NotFound =>
                {
                    continue;
                }
                result => result?,
            };
            check_len(bytes.len())?;
            let name = path.display().to_string();
            let text = String::from_utf8(bytes).map_err(|error| Error::Read {
                path,
                source: io::Error::new(io::ErrorKind::InvalidData, error),
            })?;
            for_each_line(&name, &text, |fields| match suffix {
                ".subs" => contexts.add_alias(0, fields),
                ".subs_dist" => contexts.add_alias(1, fields),
                _ => contexts.add(fields),
            })?;
        }
        Ok(contexts.sorted())
    }

    /// The file contexts that go with [`Policy::embedded`](super::Policy::embedded).
    pub fn embedded() -> Self {
        Self::parse(include_str!("embedded/file_contexts")).expect("the embedded file is valid")
    }

    /// The context for an absolute path that has no `.` or `..` part. With no `file_type`, lines
    /// for every type count.
    ///
    /// Returns `None` if no line matches, or if the one that does says `<<none>>`.
    pub fn lookup(&self, path: &[u8], file_type: Option<FileType>) -> Option<&str> {
        let path = self
            .aliases
            .iter()
            .fold(tidy(path), |path, aliases| substitute(aliases, path));
        let ends = (0..=path.len().min(self.longest_directory)).rev();
        let mut best: Option<&Entry> = None;
        for end in ends.filter(|&end| end == 0 || path[end - 1] == b'/') {
            let entries = self
                .by_directory
                .get(&path[..end])
                .into_iter()
                .flatten()
                .rev();
            let mut better =
                entries.take_while(|entry| best.is_none_or(|best| entry.rank > best.rank));
            best = better
                .find(|entry| entry.matches(&path, file_type))
                .or(best);
        }
        best?.context.as_deref()
    }

    fn add(&mut self, fields: &[&str]) -> Result<(), String> {
        let (pattern, file_type, context) = match *fields {
            [pattern, context] => (pattern, None, context),
            [pattern, file_type, context] => (pattern, Some(parse_file_type(file_type)?), context),
            _ => return Err("expected a pattern, perhaps a file type, and a context".into()),
        };
        let context = (context != "<<none>>").then_some(context);
        if let Some(context) = context {
            check_context(context)?;
        }
        // As in PCRE, the end of the pattern also matches before a final newline.
        let anchored_pattern = format!("^{pattern}\\n?$");
        let regex = check_pattern(pattern, &anchored_pattern)?;
        self.compiled_size += regex.get().map_or(0, Regex::memory_usage);
        if self.compiled_size > MAX_COMPILED_TOTAL {
            let mib = MAX_COMPILED_TOTAL >> 20;
            return Err(format!(
                "the patterns with `{{` or `(?` need more than {mib} MiB"
            ));
        }

        let prefix = required_prefix(pattern.as_bytes());
        let directory_len = prefix
            .iter()
            .rposition(|&byte| byte == b'/')
            .map_or(0, |at| at + 1);
        self.longest_directory = self.longest_directory.max(directory_len);
        self.len += 1;
        let is_plain = unescaped(pattern.as_bytes()).all(|byte| !SPECIAL.contains(&byte));
        self.by_directory
            .entry(prefix[..directory_len].into())
            .or_default()
            .push(Entry {
                rank: (is_plain, self.len),
                prefix: prefix.into(),
                anchored_pattern: anchored_pattern.into(),
                regex,
                file_type,
                context: context.map(Into::into),
            });
        Ok(())
    }

    fn add_alias(&mut self, list: usize, fields: &[&str]) -> Result<(), String> {
        let [alias, real] = *fields else {
            return Err("expected an alias and the path that it stands for".into());
        };
        self.aliases[list].push((alias.into(), real.into()));
        Ok(())
    }

    fn sorted(mut self) -> Self {
        for entries in self.by_directory.values_mut() {
            entries.sort_by_key(|entry| entry.rank);
        }
        self
    }
}

impl fmt::Debug for FileContexts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FileContexts")
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}

impl Entry {
    fn matches(&self, path: &[u8], file_type: Option<FileType>) -> bool {
        let compile =
            || compile(&self.anchored_pattern, None).expect("the pattern was checked on loading");
        path.starts_with(&self.prefix)
            && self
                .file_type
                .zip(file_type)
                .is_none_or(|(wanted, actual)| wanted == actual)
            && self.regex.get_or_init(compile).is_match(path)
    }
}

fn check_len(len: usize) -> Result<(), Error> {
    if len > MAX_FILE_LEN {
        return Err(Error::Limit {
            what: "bytes in a file_contexts file",
            limit: MAX_FILE_LEN,
        });
    }
    Ok(())
}

/// Calls `add` with the fields of each line, less comments.
fn for_each_line(
    file: &str,
    text: &str,
    mut add: impl FnMut(&[&str]) -> Result<(), String>,
) -> Result<(), Error> {
    check_len(text.len())?;
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let words = text
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'));
        // No line has four fields, so that many are enough to refuse it.
        let fields: Vec<_> = words.take(4).collect();
        let added = match fields[..] {
            _ if text.trim().contains('\r') => {
                Err("a line ends in CR alone: use LF or CRLF".into())
            }
            [] => Ok(()),
            _ => add(&fields),
        };
        added.map_err(|problem| Error::FileContexts {
            file: file.into(),
            line,
            problem,
        })?;
    }
    Ok(())
}

fn parse_file_type(flag: &str) -> Result<FileType, String> {
    Ok(match flag {
        "--" => FileType::Regular,
        "-d" => FileType::Directory,
        "-l" => FileType::Symlink,
        "-c" => FileType::CharDevice,
        "-b" => FileType::BlockDevice,
        "-p" => FileType::Fifo,
        "-s" => FileType::Socket,
        _ => {
            return Err(format!(
                "{flag:?} is not a file type: use --, -d, -l, -c, -b, -p or -s"
            ));
        }
    })
}

fn check_context(context: &str) -> Result<(), String> {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.,:".contains(&byte);
    if context.starts_with("gen_context(") {
        Err("gen_context is a macro of policy sources: write user:role:type:level".into())
    } else if context.split(':').count() < 3 || !context.bytes().all(is_name_byte) {
        Err(format!(
            "{context:?} is neither user:role:type[:level] nor <<none>>"
        ))
    } else {
        Ok(())
    }
}

/// Makes sure that `anchored` will compile. Returns the regex if that took compiling it.
fn check_pattern(pattern: &str, anchored: &str) -> Result<OnceLock<Regex>, String> {
    if pattern.len() > MAX_PATTERN_LEN {
        return Err(format!(
            "the pattern is longer than {MAX_PATTERN_LEN} bytes"
        ));
    }
    if pattern.starts_with(['"', '\'', '“', '‘']) {
        return Err("a pattern takes no quotes: write a space as \\s".into());
    }
    let invalid = |problem: &dyn fmt::Display| format!("invalid pattern {pattern}: {problem}");
    // Parsed bare too, since a stray backslash would swallow the anchor.
    for text in [pattern, anchored] {
        syntax::parse_with(text, &syntax_config()).map_err(|error| match &error {
            regex_syntax::Error::Parse(error) => invalid(error.kind()),
            regex_syntax::Error::Translate(error) => invalid(error.kind()),
            error => invalid(error),
        })?;
    }
    if !pattern.contains('{') && !pattern.contains("(?") {
        return Ok(OnceLock::new());
    }
    let regex = compile(anchored, Some(MAX_COMPILED_SIZE));
    regex
        .map(OnceLock::from)
        .ok_or_else(|| invalid(&"it repeats too much, or its classes are too large"))
}

fn syntax_config() -> syntax::Config {
    syntax::Config::new()
        .unicode(false)
        .utf8(false)
        .dot_matches_new_line(true)
}

fn compile(pattern: &str, size_limit: Option<usize>) -> Option<Regex> {
    // Paths are short and patterns many, so engines that are costly to build do not pay.
    let config = meta::Config::new()
        .utf8_empty(false)
        // Tracking groups would take memory as the square of their number.
        .which_captures(WhichCaptures::Implicit)
        .nfa_size_limit(size_limit);
    let config = config.dfa(false).onepass(false).auto_prefilter(false);
    Regex::builder()
        .syntax(syntax_config())
        .configure(config)
        .build(pattern)
        .ok()
}

/// The bytes of a pattern, less backslashes and what they escape.
fn unescaped(pattern: &[u8]) -> impl Iterator<Item = u8> {
    let mut escaped = false;
    pattern.iter().copied().filter(move |&byte| {
        let follows_backslash = escaped;
        escaped = !escaped && byte == b'\\';
        !follows_backslash && !escaped
    })
}

/// What a path must start with to match `pattern`.
fn required_prefix(pattern: &[u8]) -> &[u8] {
    let is_special = |byte: &u8| SPECIAL.contains(byte) || *byte == b'\\';
    let literal = &pattern[..pattern.iter().position(is_special).unwrap_or(pattern.len())];
    let last_is_optional = matches!(pattern.get(literal.len()), Some(b'?' | b'*' | b'{'));
    let certain = if may_have_outer_alternative(pattern) {
        0
    } else {
        literal.len().saturating_sub(last_is_optional.into())
    };
    // libselinux tries a pattern only on paths inside its top directory.
    let top = literal.iter().skip(1).position(|&byte| byte == b'/');
    &literal[..certain.max(top.map_or(0, |at| at + 2))]
}

fn may_have_outer_alternative(pattern: &[u8]) -> bool {
    let (mut depth, mut seen_class) = (0, false);
    unescaped(pattern).any(|byte| {
        match byte {
            // This one could be a mere member of a character class.
            b'(' if seen_class => {}
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'[' => seen_class = true,
            _ => {}
        }
        byte == b'|' && depth <= 0
    })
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
