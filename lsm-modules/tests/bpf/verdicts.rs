//! From a program's result, or its fault, to the hook's.

use lsm_modules::Errno;
use lsm_modules::bpf::{Fault, Loader};

use crate::host::*;

#[test]
fn minus_eperm_denies_at_every_cpu_version() {
    for version in 1..=4 {
        for object in on_each_engine(&format!("eperm.v{version}")) {
            let stack = stack();
            let _link = object.attach(&stack).unwrap();
            let open = |owner| stack.hooks().file_open(&task(), &file("/a", owner));
            assert_eq!((open(1000), open(0)), (Ok(()), Err(Errno::EPERM)));
            assert_eq!(object.programs()[0].faults().count(), 0);
        }
    }
}

#[test]
fn only_zero_allows() {
    for object in on_each_engine("verdicts") {
        let (stack, program) = (stack(), object.program("chosen").unwrap());
        let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
        for (result, errno) in [
            (0, 0),
            (-13, 13),
            (-4095, 4095),
            (-4096, 1),
            (1, 1),
            (i32::MIN, 1),
        ] {
            object.set_global("result", &result.to_le_bytes()).unwrap();
            assert_eq!(open(&stack).err(), Errno::new(errno));
        }
        assert!(program.faults().eq([(Fault::BadResult, 3)]));
    }
}

#[test]
fn programs_run_in_order_and_the_first_denial_stands() {
    for object in on_each_engine("verdicts") {
        let stack = stack();
        let attach = |name| object.only(name).unwrap().attach(&stack).unwrap();
        object
            .set_global("result", &(-13_i32).to_le_bytes())
            .unwrap();
        let (denial, _allowance) = (attach("chosen"), attach("later"));
        assert_eq!(
            (open(&stack), int(&object, "later_runs")),
            (Err(Errno::EACCES), 0)
        );
        drop(denial);
        assert_eq!((open(&stack), int(&object, "later_runs")), (Ok(()), 1));
        let _denial = attach("chosen");
        assert_eq!(
            (open(&stack), int(&object, "later_runs")),
            (Err(Errno::EACCES), 2)
        );

        // Where nothing is decided, every program runs.
        let _observers = [attach("on_release"), attach("on_release")];
        stack.hooks().file_release(&task(), &file("/a", 0));
        assert_eq!(int(&object, "later_runs"), 4);
    }
}

#[test]
fn a_fault_denies_and_is_counted_with_its_cause() {
    for &engine in ENGINES {
        let loader = Loader::new().engine(engine).fuel(10_000);
        let (stack, object) = (stack(), loader.load(&object_file("verdicts")).unwrap());
        for (name, cause) in [
            ("spins", Fault::OutOfFuel),
            ("null_value", Fault::OutOfBounds),
            ("next_value", Fault::OutOfBounds),
            ("writes_argument", Fault::ReadOnly),
            ("writes_constant", Fault::ReadOnly),
            ("past_context", Fault::OutOfBounds),
            ("not_a_map", Fault::BadArgument),
            ("overruns_buffer", Fault::OutOfBounds),
            ("recurses", Fault::CallDepth),
        ] {
            let program = object.program(name).unwrap();
            let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
            assert_eq!(
                [open(&stack), open(&stack)],
                [Err(Errno::EPERM); 2],
                "{name}"
            );
            assert_eq!(program.faults().collect::<Vec<_>>(), [(cause, 2)], "{name}");
        }
        object.set_global("knob", &7_u64.to_le_bytes()).unwrap();
        let _link = object.only("recurses").unwrap().attach(&stack).unwrap();
        assert_eq!(open(&stack), Ok(()));
    }
}
