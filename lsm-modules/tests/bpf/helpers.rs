//! The helpers that need no task.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lsm_modules::bpf::{Fault, Loader};
use lsm_modules::{Dentry, Errno};

use crate::host::*;

#[test]
fn loop_counts_stops_and_nests() {
    for object in on_each_engine("helpers") {
        let seen = seen(&object, "loops", open);
        assert_eq!(seen, [3, 3, 5, 13, 2, 19, 0, -22, -7]);
    }
}

#[test]
fn a_callback_is_held_to_every_limit() {
    for object in on_each_engine("helpers") {
        for (name, fault) in [
            ("spins", Fault::OutOfFuel),
            ("recurses", Fault::CallDepth),
            ("strays", Fault::OutOfBounds),
        ] {
            let (stack, program) = (stack(), object.program(name).unwrap());
            let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
            assert_eq!(open(&stack), Err(Errno::EPERM));
            assert_eq!(program.faults().collect::<Vec<_>>(), [(fault, 1)]);
        }
    }
}

#[test]
fn for_each_visits_each_key_once_while_the_map_changes() {
    for object in on_each_engine("helpers") {
        let (table, array) = (object.map("table").unwrap(), object.map("array").unwrap());
        (1..=8).for_each(|key| object.assign(&format!("table[{key}]={{1}}")).unwrap());
        assert_eq!(seen(&object, "visits", open), [8, 3608, 2, -22]);
        let mut keys = table.keys().unwrap();
        keys.sort();
        assert_eq!(keys, [2_u32, 4, 6, 8].map(u32::to_le_bytes));
        let first_byte = |key: u32| array.get(&key.to_le_bytes()).unwrap().unwrap()[0];
        assert_eq!([0, 1, 2].map(first_byte), [7, 8, 0]);
    }
}

#[test]
fn strncmp_orders_unsigned_bytes_up_to_its_size() {
    for object in on_each_engine("helpers") {
        assert_eq!(seen(&object, "compares", open), [0, 0, 1, -1, -1, 0]);
    }
}

#[test]
fn events_and_long_lines_reach_the_host() {
    for object in on_each_engine("helpers") {
        assert_eq!(seen(&object, "reports", open), [1, 0, 0, -7, -22, -22]);
        let events = object.map("events").unwrap().drain(Duration::ZERO);
        assert_eq!(events.unwrap(), [&b"first"[..], b"second"]);
        assert_eq!(object.take_trace(), ["1 2 3 4 five"]);
    }
}

#[test]
fn the_host_learns_which_program_faulted_and_why() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let told = lines.clone();
    let loader = Loader::new().on_denial(move |why| told.lock().unwrap().push(why.to_string()));
    let (object, stack) = (loader.load(&object_file("helpers")).unwrap(), stack());
    let _link = object.only("unset_buffer").unwrap().attach(&stack);
    let file = file("/etc/motd", 0);
    let verdict = (stack.hooks()).inode_getattr(&task(), &Dentry::new(b"/etc/motd", &file.inode));
    assert_eq!(verdict, Err(Errno::EPERM));
    assert_eq!(
        *lines.lock().unwrap(),
        ["program `unset_buffer` on inode_getattr faulted: memory access out of bounds"]
    );
}
