//! What is wrong with a condition's text.

use cel::common::ast::IdedExpr;

/// Why a condition does not load.
#[derive(Debug)]
pub(crate) struct Mistake {
    /// In bytes from the start of the text.
    pub offset: usize,
    pub message: String,
    pub suggestion: Option<String>,
}

/// A mistake in a node of the tree, whose place in the text is yet to be found.
pub(super) struct Flaw {
    pub node: u64,
    pub message: String,
    pub suggestion: Option<String>,
}

impl Flaw {
    pub fn new(at: &IdedExpr, message: impl Into<String>) -> Self {
        Self {
            node: at.id,
            message: message.into(),
            suggestion: None,
        }
    }

    pub fn suggest(mut self, suggestion: Option<impl Into<String>>) -> Self {
        self.suggestion = suggestion.map(Into::into);
        self
    }
}

/// A phrase that offers the known name nearest to `name`, or else the first few.
pub(crate) fn did_you_mean<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    const LISTED: usize = 12;
    let known: Vec<_> = known.into_iter().collect();
    let name = excerpt(name).to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&name, &other.to_lowercase());
    let nearest = known.iter().min_by_key(|other| distance(other))?;
    if distance(nearest) <= name.chars().count().div_ceil(3) {
        return Some(format!("did you mean `{nearest}`?"));
    }
    let listed = known[..known.len().min(LISTED)].join("`, `");
    let more = if known.len() > LISTED { ", ..." } else { "" };
    Some(format!("choose from `{listed}`{more}"))
}

/// As much of a user's text as a message should repeat, on one line.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut shown = String::new();
    for character in text.chars().take(LONGEST) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push_str("...");
    }
    shown
}
