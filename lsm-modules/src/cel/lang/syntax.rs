//! From text to the `cel` crate's tree, within limits that keep every later walk of it shallow.

use cel::common::ast::IdedExpr;
use cel::parser::pratt_parser::{Lexer, Token, TokenKind};
use cel::parser::{ParseError, ParseErrors, PrattParser};

use super::mistake::{Flaw, Mistake, excerpt};

const MOST_BYTES: usize = 1 << 20;
const MOST_BRACKETS: usize = 32;
/// Operators, calls and brackets on one path from the root. Terms of `&&` and `||` lie side by side.
const MOST_LEVELS: usize = 64;

/// What `has` is called in the tree. The parser's own macro takes only a field, and a parameter can
/// be an `Option` too. The name is as long as `has`, so that offsets hold.
pub(super) const HAS: &str = "_H_";

pub(super) struct Parsed {
    pub tree: IdedExpr,
    text: String,
}

pub(super) fn parse(text: &str) -> Result<Parsed, Mistake> {
    if text.len() > MOST_BYTES {
        let message = format!("a condition may have at most {MOST_BYTES} bytes");
        return Err(mistake(0, message, Some("split it into several rules")));
    }
    let text = screen(text)?;
    match run_parser(&text) {
        Ok(tree) => Ok(Parsed { tree, text }),
        Err(errors) => Err(syntax_error(&text, &errors)),
    }
}

/// As in Kubernetes, `__namespace__` stands for a parameter whose name CEL reserves.
pub(super) fn unescape(name: &str) -> &str {
    let word = (name.strip_prefix("__")).and_then(|rest| rest.strip_suffix("__"));
    word.filter(|word| is_reserved(word)).unwrap_or(name)
}

fn is_reserved(word: &str) -> bool {
    use TokenKind::*;
    let kind = Lexer::new(word).lex().kind;
    matches!(kind, TokReservedWord | TokIn | TokNull)
}

impl Parsed {
    pub fn locate(&self, flaw: Flaw) -> Mistake {
        // The parser tells where its nodes are only along with an error, so give it one.
        let errors = run_parser(&format!("{}\n)", self.text)).err();
        let places = (errors.as_ref().and_then(first)).and_then(|error| error.source_info.as_ref());
        let start = places.and_then(|places| places.offset_for(flaw.node));
        let start = start.map_or(0, |(start, _)| start as usize);
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(start));
        // It puts a field at its dot and a call at its bracket. People look for the name.
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let offset = match after.as_bytes() {
            [b'.', next, ..] if !next.is_ascii_digit() => before.len() + 1,
            [b'(', ..] => before.trim_end().trim_end_matches(in_name).len(),
            _ => before.len(),
        };
        Mistake {
            offset,
            message: flaw.message,
            suggestion: flaw.suggestion,
        }
    }
}

fn run_parser(text: &str) -> Result<IdedExpr, ParseErrors> {
    PrattParser::new()
        .enable_variadic_operator_asts(true)
        .enable_ident_escape_syntax(true)
        // After an error, the parser might not nest as `screen` reckoned.
        .error_recovery_limit(0)
        .parse(text)
}

/// The first error that has a place.
fn first(errors: &ParseErrors) -> Option<&ParseError> {
    errors.errors.iter().find(|error| error.pos.0 > 0)
}

fn syntax_error(text: &str, errors: &ParseErrors) -> Mistake {
    let Some(error) = first(errors) else {
        return mistake(0, "this is not CEL", None);
    };
    let [line, column] = [error.pos.0, error.pos.1].map(|n| n.unsigned_abs().saturating_sub(1));
    let line_start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let offset = text.floor_char_boundary(line_start + column);
    let rest = &text[offset..];
    let message = error.msg.trim_start_matches("Syntax error: ");
    if let Some(word) = message.strip_prefix("reserved identifier: ") {
        let advice = format!("write `__{word}__` for a parameter of that name");
        return mistake(offset, format!("CEL reserves `{word}`"), Some(&advice));
    }
    let (kind, found) = first_token(rest);
    if kind == TokenKind::TokEnd {
        return match first_token(text).0 {
            TokenKind::TokEnd => mistake(
                offset,
                "the condition is empty",
                Some("write `true` for every call"),
            ),
            _ => mistake(
                offset,
                "the condition ends too soon",
                Some("finish the last operator, or close a bracket"),
            ),
        };
    }
    let suggestion = match rest.split(|c: char| !c.is_ascii_alphabetic()).next() {
        Some("and" | "AND") => Some("write `&&`"),
        Some("or" | "OR") => Some("write `||`"),
        Some("not") => Some("write `!(a in b)`"),
        _ if text[..offset].split_whitespace().next_back() == Some("not") => Some("write `!`"),
        _ if rest.starts_with(['“', '”', '‘', '’']) => Some("use straight quotes"),
        _ if rest.starts_with('#') => Some("a comment in a condition begins with `//`"),
        _ if rest.starts_with('=') => Some("compare with `==`"),
        _ if rest.starts_with('&') => Some("write `&&`"),
        _ if rest.starts_with('|') => Some("write `||`"),
        _ if rest.starts_with(['"', '\'']) && rest.contains('\\') => {
            Some("a raw string keeps its backslashes, as in `r\"\\d+\"`")
        }
        _ => None,
    };
    let message = match message.starts_with("mismatched input") || message == "unexpected token" {
        true => format!("unexpected '{}'", excerpt(found)),
        false => excerpt(message),
    };
    mistake(offset, message, suggestion)
}

/// The next token that is not a blank or a comment.
fn next_token(lexer: &mut Lexer<'_>) -> Token {
    loop {
        let token = lexer.lex();
        if !matches!(token.kind, TokenKind::TokWhitespace | TokenKind::TokComment) {
            return token;
        }
    }
}

fn first_token(text: &str) -> (TokenKind, &str) {
    let token = next_token(&mut Lexer::new(text));
    (
        token.kind,
        &text[token.start..text.ceil_char_boundary(token.end)],
    )
}

fn mistake(offset: usize, message: impl Into<String>, suggestion: Option<&str>) -> Mistake {
    Mistake {
        offset,
        message: message.into(),
        suggestion: suggestion.map(Into::into),
    }
}

/// A bound on the height of what is inside one pair of brackets, so far.
#[derive(Default)]
struct Height {
    /// Each `?` of an element puts the rest of that element one level down.
    choices: usize,
    /// The operators of the present term, and the tallest brackets in it.
    operators: usize,
    inner: usize,
    /// Of the element's earlier terms, and of the earlier elements.
    terms: usize,
    elements: usize,
}

impl Height {
    fn of_terms(&self) -> usize {
        self.terms.max(self.operators + self.inner)
    }

    fn total(&self) -> usize {
        self.elements.max(self.choices + self.of_terms())
    }
}

/// Refuses text whose tree would be too tall to build or drop, and renames `has`.
fn screen(text: &str) -> Result<String, Mistake> {
    use TokenKind::*;

    let mut renamed = text.to_owned();
    let mut lexer = Lexer::new(text);
    let (mut height, mut outer) = (Height::default(), Vec::new());
    let mut previous = [Token::default(); 2];
    loop {
        let token = next_token(&mut lexer);
        match token.kind {
            TokEnd | TokError => return Ok(renamed),
            TokLeftParen | TokLeftBracket | TokLeftBrace => {
                height.operators += 1;
                outer.push(std::mem::take(&mut height));
            }
            TokRightParen | TokRightBracket | TokRightBrace => {
                let inner = height.total();
                height = outer.pop().unwrap_or(height);
                height.inner = height.inner.max(inner);
            }
            TokComma => {
                height = Height {
                    elements: height.total(),
                    ..Height::default()
                };
            }
            TokLogicalAnd | TokLogicalOr | TokQuestion | TokColon => {
                height.choices += usize::from(token.kind == TokQuestion);
                (height.terms, height.operators, height.inner) = (height.of_terms(), 0, 0);
            }
            TokNull | TokFalse | TokTrue | TokInt | TokUint | TokFloat | TokString | TokBytes
            | TokIdent | TokReservedWord => {}
            _ => height.operators += 1,
        }
        let above: usize = outer.iter().map(|h| h.choices + h.operators).sum();
        if outer.len() > MOST_BRACKETS || above + height.total() > MOST_LEVELS {
            let message = format!(
                "a condition may nest {MOST_BRACKETS} brackets and {MOST_LEVELS} operators deep"
            );
            return Err(mistake(token.start, message, Some("split it up")));
        }

        let [dot, name] = previous;
        if token.kind == TokLeftParen && dot.kind == TokDot {
            screen_method(text, name, token.end)?;
        } else if token.kind == TokLeftParen {
            match &text[name.start..name.end] {
                "has" => renamed.replace_range(name.start..name.end, HAS),
                HAS => return Err(mistake(name.start, "there is no such function", None)),
                _ => {}
            }
        }
        previous = [name, token];
    }
}

/// Refuses what the parser's macros would. It goes on after their errors, and reads the text from
/// its start to place each. The arguments begin at `inside`.
fn screen_method(text: &str, name: Token, inside: usize) -> Result<(), Mistake> {
    match &text[name.start..name.end] {
        word @ ("exists" | "all") => {
            let mut lexer = Lexer::new(&text[inside..]);
            let kinds = [(); 2].map(|()| next_token(&mut lexer).kind);
            if kinds == [TokenKind::TokIdent, TokenKind::TokComma] {
                return Ok(());
            }
            let message = format!("`{word}` first takes a name for each element");
            let advice = format!("write `list.{word}(x, condition)`");
            Err(mistake(name.start, message, Some(&advice)))
        }
        word @ ("exists_one" | "existsOne" | "filter" | "map") => {
            let message = format!("`{word}` is not supported");
            Err(mistake(name.start, message, Some("use `exists` or `all`")))
        }
        _ => Ok(()),
    }
}
