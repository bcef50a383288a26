//! LRU maps, tries, maps of maps and storage.

use std::collections::HashMap;

use lsm_modules::Errno;
use lsm_modules::bpf::{Error, Fault, Loader, Object};

use crate::host::*;

fn run(object: &Object, program: &str, wanted: u32) -> Result<(), Errno> {
    object.set_global("wanted", &wanted.to_le_bytes()).unwrap();
    let stack = stack();
    let _link = object.only(program).unwrap().attach(&stack).unwrap();
    open(&stack)
}

fn faults(object: &Object, program: &str) -> Vec<(Fault, u64)> {
    object.program(program).unwrap().faults().collect()
}

#[test]
fn a_full_lru_map_keeps_the_key_in_use() {
    for object in on_each_engine("tables") {
        let recent = object.map("recent").unwrap();
        for key in 0..100_u32 {
            recent.insert(&key.to_le_bytes(), &[0; 16]).unwrap();
            assert_eq!(run(&object, "uses", key), Ok(()));
            assert_eq!(recent.keys().unwrap().len(), 4.min(key as usize + 1));
        }
        for key in 100..200_u32 {
            recent.insert(&key.to_le_bytes(), &[0; 16]).unwrap();
            assert_eq!(run(&object, "uses", 99), Ok(()));
        }
        assert_eq!(run(&object, "uses", 0), Err(Errno::EACCES));
    }
}

#[test]
fn a_trie_agrees_with_a_search_of_every_prefix() {
    let object = Loader::new().load(&object_file("tables")).unwrap();
    let (trie, mut model) = (object.map("networks").unwrap(), HashMap::new());
    let key = |bits: u32, address: u32| [bits.to_le_bytes(), address.to_be_bytes()].concat();
    let prefix = |bits: u32, address: u32| (bits, address.checked_shr(32 - bits).unwrap_or(0));
    let mut rng = fastrand::Rng::with_seed(1);
    for value in 0..5000_u32 {
        let (bits, address) = (rng.u32(..=32), rng.u32(..) & 0x8001_0101);
        let (key, stored) = (key(bits, address), prefix(bits, address));
        match rng.u8(..3) {
            0 => {
                let fits = model.len() < 64 || model.contains_key(&stored);
                assert_eq!(trie.insert(&key, &value.to_le_bytes()).is_ok(), fits);
                model.extend(fits.then(|| (stored, value.to_le_bytes().to_vec())));
            }
            1 => assert_eq!(trie.remove(&key).unwrap(), model.remove(&stored).is_some()),
            _ => {
                let longest = (0..=bits)
                    .rev()
                    .find_map(|n| model.get(&prefix(n, address)));
                assert_eq!(trie.get(&key).unwrap().as_ref(), longest);
            }
        }
    }
    assert!(matches!(
        trie.insert(&key(33, 0), &[0; 4]),
        Err(Error::Entry(_))
    ));
    assert_eq!(trie.get(&key(33, 0)).unwrap(), None);
}

#[test]
fn a_program_finds_the_longest_prefix() {
    for object in on_each_engine("tables") {
        for (entry, verdict) in [
            ("prefixes[/usr/]=-1", Ok(())),
            ("prefixes[/]=-1", Err(Errno::EPERM)),
            ("prefixes[/etc/m]=-13", Err(Errno::EACCES)),
            ("prefixes[/etc/]=0", Err(Errno::EACCES)),
        ] {
            object.assign(entry).unwrap();
            assert_eq!(run(&object, "by_prefix", 0), verdict, "{entry}");
        }
    }
}

#[test]
fn the_host_adds_replaces_and_removes_inner_maps() {
    for object in on_each_engine("tables") {
        let (groups, key) = (object.map("groups").unwrap(), 7_u32.to_le_bytes());
        object.assign("groups[7][5]=-13").unwrap();
        assert_eq!(run(&object, "by_group", 7), Err(Errno::EACCES));
        assert_eq!(run(&object, "by_group", 8), Ok(()));
        let inner = groups.get_map(&key).unwrap().unwrap();
        assert_eq!(inner.get(&6_u32.to_le_bytes()).unwrap().unwrap(), key);

        groups
            .insert_map(&key, &groups.new_inner().unwrap())
            .unwrap();
        assert_eq!(run(&object, "by_group", 7), Ok(()));
        let other = object.map("recent").unwrap();
        assert!(matches!(
            groups.insert_map(&key, other),
            Err(Error::WrongKind)
        ));

        assert_eq!(run(&object, "changes_groups", 7), Err(Errno::EPERM));
        assert_eq!(faults(&object, "changes_groups"), [(Fault::BadArgument, 1)]);
        assert!(groups.remove(&key).unwrap() && groups.keys().unwrap().is_empty());
    }
}

#[test]
fn an_object_lists_inner_maps_of_its_own() {
    for object in on_each_engine("tables") {
        object.assign("shared[5]=-13").unwrap();
        let verdicts = [0, 2, 3].map(|key| run(&object, "by_list", key));
        assert_eq!(verdicts, [Ok(()), Err(Errno::EACCES), Ok(())]);
        assert!(object.assign("listed[3][5]=0").is_err());
    }
}

#[test]
fn a_run_holds_sixteen_inner_maps() {
    for object in on_each_engine("tables") {
        (0..20).for_each(|key| object.assign(&format!("groups[{key}][0]=0")).unwrap());
        assert!(object.assign("groups[20][0]=0").is_err());
        assert_eq!(run(&object, "every_group", 16), Ok(()));
        assert_eq!(run(&object, "every_group", 17), Err(Errno::EPERM));
        assert_eq!(faults(&object, "every_group"), [(Fault::Exhausted, 1)]);
    }
}

#[test]
fn storage_belongs_to_one_task() {
    for object in on_each_engine("tables") {
        let (one, other, file) = (task(), task(), file("/etc/motd", 0));
        let open = |task| seen(&object, "per_task", |s| s.hooks().file_open(task, &file));
        assert_eq!(open(&one), [0, 11]);
        assert_eq!(open(&other), [0, 11]);
        assert_eq!(open(&one), [1, 12, 0, -2]);
        assert_eq!(open(&one), [0, 11]);
    }
}

#[test]
fn storage_ends_with_its_inode_and_denies_when_full() {
    for object in on_each_engine("tables") {
        let (stack, task) = (stack(), task());
        let _link = object.only("per_inode").unwrap().attach(&stack);
        let open = |file| stack.hooks().file_open(&task, file);
        // There is room for 512.
        let kept: Vec<_> = (0..513).map(|_| file("/a", 0)).collect();
        (0..1500).for_each(|_| crate::host::open(&stack).unwrap());
        kept[..512].iter().for_each(|file| open(file).unwrap());
        assert_eq!(open(&kept[0]), Err(Errno::EACCES));
        assert_eq!(open(&kept[512]), Err(Errno::EPERM));
        assert_eq!(faults(&object, "per_inode"), [(Fault::Exhausted, 1)]);
    }
}
