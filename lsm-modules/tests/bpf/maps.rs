//! Maps and global data, from a program's side and from the host's.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use lsm_modules::Pid;
use lsm_modules::bpf::{Error, Loader};

use crate::host::*;

fn key(index: u32) -> [u8; 4] {
    index.to_le_bytes()
}

fn pair(first: u64, second: u64) -> Vec<u8> {
    [first, second].map(u64::to_le_bytes).concat()
}

#[test]
fn helpers_give_linuxs_results() {
    for object in on_each_engine("maps") {
        let expected = [-2, 0, -17, 0, -7, -22, 0, -2, 0, -7, -22, 0, 1];
        assert_eq!(seen(&object, "operations", open), expected);
        let get = |map, index| object.map(map).unwrap().get(&key(index)).unwrap();
        assert_eq!(
            (get("table", 1), get("table", 2)),
            (Some(pair(5, 16)), None)
        );
        assert_eq!(get("counts", 3).unwrap(), 5_u64.to_le_bytes());
        assert_eq!(object.map("grid").unwrap().value_size(), 15);

        let [before, after] = [(); 2].map(|()| seen(&object, "clock", open)[0]);
        assert!(0 < before && before < after);
    }
}

#[test]
fn literals_and_offsets_into_constant_data() {
    for &engine in ENGINES {
        let loader = Loader::new()
            .engine(engine)
            .global("second_setting", &key(9));
        let object = loader.load(&object_file("maps")).unwrap();
        assert_eq!(seen(&object, "globals", open), [1, 9, 41, 5, b'b'.into()]);
        let lines = ["first literal", "-3 00ab 1099511627776", r"two\nlines"];
        assert_eq!(object.take_trace(), lines);
        assert_eq!(int(&object, "initialised"), 41);
        let set = |name, value| object.set_global(name, value).unwrap_err();
        assert!(matches!(set("first_setting", &[0; 4]), Error::Constant(_)));
        assert!(matches!(set("initialised", &[0; 8]), Error::Size { .. }));
        assert!(matches!(set("misspelt", &[0; 4]), Error::NoSuchGlobal(_)));
    }
}

#[test]
fn a_short_string_written_over_a_longer_one_is_still_its_key() {
    for object in on_each_engine("maps") {
        let names = object.map("names").unwrap();
        assert_eq!(seen(&object, "short_over_long", open), [0, 0]);
        names.insert(&padded::<16>("motd"), &key(1)).unwrap();
        names.insert(&padded::<16>("/etc/motd"), &key(1)).unwrap();
        assert_eq!(seen(&object, "short_over_long", open), [1, 1]);
    }
}

#[test]
fn the_ring_buffer_keeps_order_and_counts_what_it_loses() {
    for object in on_each_engine("maps") {
        let events = object.map("events").unwrap();
        for round in 1..=2 {
            assert_eq!(seen(&object, "ring", open), [0, 1, -11]);
            let records = events.drain(Duration::ZERO).unwrap();
            assert_eq!(records, [&[1, 0, 0][..], &2_u64.to_le_bytes()]);
            assert_eq!(events.lost(), round);
        }
        assert!(events.drain(Duration::from_millis(1)).unwrap().is_empty());
        thread::scope(|scope| {
            let waiter = scope.spawn(|| events.drain(Duration::MAX).unwrap());
            seen(&object, "ring", open);
            assert_eq!(waiter.join().unwrap()[0], [1, 0, 0]);
        });
    }
}

#[test]
fn a_hash_map_behaves_as_a_model_does() {
    let object = Loader::new().load(&object_file("deny_connect")).unwrap();
    let (map, mut model) = (object.map("denied").unwrap(), BTreeMap::new());
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(1), 0);
    for step in 0..20_000_u64 {
        let (key, value) = (
            pair(rng.u64(..40), rng.u64(..40)),
            step.to_le_bytes().to_vec(),
        );
        if rng.u8(..4) == 0 {
            assert_eq!(map.remove(&key).unwrap(), model.remove(&key).is_some());
        } else if model.len() < map.max_entries() || model.contains_key(&key) {
            map.insert(&key, &value).unwrap();
            model.insert(key.clone(), value);
        } else {
            assert!(matches!(map.insert(&key, &value), Err(Error::Full)));
            refusals += 1;
        }
        assert_eq!(map.get(&key).unwrap().as_ref(), model.get(&key));
    }
    let mut keys = map.keys().unwrap();
    keys.sort();
    assert!(refusals > 0 && keys.iter().eq(model.keys()));
}

#[test]
fn the_host_is_told_of_a_wrong_size_or_kind() {
    let object = Loader::new().load(&object_file("maps")).unwrap();
    let map = |name| object.map(name).unwrap();
    let error = map("names").insert(b"short", &key(0)).unwrap_err();
    assert_eq!(error.to_string(), "the key must be 16 bytes long, not 5");
    assert!(matches!(
        map("counts").insert(&key(4), &[0; 8]),
        Err(Error::Full)
    ));
    assert!(matches!(
        map("counts").remove(&key(0)),
        Err(Error::WrongKind)
    ));
    assert!(matches!(map("events").get(&[]), Err(Error::WrongKind)));
    assert!(matches!(
        map("table").drain(Duration::ZERO),
        Err(Error::WrongKind)
    ));
    map("scratch").insert(&key(0), &[7; 8]).unwrap();
    let copies = thread::available_parallelism().unwrap().get();
    assert_eq!(
        map("scratch").get(&key(0)).unwrap(),
        Some(vec![7; 8 * copies])
    );
}

#[test]
fn threads_share_maps_while_the_host_changes_them() {
    const CALLS: u64 = 5000;
    for object in on_each_engine("maps") {
        let (stack, table) = (stack(), object.map("table").unwrap());
        let _link = object.only("contend").unwrap().attach(&stack).unwrap();
        table.insert(&key(0), &pair(0, 0)).unwrap();
        thread::scope(|scope| {
            let callers = [1, 2, 3, 4].map(|pid| {
                let (stack, mut task, file) = (&stack, task(), file("/a", 0));
                task.pid = Pid(pid);
                scope.spawn(move || {
                    (0..CALLS).try_for_each(|_| stack.hooks().file_open(&task, &file))
                })
            });
            while !callers.iter().all(|caller| caller.is_finished()) {
                table.insert(&key(1), &pair(1, 1)).unwrap();
                table.insert(&key(0), &pair(2, 2)).unwrap();
                table.remove(&key(1)).unwrap();
            }
            assert_eq!(callers.map(|caller| caller.join().unwrap()), [Ok(()); 4]);
        });
        let total = object.map("counts").unwrap().get(&key(0)).unwrap();
        assert_eq!(total.unwrap(), (4 * CALLS).to_le_bytes());
    }
}
