//! From Rust's names to C's.

use crate::bpf::error::Error;

/// C's keywords up to C23, GNU's, and the macros that every program has.
const KEYWORDS: &str = "NULL alignas alignof asm auto bool break case char const constexpr \
    continue default do double else enum extern false float for goto if inline int long nullptr \
    register restrict return short signed sizeof static static_assert struct switch thread_local \
    true typedef typeof typeof_unqual union unsigned void volatile while";

/// Structs that libbpf's headers declare, and that a host may well have as enums.
const LIBBPF_STRUCTS: &str = "cgroup file inode path socket";

/// The member that says which case an enum with data is.
pub const KIND: &str = "kind";

/// A member or a parameter. A keyword gains a `_`, and a tuple's `0` is `_0`.
pub fn member(name: &str) -> Result<String, Error> {
    let name = checked(name)?;
    Ok(match name.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("_{name}"),
        false => apart_from(KEYWORDS, name),
    })
}

/// `HttpRequest` and `HTTPRequest` are `struct http_request`.
pub fn struct_tag(name: &str) -> Result<String, Error> {
    member(&snake_case(name))
}

pub fn enum_tag(name: &str) -> Result<String, Error> {
    Ok(apart_from(LIBBPF_STRUCTS, &struct_tag(name)?))
}

/// The member that points to the fields of a case.
pub fn case(name: &str) -> Result<String, Error> {
    Ok(apart_from(KIND, &struct_tag(name)?))
}

/// `Role::ReadOnly` is `ROLE_READ_ONLY`.
pub fn constant(tag: &str, variant: &str) -> Result<String, Error> {
    let variant = snake_case(checked(variant)?);
    Ok(format!("{}_{variant}", tag.trim_end_matches('_')).to_uppercase())
}

/// The tag for one use of a type whose name another has too. It depends on names alone, so it
/// cannot come to mean the other type when the host reorders its declarations.
pub fn placed(tag: &str, holder: &str, member: &str) -> String {
    snake_case(&format!("{tag}_in_{holder}_{member}"))
}

/// A hand-written `Inspect` can give any text, which must not reach the header.
fn checked(name: &str) -> Result<&str, Error> {
    match !name.is_empty() && name.chars().all(|c| c == '_' || c.is_alphanumeric()) {
        true => Ok(name),
        false => Err(Error::Unsupported(format!(
            "`{name}` cannot be a name in C"
        ))),
    }
}

/// `int_` gains a `_` as `int` does, so that the two stay apart.
fn apart_from(reserved: &str, name: &str) -> String {
    let stem = name.trim_end_matches('_');
    match reserved.split(' ').any(|word| word == stem) {
        true => format!("{name}_"),
        false => name.into(),
    }
}

/// It never has `___`, after which CO-RE ignores the rest of a name.
fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let follows_capital = at > 0 && letters[at - 1].is_uppercase();
        let starts_word = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (!follows_capital || starts_word) {
            spaced.push('_');
        }
        spaced.extend(letter.to_lowercase());
    }
    let words: Vec<_> = spaced.split('_').filter(|word| !word.is_empty()).collect();
    words.join("_")
}
