//! Whatever address a program makes up, it reads no skipped field and nothing past a text.

use lsm_modules::Errno;

use crate::asm::*;
use crate::canvas::*;
use crate::{ENGINES, stack};

/// Reads `size` bytes at the context's address plus `data[0..8]`, into `data[8..]`.
fn reader(helper_number: Option<i32>, size: i32) -> Vec<Insn> {
    let mut code = vec![load(3, 6, 0), insn(0x0f, 3, 1, 0, 0)];
    match (helper_number, size) {
        (Some(number), _) => code.extend([copy(1, 6), add(1, 8), set(2, size), helper(number)]),
        (None, 1) => code.extend([insn(0x71, 0, 3, 0, 0), store(6, 8, 0)]),
        (None, _) => code.extend([load(0, 3, 0), store(6, 8, 0)]),
    }
    code.extend([set(0, 0), EXIT]);
    code
}

/// For each view, what a read gives at each offset from just before it.
fn sweep(code: &[Insn], check: impl Fn(usize, Vec<Vec<Option<Vec<u8>>>>)) {
    let stack = stack::<Security>();
    for &engine in ENGINES {
        let object = program_for::<Security>(code, engine);
        let _link = object.attach_to(&stack).unwrap();
        for (index, (request, key)) in requests().iter().enumerate() {
            let read = |distance: i64| {
                let data = [distance.to_le_bytes(), [0; 8], [0; 8], [0; 8]];
                object.set_global("data", data.as_flattened()).unwrap();
                let verdict = stack.hooks().mmap_file(request, "~~~~", key, 5);
                assert!(matches!(verdict, Ok(()) | Err(Errno::EPERM)));
                verdict
                    .ok()
                    .map(|()| object.global("data").unwrap()[8..].to_vec())
            };
            let view = |view: i64| (-8..72).map(|at| read((view << 32) + at)).collect();
            check(index, (0..12).map(view).collect());
        }
    }
}

#[test]
fn no_read_finds_a_secret() {
    let helpers = [PROBE_READ, PROBE_READ_STR].map(Some);
    let by_helper = helpers
        .into_iter()
        .flat_map(|h| [1, 2, 24].map(|size| (h, size)));
    for (helper, size) in by_helper.chain([(None, 1), (None, 8)]) {
        sweep(&reader(helper, size), |_, views| {
            let found: Vec<_> = views.into_iter().flatten().flatten().flatten().collect();
            assert!(
                !found.is_empty() && !found.contains(&SECRET),
                "{helper:?} {size}"
            );
        });
    }
}

#[test]
fn a_string_ends_with_its_nul_and_a_slice_with_its_last_byte() {
    // `!` marks a read that faults.
    let expected: [&[&[u8]]; 3] = [
        &[b"ann\0", b"some bytes", b"a longer key\0"],
        &[b"\0"],
        &[b"ann!x\0", b"a\0b", b"key!\0"],
    ];
    sweep(&reader(None, 1), |request, views| {
        let byte = |read: &Option<Vec<u8>>| read.as_ref().map_or(b'!', |bytes| bytes[0]);
        let views: Vec<Vec<_>> = views.iter().map(|v| v.iter().map(byte).collect()).collect();
        for text in expected[request] {
            let alone = [&[b'!'; 8], *text, &vec![b'!'; 72 - text.len()]].concat();
            assert!(views.contains(&alone), "{}", text.escape_ascii());
        }
    });
}

#[test]
fn a_helper_that_reads_past_the_end_faults_and_gives_no_zeros() {
    for (helper, size, offset) in [(PROBE_READ, 24, 0), (PROBE_READ_STR, 8, 20)] {
        let code = reader(Some(helper), size);
        let key = [load(1, 1, 8)];
        let stack = stack::<Security>();
        for &engine in ENGINES {
            let object = program_for::<Security>(&[&key[..], &code].concat(), engine);
            let _link = object.attach_to(&stack).unwrap();
            let data = [u64::to_le_bytes(offset), [0; 8], [0; 8], [0; 8]];
            object.set_global("data", data.as_flattened()).unwrap();
            let set = |key| stack.hooks().mmap_file(&requests()[0].0, "", key, 5);
            assert_eq!(set("a key that is long enough for both"), Ok(()));
            assert_eq!(set("sys:a"), Err(Errno::EPERM));
        }
    }
}

#[test]
fn a_helper_that_runs_off_the_programs_own_memory_faults_too() {
    let stack = stack::<Security>();
    let verdict = |engine, from: &[Insn], number| {
        let read = [copy(1, 10), add(1, -64), set(2, 16), helper(number)];
        // No NUL ends the frame or `data`.
        let fill = [set(0, -1), store(10, -8, 0), store(6, 24, 0)];
        let code = [&fill, from, &read, &[EXIT]].concat();
        let object = program_for::<Security>(&code, engine);
        let _link = object.attach_to(&stack).unwrap();
        stack.hooks().mmap_file(&requests()[0].0, "", "", 5)
    };
    // Across the end of the frame and of `data`, after `data`, and before the context.
    let outside = [(10, -8), (6, 24), (6, 40), (1, -8)];
    for &engine in ENGINES {
        for number in [PROBE_READ, PROBE_READ_STR] {
            for (base, offset) in outside {
                let found = verdict(engine, &[copy(3, base), add(3, offset)], number);
                assert_eq!(found, Err(Errno::EPERM), "{number}: r{base}{offset:+}");
            }
            let wild = verdict(engine, &set64(3, 0x7fff_0000_0000), number);
            assert_eq!(wild.map_err(Errno::get), Err(libc::EFAULT));
        }
    }
}
