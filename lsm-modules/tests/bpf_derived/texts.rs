//! The string helpers against Rust's own, with a literal of each length that is compiled differently.

use lsm_modules::Errno;
use lsm_modules::bpf::Loader;

use crate::asm::*;
use crate::canvas::*;
use crate::{ENGINES, stack};

const TEXT: &str = "prod/é/0123456789abcdefghijklm";

/// The literal, cut short, run on, and with each byte raised, lowered or made a NUL.
fn keys(literal: &[u8]) -> impl Iterator<Item = String> {
    let changed = (0..=literal.len()).flat_map(move |at| {
        let (before, after) = (&literal[..at], literal.get(at + 1..).unwrap_or_default());
        let with = |byte| [before, &[byte], after].concat();
        [before.to_vec(), with(0), with(1), with(0x7f)]
    });
    let longer = [[b"x", literal].concat(), [literal, b"\0x"].concat()];
    changed
        .chain(longer)
        .filter_map(|key| String::from_utf8(key).ok())
}

/// `call` is given `key` in r1 and `literal` in r7. `expected` is `None` for a fault.
fn check(literal: &[u8], call: &[Insn], expected: impl Fn(&[u8]) -> Option<i32>) {
    let mut constants = [0; 32];
    constants[..literal.len()].copy_from_slice(literal);
    let code = [&[load(1, 1, 8)], call, &[add(0, -100), EXIT]].concat();
    let (stack, [(request, _), ..]) = (stack::<Security>(), requests());
    for &engine in ENGINES {
        let loader = Loader::new().engine(engine).global("constants", &constants);
        let object = program_with::<Security>(&code, loader);
        let _link = object.attach_to(&stack).unwrap();
        for key in keys(literal) {
            let errno = stack.hooks().mmap_file(&request, "", &key, 0).unwrap_err();
            let found = (errno != Errno::EPERM).then(|| 100 - errno.get());
            assert_eq!(
                found,
                expected(key.as_bytes()),
                "{engine:?}: {key:?}, {literal:?}"
            );
        }
    }
}

fn literals() -> impl Iterator<Item = &'static [u8]> {
    [0, 1, 2, 3, 4, 7, 8, 9, 16, 31]
        .map(|len| &TEXT.as_bytes()[..len])
        .into_iter()
}

#[test]
fn equality_prefix_and_suffix_take_the_whole_string() {
    for literal in literals() {
        let call = |number| [set(2, -1), copy(3, 7), set(4, -1), helper(number)];
        check(literal, &call(LSM_EQUALS), |key| {
            Some((key == literal).into())
        });
        check(literal, &call(LSM_STARTS_WITH), |key| {
            Some(key.starts_with(literal).into())
        });
        check(literal, &call(LSM_ENDS_WITH), |key| {
            Some(key.ends_with(literal).into())
        });
    }
}

#[test]
fn strncmp_orders_as_c_does_and_faults_on_a_nul() {
    for literal in literals() {
        for size in [literal.len(), 64] {
            let call = [set(2, size as i32), copy(3, 7), helper(STRNCMP)];
            check(literal, &call, |key| {
                let part = &key[..key.len().min(size).min(literal.len() + 1)];
                (!part.contains(&0)).then(|| part.cmp(literal) as i32)
            });
        }
    }
}
