//! Reads an `lsm=` list as people type, paste and save it.

use alloc::string::String;
use alloc::vec::Vec;

use crate::error::{Error, MAX_LIST_BYTES};

/// Asks for no optional module.
const NONE: &str = "none";

/// The names in `list`, in lower case, each once.
pub(crate) fn parse(list: &str) -> Result<Vec<String>, Error> {
    if list.len() > MAX_LIST_BYTES {
        return Err(Error::ListTooLong);
    }
    let list = list.trim_start_matches('\u{feff}').to_ascii_lowercase();
    let list = unquote(&list);
    let list = match list.split_once('=') {
        Some((key, value)) if key.trim_end() == "lsm" => unquote(value),
        _ => list,
    };

    let mut names: Vec<String> = Vec::new();
    for name in list.split(',').map(str::trim) {
        if let Some(character) = name.chars().find(|&c| !is_name_character(c)) {
            let name = name.into();
            return Err(Error::OddCharacter { character, name });
        }
        if !name.is_empty() && !names.iter().any(|earlier| earlier == name) {
            names.push(name.into());
        }
    }
    match &names[..] {
        [] => Err(Error::EmptyList),
        [only] if only == NONE => Ok(Vec::new()),
        _ if names.iter().any(|name| name == NONE) => Err(Error::NoneAmongNames),
        _ => Ok(names),
    }
}

/// Whether a list can name a module called `name`.
pub(crate) fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name != NONE && name.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-'
}

fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text).trim()
}
