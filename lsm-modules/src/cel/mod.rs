//! Rules that operators write as text.

// Until the module that runs rules is here.
#[allow(dead_code, unused_imports)]
mod lang;
