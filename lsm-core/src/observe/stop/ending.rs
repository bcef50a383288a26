//! How a whole call has ended.

/// What the host was told, once every module had had its turn. See
/// [`Inspector::ended`](crate::inspect::Inspector::ended).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending<'a> {
    /// No module answered, and no denial was enforced.
    Passed,
    /// A module answered the query.
    Answered {
        /// Its name.
        module: &'a str,
    },
    /// A module denied the call.
    Denied {
        /// Its name.
        module: &'a str,
        /// See [`Stop::part`](crate::Stop::part).
        part: Option<&'a str>,
    },
}

impl Ending<'_> {
    /// Whether the host was given an `Err`.
    pub fn is_denied(self) -> bool {
        matches!(self, Self::Denied { .. })
    }
}
