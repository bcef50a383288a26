//! What stands for one byte: escapes, and classes in brackets.

use super::{Parser, Result, unsupported};
use regex_syntax::hir::{ClassBytes, ClassBytesRange};

pub(super) enum Bytes {
    One(u8),
    Class(ClassBytes),
}

pub(super) fn range(first: u8, last: u8) -> ClassBytes {
    ClassBytes::new([ClassBytesRange::new(first, last)])
}

/// The class whose ranges `ends` lists, each by its first and last byte.
fn ranges(ends: &[u8]) -> ClassBytes {
    let (pairs, _) = ends.as_chunks();
    ClassBytes::new(pairs.iter().map(|&[a, b]| ClassBytesRange::new(a, b)))
}

const DIGIT: &[u8] = b"09";
const SPACE: &[u8] = b"\t\r  ";
const WORD: &[u8] = b"09AZ__az";

/// The class of `\d` and its like. A capital stands for all other bytes, so `\C` is any byte.
pub(super) fn named_class(letter: u8) -> ClassBytes {
    let mut class = ranges(match letter.to_ascii_lowercase() {
        b'd' => DIGIT,
        b'h' => b"\t\t  \xa0\xa0",
        b'n' => b"\n\n",
        b's' => SPACE,
        b'v' => b"\n\r\x85\x85",
        b'w' => WORD,
        _ => b"",
    });
    if letter.is_ascii_uppercase() {
        class.negate();
    }
    class
}

fn posix_class(name: &[u8]) -> Result<ClassBytes> {
    Ok(ranges(match name {
        b"alnum" => b"09AZaz",
        b"alpha" => b"AZaz",
        b"ascii" => b"\0\x7f",
        b"blank" => b"\t\t  ",
        b"cntrl" => b"\0\x1f\x7f\x7f",
        b"digit" => DIGIT,
        b"graph" => b"!~",
        b"lower" => b"az",
        b"print" => b" ~",
        b"punct" => b"!/:@[`{~",
        b"space" => SPACE,
        b"upper" => b"AZ",
        b"word" => WORD,
        b"xdigit" => b"09AFaf",
        _ => return unsupported(&format!("[:{}:]", name.escape_ascii())),
    }))
}

/// Whether what follows a `[` has the form of `[:alpha:]`, `[.a.]` or `[=a=]`.
fn is_posix(text: &[u8]) -> bool {
    let Some((&mark @ (b':' | b'.' | b'='), mut rest)) = text.split_first() else {
        return false;
    };
    loop {
        rest = match rest {
            [b'\\', b']' | b'\\', rest @ ..] => rest,
            [b'[', next, ..] if *next == mark => return false,
            [end, b']', ..] if *end == mark => return true,
            [] | [b']', ..] => return false,
            [_, rest @ ..] => rest,
        };
    }
}

impl Parser<'_> {
    pub(super) fn folded(&self, mut class: ClassBytes) -> ClassBytes {
        if self.flags.caseless {
            class.case_fold_simple();
        }
        class
    }

    /// After a backslash: the escapes that mean the same inside a class and outside.
    pub(super) fn escaped_bytes(&mut self) -> Result<Bytes> {
        let value = match self.number(8, 3) {
            Some(octal) => Some(octal),
            None => match self.next().ok_or("incomplete escape")? {
                letter if b"dDhHsSvVwW".contains(&letter) => {
                    return Ok(Bytes::Class(named_class(letter)));
                }
                b'a' => Some(0x07),
                b'e' => Some(0x1b),
                b'f' => Some(0x0c),
                b'n' => Some(0x0a),
                b'r' => Some(0x0d),
                b't' => Some(0x09),
                b'c' => (self.next().filter(u8::is_ascii_graphic))
                    .map(|byte| usize::from(byte.to_ascii_uppercase() ^ 0x40)),
                b'o' if self.eat("{") => self.number(8, usize::MAX).filter(|_| self.eat("}")),
                b'x' if self.eat("{") => self.number(16, usize::MAX).filter(|_| self.eat("}")),
                b'x' => self.number(16, 2),
                mark if mark.is_ascii_punctuation() => Some(mark.into()),
                other => return unsupported(&format!(r"\{}", other.escape_ascii())),
            },
        };
        let byte = value.and_then(|value| u8::try_from(value).ok());
        Ok(Bytes::One(byte.ok_or("an escape stands for no byte")?))
    }

    /// After a `[`.
    pub(super) fn class(&mut self) -> Result<ClassBytes> {
        if is_posix(self.rest) {
            return Err("a class such as [:digit:] goes inside brackets of its own".into());
        }
        let negated = self.eat("^");
        let mut class = ClassBytes::empty();
        // The first member may be a `]`.
        loop {
            let first = self.member()?;
            let is_range = !self.rest.starts_with(b"-]") && self.eat("-");
            let last = is_range.then(|| self.member()).transpose()?;
            class.union(&match (first, last) {
                (Bytes::Class(class), None) => class,
                (Bytes::One(byte), None) => range(byte, byte),
                (Bytes::One(first), Some(Bytes::One(last))) if first <= last => range(first, last),
                _ => return Err("invalid range in a class".into()),
            });
            if self.eat("]") {
                return Ok(self.finished(class, negated));
            }
        }
    }

    fn member(&mut self) -> Result<Bytes> {
        Ok(match self.next().ok_or("unclosed class")? {
            b'[' if is_posix(self.rest) => {
                if !self.eat(":") {
                    return unsupported("a collating element");
                }
                let negated = self.eat("^");
                let name = self.until(b']')?;
                let class = posix_class(name.strip_suffix(b":").unwrap_or_default())?;
                Bytes::Class(self.finished(class, negated))
            }
            b'\\' if self.eat("b") => Bytes::One(0x08),
            b'\\' => self.escaped_bytes()?,
            0x80.. => return Err("a class holds bytes, so it takes only ASCII".into()),
            byte => Bytes::One(byte),
        })
    }

    fn finished(&self, class: ClassBytes, negated: bool) -> ClassBytes {
        let mut class = self.folded(class);
        if negated {
            class.negate();
        }
        class
    }
}
