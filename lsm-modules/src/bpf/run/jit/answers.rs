//! What compiled code calls to answer a helper for texts or collections without a machine.

use std::slice;

use lsm_core::inspect::Key;

use crate::bpf::isa::helper::Helper;
use crate::bpf::limits;
use crate::bpf::run::vm::search::{self, Allowance};
use crate::bpf::schema::{Args, Arguments, Collection, Contents, Hook, view_at};

/// What these give where the helper itself must run.
pub const NO_ANSWER: u64 = -2_i64 as u64;

/// `strncmp`, for a text that ends within the part that is compared.
///
/// # Safety
///
/// Each pointer and length must be those of bytes that nothing changes.
pub unsafe extern "C" fn order(text: *const u8, len: usize, other: *const u8, most: usize) -> u64 {
    // SAFETY: the caller's promise.
    let [text, other] = [(text, len), (other, most)]
        .map(|(start, len)| unsafe { slice::from_raw_parts(start, len) });
    match text.contains(&0) {
        true => NO_ANSWER,
        false => text.iter().cmp(other) as i64 as u64,
    }
}

/// What the register that is looked for holds.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Question {
    Text,
    Number,
}

/// A helper for texts and collections, on arguments alone or with a number.
///
/// # Safety
///
/// `args` must be a block for `hook`.
pub unsafe extern "C" fn ask(
    hook: &Hook,
    args: Args<'_>,
    helper: Helper,
    whole: u64,
    part: u64,
    question: Question,
) -> u64 {
    // SAFETY: the caller's promise.
    let arguments = unsafe { Arguments::new(hook, args) };
    let answer = match (helper, question) {
        (Helper::Length, _) => (collection(arguments, whole).and_then(|all| all.len().ok()))
            .or_else(|| text(arguments, whole).map(<[u8]>::len))
            .map(|len| len as u64),
        (_, Question::Text) => {
            text(arguments, part).and_then(|part| find_text(arguments, helper, whole, part))
        }
        (_, Question::Number) => find_number(arguments, whole, part),
    };
    answer.unwrap_or(NO_ANSWER)
}

/// The same, with a literal.
///
/// # Safety
///
/// `args` must be a block for `hook`, and `start` must point to `len` bytes that nothing changes.
pub unsafe extern "C" fn ask_with_literal(
    hook: &Hook,
    args: Args<'_>,
    helper: Helper,
    whole: u64,
    start: *const u8,
    len: usize,
) -> u64 {
    // SAFETY: the caller's promise.
    let (arguments, part) = unsafe {
        (
            Arguments::new(hook, args),
            slice::from_raw_parts(start, len),
        )
    };
    find_text(arguments, helper, whole, part).unwrap_or(NO_ANSWER)
}

fn allowance() -> Allowance {
    Allowance(limits::QUICK_SEARCH as usize)
}

#[inline(always)]
fn find_number(arguments: Arguments<'_>, whole: u64, number: u64) -> Option<u64> {
    let all = collection(arguments, whole)?;
    let key = all.number(number).ok()?;
    let found = all.handle.items.contains(key, &mut allowance());
    found.ok().map(u64::from)
}

#[inline(always)]
fn find_text(arguments: Arguments<'_>, helper: Helper, whole: u64, part: &[u8]) -> Option<u64> {
    if helper == Helper::Contains
        && let Some((view, 0)) = view_at(whole)
        && let Some(items) = arguments.items(view)
    {
        let found = items.contains(Key::Text(part), &mut allowance());
        return found.ok().map(u64::from);
    }
    test(arguments, helper, whole, part)
}

#[inline(never)]
fn test(arguments: Arguments<'_>, helper: Helper, whole: u64, part: &[u8]) -> Option<u64> {
    let holds = search::test(helper, text(arguments, whole)?, part, &mut allowance());
    holds.ok().map(u64::from)
}

#[inline(always)]
fn collection(arguments: Arguments<'_>, address: u64) -> Option<Collection<'_>> {
    let (view, _) = view_at(address).filter(|&(_, offset)| offset == 0)?;
    arguments.collection(view).ok()
}

fn text(arguments: Arguments<'_>, address: u64) -> Option<&[u8]> {
    let (view, offset) = view_at(address)?;
    match arguments.open(view)? {
        Contents::Bytes(bytes) => bytes.rest(offset).ok(),
        Contents::Record { .. } | Contents::Hidden => None,
    }
}
