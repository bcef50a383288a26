//! Queries that can fail, the names of the parts that deny, and the modules that follow a call.

/// The same suite, with the modules called as any other and then by name.
#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod in_slots {
    use crate::with_options;
    mod fallible;
    pub mod fixture;
    mod following;
    #[cfg(feature = "std")]
    mod parts;
}

#[path = "."]
#[allow(clippy::duplicate_mod)]
mod built_in {
    macro_rules! with_options {
        ($declare:ident) => {
            $declare!(builtin(Native, Inspecting<Rules>));
        };
    }
    use with_options;
    mod fallible;
    mod fixture;
    mod following;
}
