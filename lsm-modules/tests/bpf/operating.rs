//! What an operator sees of the programs, and what a reload keeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use lsm_core::Stack;
use lsm_modules::bpf::{self, Config, Loader, Object};
use lsm_modules::record::Log;
use lsm_modules::{Errno, Security};

use crate::host::*;

const ZERO: [u8; 4] = [0; 4];

fn load(loader: Loader, name: &str) -> Object {
    loader.load(&object_file(name)).unwrap()
}

fn kept(object: &Object) -> Vec<&str> {
    let kept = object.maps().iter().filter(|map| map.is_kept());
    let mut names: Vec<_> = kept.map(|map| map.name()).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_denials_line_and_record_name_the_program() {
    let ((sender, lines), (log, records)) = (mpsc::channel(), Log::to_consumer());
    let stack = Stack::<Security>::builder()
        .module_with_as("trial", |cx| Config::new().init(cx))
        .module_with(|cx| Config::new().init(cx))
        .permissive("trial")
        .on_stop(move |stop| sender.send(stop.to_string()).unwrap())
        .on_stop(log.denials());
    let stack = stack.build().unwrap();
    for object in on_each_engine("verdicts") {
        let attach = |program, module| object.only(program).unwrap().attach_named(&stack, module);
        let _links = [("null_value", "trial"), ("later", "bpf"), ("chosen", "bpf")]
            .map(|(program, module)| attach(program, module).unwrap());
        (object.set_global("result", &(-13_i32).to_le_bytes())).unwrap();
        assert_eq!(open(&stack), Err(Errno::EACCES));

        for (start, program) in [("trial would deny", "null_value"), ("bpf denied", "chosen")] {
            let (line, record) = (lines.try_recv().unwrap(), records.recv().unwrap());
            assert!(line.starts_with(start), "{line}");
            assert!(line.ends_with(&format!(" by {program}")), "{line}");
            assert!(record.body().contains(&format!(" by=\"{program}\" ")));
        }
        let listed = bpf::attached(&stack);
        let listed = (listed.iter())
            .map(|(module, p)| (*module, p.name(), p.denials(), p.faults().count()))
            .collect::<Vec<_>>();
        let expected = [
            ("trial", "null_value", 1, 1),
            ("bpf", "later", 0, 0),
            ("bpf", "chosen", 1, 0),
        ];
        assert_eq!(listed, expected);
    }
    assert!(bpf::attached(&stack).is_empty());
}

#[test]
fn a_replacement_keeps_its_links_place_and_leaves_its_old_hooks() {
    let (stack, object) = (stack(), load(Loader::new(), "verdicts"));
    let only = |name| object.only(name).unwrap();
    let names = || -> Vec<_> {
        let attached = bpf::attached(&stack).into_iter();
        attached.map(|(_, p)| p.name().to_owned()).collect()
    };
    let mut first = only("on_release").attach(&stack).unwrap();
    let _second = only("later").attach(&stack).unwrap();
    first.replace(&only("chosen")).unwrap();
    assert_eq!(names(), ["chosen", "later"]);
    drop(first);
    assert_eq!(names(), ["later"]);
}

#[test]
fn every_call_is_counted_once_across_reloads() {
    for &engine in ENGINES {
        let (stack, loader) = (stack(), Loader::new().engine(engine));
        let mut object = load(loader.clone(), "maps").only("contend").unwrap();
        (object.map("table").unwrap().insert(&ZERO, &[0; 16])).unwrap();
        let mut link = object.attach(&stack).unwrap();
        let done = AtomicBool::new(false);
        let calls: u64 = thread::scope(|threads| {
            let callers = [1, 2].map(|id| {
                let (stack, done, mut task) = (&stack, &done, task());
                task.tgid.0 = id;
                threads.spawn(move || {
                    let (file, mut calls) = (file("/etc/motd", 0), 0);
                    while calls == 0 || !done.load(Ordering::Relaxed) {
                        assert_eq!(stack.hooks().file_open(&task, &file), Ok(()));
                        calls += 1;
                    }
                    calls
                })
            });
            let reloads = threads.spawn(|| {
                for _ in 0..3 {
                    let new = load(loader.clone().keep_maps_of(&object), "maps");
                    object = new.only("contend").unwrap();
                    link.replace(&object).unwrap();
                }
            });
            let reloaded = reloads.join();
            done.store(true, Ordering::Relaxed);
            reloaded.unwrap();
            callers.map(|caller| caller.join().unwrap()).iter().sum()
        });
        let count = object.map("counts").unwrap().get(&ZERO).unwrap();
        assert_eq!(count.unwrap(), calls.to_le_bytes());
    }
}

#[test]
fn the_policy_always_comes_from_the_new_object() {
    let loader = Loader::new().assign("second_setting=9");
    let old = load(loader.assign("names[old]=1"), "maps");
    old.assign("initialised=7").unwrap();
    old.assign("counts[0]=5").unwrap();

    let keeping = || Loader::new().keep_maps_of(&old);
    let new = load(keeping().assign("counts[1]=6"), "maps");
    assert_eq!(kept(&new), ["events", "grid", "scratch", "table"]);
    assert_eq!(seen(&new, "globals", open)[..3], [1, 2, 41]);
    assert!(new.map("names").unwrap().keys().unwrap().is_empty());

    let refused = keeping().assign("table[1]={1, 2}").assign("nothing=1");
    assert!(refused.load(&object_file("maps")).is_err());
    assert!(old.map("table").unwrap().keys().unwrap().is_empty());
    let second = old.map("counts").unwrap().get(&1_u32.to_le_bytes());
    assert_eq!(second.unwrap().unwrap(), [0; 8]);
}

#[test]
fn a_map_that_has_changed_starts_empty_with_a_warning() {
    let old = load(Loader::new(), "maps");
    old.assign("table[1]={1, 2}").unwrap();
    let new = load(Loader::new().keep_maps_of(&old), "verdicts");
    assert!(new.map("table").unwrap().keys().unwrap().is_empty());
    assert_eq!(
        new.warnings()[0],
        "map `table` has changed, so it starts empty"
    );
}
