//! PCRE2's syntax, as libselinux uses it: on bytes, with `.` matching a newline.
//!
//! Rust's engines give other meanings to `\<`, `[a&&b]`, `\h`, `$` and more. So they never see a
//! user's pattern, only a translation made of numbered bytes, groups and repeats. Whatever is not
//! known here is an error.

mod bytes;

use bytes::{Bytes, named_class};
use regex_syntax::hir::ClassBytes;
use std::fmt::Write;

/// The engines compile by recursion, on the stack of whichever thread looks a path up.
const MAX_DEPTH: usize = 32;
const MAX_COUNT: usize = 65_535;

/// PCRE's `$`, which also holds before a final newline.
const END: &str = r"(?=\n?\z)";

type Result<T> = std::result::Result<T, String>;

/// A pattern in the syntax that `regex-automata` and `fancy-regex` share.
#[derive(Default)]
pub(super) struct Translation {
    pub regex: String,
    /// Whether it has anything that an automaton cannot match.
    pub backtracks: bool,
    /// About how many states it compiles to, with its counted repeats written out.
    pub size: usize,
    /// What every match starts with.
    pub prefix: Vec<u8>,
    /// The longest other text that every match contains.
    pub needle: Vec<u8>,
}

/// Translates `^pattern$`. As in libselinux, no group is put round the pattern.
pub(super) fn translate(pattern: &str) -> Result<Translation> {
    let mut parser = Parser {
        rest: pattern.as_bytes(),
        ..Parser::default()
    };
    parser.out.regex.push_str(r"\A");
    parser.out.size = parser.alternatives()?;
    if !parser.rest.is_empty() {
        return Err("unopened group".into());
    }
    if parser.quoting {
        return Err(r"\Q has no \E".into());
    }
    parser.out.regex.push_str(match parser.flags.multiline {
        true => r"(?:\n|\z)",
        false => r"\n?\z",
    });
    Ok(parser.out)
}

#[derive(Clone, Copy, Default)]
struct Flags {
    caseless: bool,
    multiline: bool,
    dot_stops_at_newline: bool,
    extended: bool,
    lazy: bool,
    no_capture: bool,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a [u8],
    flags: Flags,
    /// Between `\Q` and `\E`.
    quoting: bool,
    depth: usize,
    /// How many look-arounds, atomic groups and possessive repeats there were so far.
    atomics: usize,
    /// How many of those were repeated.
    repeated_atomics: usize,
    groups: Vec<Group<'a>>,
    out: Translation,
}

struct Group<'a> {
    name: &'a [u8],
    is_closed: bool,
}

/// What was last written to the translation.
#[derive(Clone, Copy)]
enum Item {
    Byte(u8),
    /// Something else that may be repeated, and its size.
    Repeatable(usize),
    Unrepeatable(usize),
}

impl Item {
    fn size(self) -> usize {
        match self {
            Self::Byte(_) => 1,
            Self::Repeatable(size) | Self::Unrepeatable(size) => size,
        }
    }
}

fn unsupported<T>(what: &str) -> Result<T> {
    Err(format!("{what} is not supported"))
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text.as_bytes());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes what comes before `end`, and drops that too.
    fn until(&mut self, end: u8) -> Result<&'a [u8]> {
        let len = self.rest.iter().position(|&byte| byte == end);
        let len = len.ok_or_else(|| format!("a {} is missing", char::from(end)))?;
        let text = &self.rest[..len];
        self.rest = &self.rest[len + 1..];
        Ok(text)
    }

    /// Takes up to `most` digits.
    fn number(&mut self, radix: u32, most: usize) -> Option<usize> {
        let mut value = None;
        let digit = |byte: &u8| char::from(*byte).to_digit(radix);
        for digit in self.rest.iter().take(most).map_while(digit) {
            let higher = value.unwrap_or(0usize).saturating_mul(radix as usize);
            value = Some(higher.saturating_add(digit as usize));
            self.next();
        }
        value
    }

    fn write(&mut self, text: &str) {
        self.out.regex.push_str(text);
    }

    /// Passes comments and quotation marks, which may stand even before a repeat.
    fn skip_ignored(&mut self) -> Result<()> {
        loop {
            if self.eat(r"\E") {
                self.quoting = false;
            } else if self.quoting {
                return Ok(());
            } else if self.eat(r"\Q") {
                self.quoting = true;
            } else if self.eat("(?#") {
                self.until(b')')?;
            } else {
                return Ok(());
            }
        }
    }

    /// Translates up to a `)` or the end, and returns the size.
    fn alternatives(&mut self) -> Result<usize> {
        let (mut size, mut has_choice) = (0usize, false);
        // The runs of certain bytes. Only those outside all groups are kept.
        let (mut text, mut ends) = (Vec::new(), Vec::new());
        self.skip_ignored()?;
        while self
            .rest
            .first()
            .is_some_and(|&b| b != b')' || self.quoting)
        {
            let item = if !self.quoting && self.eat("|") {
                has_choice = true;
                self.write("|");
                Item::Unrepeatable(1)
            } else {
                self.repeated_item()?
            };
            size = size.saturating_add(item.size());
            match item {
                _ if self.depth > 0 => {}
                Item::Byte(byte) => text.push(byte),
                _ => ends.push(text.len()),
            }
            self.skip_ignored()?;
        }
        if self.depth == 0 && !has_choice {
            ends.push(text.len());
            let runs = ends.windows(2).map(|ends| &text[ends[0]..ends[1]]);
            self.out.needle = runs.max_by_key(|run| run.len()).unwrap_or_default().into();
            self.out.prefix = text[..ends[0]].into();
        }
        Ok(size)
    }

    fn repeated_item(&mut self) -> Result<Item> {
        let start = self.out.regex.len();
        let (atomics, repeated_atomics) = (self.atomics, self.repeated_atomics);
        let item = self.item()?;
        self.skip_ignored()?;
        let Some((min, max)) = self.repeat()? else {
            return Ok(item);
        };
        if matches!(item, Item::Unrepeatable(_)) {
            return unsupported("repeating an assertion or a flag");
        }
        if self.atomics > atomics && max != Some(1) {
            self.repeated_atomics += 1;
        }
        let upper = max.map(|max| max.to_string()).unwrap_or_default();
        let _ = write!(self.out.regex, "{{{min},{upper}}}");
        if self.eat("+") {
            self.out.regex.insert_str(start, "(?>");
            self.write(")");
            self.count_atomic(repeated_atomics)?;
        } else if self.eat("?") != self.flags.lazy {
            self.write("?");
        }
        let copies = max.unwrap_or(min).max(1);
        let size = item.size().saturating_mul(copies);
        Ok(Item::Unrepeatable(size.saturating_add(1)))
    }

    /// The engine's limit does not count the steps inside an atomic part that matches, so each
    /// level of such nesting would multiply the time by the length of the path.
    fn count_atomic(&mut self, repeated_before: usize) -> Result<()> {
        self.out.backtracks = true;
        self.atomics += 1;
        if self.repeated_atomics > repeated_before {
            return unsupported("a look-around or atomic group that is repeated inside another");
        }
        Ok(())
    }

    /// Takes a repeat's least and greatest count, if one is next.
    fn repeat(&mut self) -> Result<Option<(usize, Option<usize>)>> {
        if self.quoting {
            return Ok(None);
        }
        let before = self.rest;
        let counts = match self.next() {
            Some(b'*') => Some((0, None)),
            Some(b'+') => Some((1, None)),
            Some(b'?') => Some((0, Some(1))),
            Some(b'{') => self.counts()?,
            _ => None,
        };
        if counts.is_none() {
            self.rest = before;
        }
        Ok(counts)
    }

    /// After a `{`, which stands for itself unless counts follow.
    fn counts(&mut self) -> Result<Option<(usize, Option<usize>)>> {
        let min = self.number(10, usize::MAX);
        let max = match self.eat(",") {
            true => self.number(10, usize::MAX),
            false => min,
        };
        match (min, max) {
            _ if !self.eat("}") => Ok(None),
            (None, None) => Ok(None),
            (None, Some(max)) => Err(format!(
                "{{,{max}}} is text before PCRE2 10.43 and a repeat since: write \\{{ or {{0,{max}}}"
            )),
            _ if min.max(max) > Some(MAX_COUNT) => Err("it repeats too much".into()),
            (Some(min), Some(max)) if min > max => Err("a repeat's counts descend".into()),
            (Some(min), max) => Ok(Some((min, max))),
        }
    }

    fn item(&mut self) -> Result<Item> {
        if self.repeat()?.is_some() {
            return Err("a repeat follows nothing that can be repeated".into());
        }
        let multiline = self.flags.multiline;
        Ok(match self.next().ok_or("it ends too soon")? {
            byte @ 0x80.. => self.character(byte),
            byte if self.quoting => self.byte(byte),
            b'(' => self.group()?,
            b'[' => {
                let class = self.class()?;
                self.any_of(&class)
            }
            b'\\' => self.escape()?,
            b'.' if self.flags.dot_stops_at_newline => self.any_of(&named_class(b'N')),
            b'.' => self.any_of(&named_class(b'C')),
            b'^' if multiline => self.look_around(r"(?:\A|(?<=\n)(?!\z))"),
            b'^' => self.assertion(r"\A"),
            b'$' if multiline => self.look_around(r"(?=\n|\z)"),
            // libselinux adds another.
            b'$' if self.rest.is_empty() => self.assertion(""),
            b'$' => self.look_around(END),
            b'#' if self.flags.extended => return unsupported("a # comment"),
            byte => self.byte(byte),
        })
    }

    /// libselinux takes only ASCII. Another character stands for its UTF-8, and repeats whole.
    fn character(&mut self, first: u8) -> Item {
        self.write("(?:");
        self.byte(first);
        while let Some(&byte @ 0x80..0xc0) = self.rest.first() {
            self.next();
            self.byte(byte);
        }
        self.write(")");
        Item::Repeatable(first.leading_ones() as usize)
    }

    fn byte(&mut self, byte: u8) -> Item {
        if self.flags.caseless && byte.is_ascii_alphabetic() {
            return self.any_of(&self.folded(bytes::range(byte, byte)));
        }
        if byte.is_ascii_alphanumeric() || byte == b'/' {
            self.out.regex.push(byte.into());
        } else {
            let _ = write!(self.out.regex, r"\x{byte:02x}");
        }
        Item::Byte(byte)
    }

    fn any_of(&mut self, class: &ClassBytes) -> Item {
        self.write(match class.ranges() {
            [] => r"[^\x00-\xff",
            _ => "[",
        });
        for range in class.iter() {
            let (first, last) = (range.start(), range.end());
            let _ = write!(self.out.regex, r"\x{first:02x}-\x{last:02x}");
        }
        self.write("]");
        Item::Repeatable(class.ranges().len().div_ceil(4).max(1))
    }

    fn assertion(&mut self, regex: &str) -> Item {
        self.write(regex);
        Item::Unrepeatable(1)
    }

    fn look_around(&mut self, regex: &str) -> Item {
        self.out.backtracks = true;
        self.assertion(regex)
    }

    /// After a backslash, outside a class.
    fn escape(&mut self) -> Result<Item> {
        let before = self.rest;
        Ok(match self.next() {
            Some(b'A' | b'G') => self.assertion(r"\A"),
            Some(b'z') => self.assertion(r"\z"),
            Some(b'Z') => self.look_around(END),
            Some(b'b') => self.assertion(r"\b"),
            Some(b'B') => self.assertion(r"\B"),
            Some(b'N') if self.rest.starts_with(b"{") => return unsupported(r"\N{"),
            Some(letter @ (b'C' | b'N')) => self.any_of(&named_class(letter)),
            Some(b'R') => {
                self.look_around(r"(?>\r\n|[\x0a-\x0d\x85])");
                Item::Repeatable(4)
            }
            Some(b'g') if self.eat("{") => {
                let group = self.until(b'}')?;
                self.reference_to(group)?
            }
            Some(b'k') if self.eat("<") => {
                let group = self.until(b'>')?;
                self.reference_to(group)?
            }
            _ => {
                self.rest = before;
                // Any other number is octal.
                if let Some(first @ b'1'..=b'9') = before.first()
                    && let Some(number) = self.number(10, usize::MAX)
                    && (number < 10 || *first >= b'8' || number <= self.groups.len())
                {
                    return self.reference(number);
                }
                self.rest = before;
                match self.escaped_bytes()? {
                    Bytes::One(byte) => self.byte(byte),
                    Bytes::Class(class) => self.any_of(&class),
                }
            }
        })
    }

    /// A back-reference by a group's name or number.
    fn reference_to(&mut self, group: &[u8]) -> Result<Item> {
        let named = |known: &Group| !group.is_empty() && known.name == group;
        let by_name = self.groups.iter().position(named).map(|index| index + 1);
        let digits = Some(group).filter(|text| text.iter().all(u8::is_ascii_digit));
        let by_number = || str::from_utf8(digits?).ok()?.parse().ok();
        self.reference(by_name.or_else(by_number).unwrap_or(0))
    }

    fn reference(&mut self, number: usize) -> Result<Item> {
        let group = self.groups.get(number.wrapping_sub(1));
        if !group.is_some_and(|group| group.is_closed) {
            return unsupported("a back-reference to anything but an earlier group");
        }
        if self.flags.caseless {
            return unsupported("a back-reference under (?i)");
        }
        self.look_around(&format!(r"\k<{number}>"));
        Ok(Item::Repeatable(1))
    }

    /// After a `(`.
    fn group(&mut self) -> Result<Item> {
        let outer = self.flags;
        let kinds = ["?=", "?!", "?<=", "?<!", "?>"];
        let atomic = kinds.into_iter().find(|kind| self.eat(kind));
        let mut capture = None;
        if atomic.is_some() {
        } else if self.eat("?<") || self.eat("?P<") {
            capture = Some(self.group_name()?);
        } else if self.eat("?") {
            if !self.set_flags()? {
                return Ok(Item::Unrepeatable(0));
            }
        } else if self.eat("*") {
            return unsupported("(*");
        } else if !self.flags.no_capture {
            capture = Some(b"");
        }

        let (index, repeated_atomics) = (self.groups.len(), self.repeated_atomics);
        self.write("(");
        match capture {
            Some(name) => self.groups.push(Group {
                name,
                is_closed: false,
            }),
            None => self.write(atomic.unwrap_or("?:")),
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("groups are nested more than {MAX_DEPTH} deep"));
        }
        let size = self.alternatives()?.saturating_add(1);
        if !self.eat(")") {
            return Err("unclosed group".into());
        }
        self.write(")");
        self.depth -= 1;
        self.flags = outer;
        if capture.is_some() {
            self.groups[index].is_closed = true;
        }
        if atomic.is_some() {
            self.count_atomic(repeated_atomics)?;
        }
        Ok(match atomic {
            None | Some("?>") => Item::Repeatable(size),
            Some(_) => Item::Unrepeatable(size),
        })
    }

    fn group_name(&mut self) -> Result<&'a [u8]> {
        let name = self.until(b'>')?;
        let is_word = name.iter().all(|&b| b.is_ascii_alphanumeric() || b == b'_');
        let is_taken = self.groups.iter().any(|group| group.name == name);
        if !is_word || is_taken || name.first().is_none_or(u8::is_ascii_digit) {
            return Err("a group's name is invalid or taken".into());
        }
        Ok(name)
    }

    /// After a `(?`. Returns whether a group follows, as in `(?i:`.
    fn set_flags(&mut self) -> Result<bool> {
        let mut on = true;
        loop {
            match self.next().ok_or("unclosed group")? {
                b':' => return Ok(true),
                b')' => return Ok(false),
                b'-' if on => on = false,
                b'i' => self.flags.caseless = on,
                b'm' => self.flags.multiline = on,
                b'n' => self.flags.no_capture = on,
                b's' => self.flags.dot_stops_at_newline = !on,
                b'x' => self.flags.extended = on,
                b'U' => self.flags.lazy = on,
                other => return unsupported(&format!("(?{}", other.escape_ascii())),
            }
        }
    }
}
