//! Why a stack could not be built, in words for whoever runs `lsm`.

use anyhow::anyhow;
use lsm_core::Error;

/// The library's advice on an unknown name is for whoever builds the program. This gives the
/// command's own `advice`, if it has any.
pub fn for_operators(error: Error, advice: Option<&str>) -> anyhow::Error {
    let Error::UnknownModule {
        name,
        known,
        suggestion,
        ..
    } = error
    else {
        return error.into();
    };
    let suggestion = suggestion.map(|name| format!(" (did you mean `{name}`?)"));
    let advice = advice.map(|advice| format!(". {advice}"));
    anyhow!(
        "unknown module `{}`{}; this program has: {}{}",
        name.escape_debug(),
        suggestion.unwrap_or_default(),
        known.join(", "),
        advice.unwrap_or_default()
    )
}
