//! Patterns, with the meaning that RE2 gives them.
//!
//! Rust's syntax is close to RE2's. Where RE2 means ASCII the pattern is rewritten to say so, and
//! what the two read differently is refused.

use std::ops::Range;

use regex_automata::meta::Regex;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassSetItem, Span};
use regex_syntax::hir::{Hir, HirKind};

use super::fault::{Fault, Work};

const MOST_BYTES: usize = 8 << 10;
const MOST_NESTING: u32 = 32;
const MOST_COMPILED_BYTES: usize = 1 << 20;
/// RE2's own limit.
const MOST_REPEATS: u32 = 1000;
/// At worst, each byte is tried at every position of the pattern. So many tries are a step.
const TRIES_IN_A_STEP: usize = 16;
/// To ignore case, a class is walked a character at a time, and a wide one takes milliseconds. Each
/// counts as this much memory, so that the limits on memory bound the time of a load too.
const BYTES_FOR_A_FOLD: usize = 16 << 10;
/// The characters in a range that is wide.
const WIDE: u32 = 1 << 12;

pub(super) struct Pattern {
    regex: Regex,
    positions: usize,
    folds: usize,
}

impl Pattern {
    /// The error says what is wrong.
    pub fn new(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("it is longer than {MOST_BYTES} bytes"));
        }
        let mut parser = ast::parse::ParserBuilder::new();
        let tree = parser.nest_limit(MOST_NESTING).build().parse(text);
        let tree = tree.map_err(|error| error.kind().to_string())?;
        let rewriter = Rewriter {
            text,
            ..Rewriter::default()
        };
        let (rewritten, folds) = ast::visit(&tree, rewriter)?;
        if folds * BYTES_FOR_A_FOLD > MOST_COMPILED_BYTES {
            return Err("it ignores case in too many wide classes".into());
        }
        let meaning = regex_syntax::parse(&rewritten).map_err(|error| match error {
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            _ => "it is not supported".into(),
        })?;
        let limits = Regex::config()
            .which_captures(regex_automata::nfa::thompson::WhichCaptures::Implicit)
            .nfa_size_limit(Some(MOST_COMPILED_BYTES))
            .hybrid_cache_capacity(MOST_COMPILED_BYTES);
        let regex = Regex::builder().configure(limits).build_from_hir(&meaning);
        Ok(Self {
            regex: regex.or(Err("it is too large once compiled"))?,
            positions: positions(&meaning).max(1),
            folds,
        })
    }

    pub fn bytes(&self) -> usize {
        self.regex.memory_usage() + self.folds * BYTES_FOR_A_FOLD
    }

    pub fn is_found_in(&self, text: &str, work: &mut Work) -> Result<bool, Fault> {
        work.spend((text.len() + 1).saturating_mul(self.positions) / TRIES_IN_A_STEP)?;
        Ok(self.regex.is_match(text))
    }
}

/// How many characters and assertions the pattern has, with counted repeats written out.
fn positions(pattern: &Hir) -> usize {
    let inner = pattern.kind().subs().iter().map(positions);
    let inner = inner.fold(0, usize::saturating_add);
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeat) => {
            inner.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        _ => inner.max(1),
    }
}

#[derive(Default)]
struct Rewriter<'t> {
    text: &'t str,
    /// In the order of the text.
    edits: Vec<(Range<usize>, String)>,
    /// Whether any flag so far was `i`, and the wide classes since.
    ignores_case: bool,
    folds: usize,
}

impl Rewriter<'_> {
    fn source(&self, span: &Span) -> &str {
        &self.text[span.start.offset..span.end.offset]
    }

    fn replace(&mut self, span: &Span, with: String) -> Result<(), String> {
        self.edits.push((span.start.offset..span.end.offset, with));
        Ok(())
    }

    fn refuse_if(&self, differs: bool, span: &Span) -> Result<(), String> {
        match differs {
            true => Err(format!("`{}` is not supported", self.source(span))),
            false => Ok(()),
        }
    }

    fn count_class(&mut self, is_wide: bool) {
        self.folds += usize::from(is_wide && self.ignores_case);
    }

    fn perl_class(&mut self, class: &ast::ClassPerl) -> Result<(), String> {
        let members = match class.kind {
            ast::ClassPerlKind::Digit => "0-9",
            ast::ClassPerlKind::Space => r"\t\n\f\r ",
            ast::ClassPerlKind::Word => "0-9A-Za-z_",
        };
        let not = if class.negated { "^" } else { "" };
        self.replace(&class.span, format!("[{not}{members}]"))
    }

    /// RE2 has general categories and scripts. Its `C` leaves out what is unassigned.
    fn unicode_class(&mut self, class: &ast::ClassUnicode) -> Result<(), String> {
        self.count_class(true);
        let name = match &class.kind {
            ast::ClassUnicodeKind::OneLetter(letter) => letter.to_string(),
            ast::ClassUnicodeKind::Named(name) => name.clone(),
            ast::ClassUnicodeKind::NamedValue { .. } => return self.refuse_if(true, &class.span),
        };
        let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        self.refuse_if(!is_name || name == "C", &class.span)?;
        let is_category = name.len() <= 2 && name != "Yi" || name == "Any";
        let property = if is_category { "gc" } else { "sc" };
        let letter = if class.negated { 'P' } else { 'p' };
        self.replace(&class.span, format!("\\{letter}{{{property}={name}}}"))
    }

    fn literal(&self, literal: &ast::Literal) -> Result<(), String> {
        let source = self.source(&literal.span);
        let differs = source.starts_with("\\u") || source.starts_with("\\U");
        self.refuse_if(differs, &literal.span)
    }

    fn flags(&mut self, flags: &ast::Flags) -> Result<(), String> {
        self.ignores_case |= self.source(&flags.span).contains('i');
        self.refuse_if(
            self.source(&flags.span).contains(['u', 'x', 'R']),
            &flags.span,
        )
    }

    /// To RE2, `{1, 2}` and `{01}` are plain text, and `a++` is an error.
    fn repetition(&self, repetition: &ast::Repetition) -> Result<(), String> {
        let operator = self.source(&repetition.op.span);
        let is_count = |count: &str| {
            (count.parse::<u32>()).is_ok_and(|n| n <= MOST_REPEATS && n.to_string() == count)
        };
        let mut counts = operator.split(['{', ',', '}', '?', '*', '+']);
        let differs = !counts.all(|count| count.is_empty() || is_count(count))
            || matches!(*repetition.ast, Ast::Repetition(_));
        self.refuse_if(differs, &repetition.span)
    }
}

impl ast::Visitor for Rewriter<'_> {
    /// The new text, and its `folds`.
    type Output = (String, usize);
    type Err = String;

    fn finish(self) -> Result<Self::Output, String> {
        let mut text = self.text.to_owned();
        for (range, with) in self.edits.into_iter().rev() {
            text.replace_range(range, &with);
        }
        Ok((text, self.folds))
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        use AssertionKind::*;
        match node {
            Ast::ClassPerl(class) => self.perl_class(class),
            Ast::ClassUnicode(class) => self.unicode_class(class),
            Ast::ClassBracketed(class) => {
                // To RE2, these begin a range.
                let members = self.source(&class.span)[1..].trim_start_matches('^');
                let differs = members.starts_with("--") || members.starts_with("]-");
                self.refuse_if(differs, &class.span)
            }
            Ast::Literal(literal) => self.literal(literal),
            Ast::Flags(set) => self.flags(&set.flags),
            Ast::Group(group) => group.flags().map_or(Ok(()), |flags| self.flags(flags)),
            Ast::Repetition(repetition) => self.repetition(repetition),
            Ast::Assertion(assertion) => match assertion.kind {
                StartLine | EndLine | StartText | EndText => Ok(()),
                WordBoundary => self.replace(&assertion.span, r"(?-u:\b)".into()),
                NotWordBoundary => self.replace(&assertion.span, r"(?-u:\B)".into()),
                _ => self.refuse_if(true, &assertion.span),
            },
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        self.count_class(match item {
            ClassSetItem::Perl(class) => class.negated,
            ClassSetItem::Ascii(class) => class.negated,
            ClassSetItem::Range(range) => range.end.c as u32 >= range.start.c as u32 + WIDE,
            _ => false,
        });
        match item {
            ClassSetItem::Perl(class) => self.perl_class(class),
            ClassSetItem::Unicode(class) => self.unicode_class(class),
            ClassSetItem::Literal(literal) => self.literal(literal),
            ClassSetItem::Range(range) => self.literal(&range.start).and(self.literal(&range.end)),
            ClassSetItem::Bracketed(class) => self.refuse_if(true, &class.span),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, op: &ast::ClassSetBinaryOp) -> Result<(), String> {
        self.refuse_if(true, &op.span)
    }
}
