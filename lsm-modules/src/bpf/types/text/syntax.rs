//! The syntax of `NAME[KEY]=VALUE`, before any type is known.

/// Braces within braces.
const MOST_DEPTH: usize = 16;

pub struct Assignment<'a> {
    pub name: &'a str,
    pub keys: Vec<Literal<'a>>,
    pub value: Literal<'a>,
}

pub enum Literal<'a> {
    /// Its type says what it means.
    Bare(&'a str),
    Quoted(Vec<u8>),
    /// Each item may name its member.
    List(Vec<(Option<&'a str>, Self)>),
}

impl<'a> Assignment<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut rest = Rest(text.trim_start_matches('\u{feff}'));
        let (name, mut keys) = (rest.until(&['[', '=']), Vec::new());
        while rest.skip('[') {
            keys.push(rest.literal(&[']'], 0)?);
            rest.expect(']')?;
        }
        if name.is_empty() || !rest.skip('=') {
            return Err("write MAP[KEY]=VALUE or GLOBAL=VALUE".into());
        }
        let value = rest.literal(&[], 0)?;
        match rest.0.trim() {
            "" => Ok(Self { name, keys, value }),
            extra => Err(format!("`{extra}` follows the value")),
        }
    }
}

struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn until(&mut self, ends: &[char]) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
        taken.trim()
    }

    fn skip(&mut self, mark: char) -> bool {
        let after = self.0.trim_start().strip_prefix(mark);
        after.inspect(|after| self.0 = after).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), String> {
        let found = self.skip(mark).then_some(());
        found.ok_or_else(|| format!("a `{mark}` is missing"))
    }

    fn literal(&mut self, ends: &[char], depth: usize) -> Result<Literal<'a>, String> {
        if self.skip('"') {
            return self.quoted().map(Literal::Quoted);
        }
        if self.skip('{') {
            return self.list(depth + 1).map(Literal::List);
        }
        match self.until(ends) {
            "" => Err("a key or value is missing".into()),
            // It would be stored with its quotes, and never match.
            text if text.starts_with(['\'', '‘', '“']) => Err("quote text with `\"`".into()),
            text => Ok(Literal::Bare(text)),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<(Option<&'a str>, Literal<'a>)>, String> {
        if depth > MOST_DEPTH {
            return Err(format!("braces nest more than {MOST_DEPTH} deep"));
        }
        let mut items = Vec::new();
        while !self.skip('}') {
            items.push((self.member(), self.literal(&[',', '}'], depth)?));
            if !self.skip(',') {
                self.expect('}')?;
                break;
            }
        }
        Ok(items)
    }

    /// Takes `.name =`, if that comes next.
    fn member(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start().strip_prefix('.')?;
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_')?);
        self.0 = rest.trim_start().strip_prefix('=')?;
        Some(name)
    }

    fn quoted(&mut self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        loop {
            let (plain, rest) =
                (self.0).split_at(self.0.find(['"', '\\']).ok_or("a `\"` is missing")?);
            bytes.extend(plain.bytes());
            let mut byte = [0];
            let len = match *rest.as_bytes() {
                [b'"', ..] => {
                    self.0 = &rest[1..];
                    return Ok(bytes);
                }
                [_, b'x', a, b, ..] if hex::decode_to_slice([a, b], &mut byte).is_ok() => 4,
                [_, escaped @ (b'"' | b'\\' | b'n' | b't'), ..] => {
                    byte[0] = match escaped {
                        b'n' => b'\n',
                        b't' => b'\t',
                        _ => escaped,
                    };
                    2
                }
                _ => {
                    return Err("a backslash must come before a quote, another, n, t or xHH".into());
                }
            };
            bytes.extend(byte);
            self.0 = &rest[len..];
        }
    }
}
