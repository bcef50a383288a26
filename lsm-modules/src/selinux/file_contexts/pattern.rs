//! Matching one pattern, in bounded time and memory.

use super::pcre::{Translation, translate};
use fancy_regex::{BytesMode, CompileError, RegexBuilder};
use regex_automata::nfa::thompson::backtrack::BoundedBacktracker;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::syntax;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MAX_LEN: usize = 4096;
/// The most for one pattern's [`Translation::size`].
const MAX_SIZE: usize = 16_384;
/// How far counted repeats may take all the patterns together past the length of their text.
const MAX_GROWTH: usize = 1 << 21;
/// The most for the sizes of the patterns that need backtracking, which are compiled on loading.
const MAX_BACKTRACKING_SIZE: usize = 1 << 16;
const MAX_BACKTRACKS: usize = 100_000;
/// The bytes of automata to keep. Any others are compiled for each use.
const MAX_KEPT: usize = 32 << 20;

/// What all the patterns of a file have used of their limits.
#[derive(Default)]
pub(super) struct Budget {
    growth: usize,
    backtracking_size: usize,
    kept: AtomicUsize,
}

pub(super) struct Pattern {
    text: Box<str>,
    /// These two rule out most paths with nothing compiled.
    prefix: Box<[u8]>,
    needle: Box<[u8]>,
    /// An automaton is compiled on first use, since most lines are never needed.
    engine: OnceLock<Box<Engine>>,
}

enum Engine {
    /// Takes time in proportion to the path.
    Automaton(BoundedBacktracker),
    Backtracking(fancy_regex::Regex),
}

impl Pattern {
    pub fn new(text: &str, budget: &mut Budget) -> Result<Self, String> {
        if text.len() > MAX_LEN {
            return Err(format!("the pattern is longer than {MAX_LEN} bytes"));
        }
        let invalid = |problem: String| format!("invalid pattern {text}: {problem}");
        let translation = translate(text).map_err(invalid)?;
        if translation.size > MAX_SIZE {
            return Err(invalid("it repeats too much".into()));
        }
        budget.growth += translation.size.saturating_sub(text.len());
        if budget.growth > MAX_GROWTH {
            return Err(format!(
                "the counted repeats so far stand for more than {MAX_GROWTH} characters"
            ));
        }
        let mut engine = OnceLock::new();
        if translation.backtracks {
            budget.backtracking_size += translation.size.max(text.len());
            if budget.backtracking_size > MAX_BACKTRACKING_SIZE {
                return Err(format!(
                    "the patterns that need backtracking, as look-around does, have more than \
                     {MAX_BACKTRACKING_SIZE} characters"
                ));
            }
            engine = Box::new(Engine::backtracking(&translation).map_err(invalid)?).into();
        }
        Ok(Self {
            text: text.into(),
            prefix: translation.prefix.into(),
            needle: translation.needle.into(),
            engine,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `None` if finding out takes too many steps.
    pub fn matches(&self, path: &[u8], budget: &Budget) -> Option<bool> {
        let has_needle = |rest| memchr::memmem::find(rest, &self.needle).is_some();
        if !path.strip_prefix(&*self.prefix).is_some_and(has_needle) {
            return Some(false);
        }
        if let Some(engine) = self.engine.get() {
            return engine.matches(path);
        }
        let automaton = automaton(&translate(&self.text).ok()?)?;
        let size = size_of::<Engine>() + automaton.get_nfa().memory_usage();
        let engine = Engine::Automaton(automaton);
        let verdict = engine.matches(path);
        if budget.kept.load(Relaxed) < MAX_KEPT && self.engine.set(Box::new(engine)).is_ok() {
            budget.kept.fetch_add(size, Relaxed);
        }
        verdict
    }
}

/// Paths are short and patterns many, so an engine that is costly to build or keep does not pay.
fn automaton(translation: &Translation) -> Option<BoundedBacktracker> {
    // The translation has a limit of its own on nesting.
    let syntax = syntax::Config::new().nest_limit(u32::MAX);
    // Tracking groups would take memory as the square of their number.
    let config = thompson::Config::new().which_captures(WhichCaptures::Implicit);
    BoundedBacktracker::builder()
        .syntax(syntax.unicode(false).utf8(false))
        .thompson(config.utf8(false))
        .build(&translation.regex)
        .ok()
}

impl Engine {
    fn backtracking(translation: &Translation) -> Result<Self, String> {
        let regex = RegexBuilder::new(&translation.regex)
            .bytes_mode(BytesMode::Ascii)
            .unicode_mode(false)
            // Its rewrites have often changed what a pattern matches.
            .optimize(false)
            .backtrack_limit(MAX_BACKTRACKS)
            .delegate_dfa_size_limit(16 << 10)
            .build();
        // Its own messages give positions in the translation.
        regex.map(Self::Backtracking).map_err(|error| match error {
            fancy_regex::Error::ParseError(_, problem) => problem.to_string(),
            fancy_regex::Error::CompileError(problem) => match *problem {
                CompileError::LookBehindNotConst
                | CompileError::VariableLookBehindRequiresFeature => {
                    "a look-behind of no fixed length is not supported".into()
                }
                problem => problem.to_string(),
            },
            error => error.to_string(),
        })
    }

    fn matches(&self, path: &[u8]) -> Option<bool> {
        match self {
            Self::Backtracking(regex) => regex.is_match(path).ok(),
            Self::Automaton(fast) if path.len() < fast.max_haystack_len() => {
                fast.try_is_match(&mut fast.create_cache(), path).ok()
            }
            Self::Automaton(fast) => {
                let any_length = PikeVM::new_from_nfa(fast.get_nfa().clone()).ok()?;
                Some(any_length.is_match(&mut any_length.create_cache(), path))
            }
        }
    }
}
