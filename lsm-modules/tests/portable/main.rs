//! A host that boots with `portable()` lives under a filter that kills, whatever it loads first.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#![cfg(all(feature = "audit", feature = "bpf-jit", feature = "selinux"))]

mod filter;
#[allow(dead_code)]
#[path = "../bpf/host.rs"]
mod host;

use std::{io, thread};

use lsm_core::Stack;
use lsm_modules::audit::{self, Audit};
use lsm_modules::bpf::{self, Engine, Loader, Object};
use lsm_modules::record::{Log, Message, Outcome};
use lsm_modules::selinux::{self, FileContexts, Policy, Selinux, Server};
use lsm_modules::{Errno, Security};

fn boot(portable: bool) -> &'static Stack<Security> {
    let log = Log::to_writer(io::sink()).unwrap();
    let builder = Stack::<Security>::builder()
        .module_with(|cx| bpf::Config::new().init(cx))
        .module_with(|cx| selinux::Config::embedded().init(cx))
        .module_with(|cx| audit::Config::new(log).init(cx));
    match portable {
        true => builder.portable().boot_stack().unwrap(),
        // Only the modules are to trip the filter, and not patching.
        false => Box::leak(Box::new(builder.build().unwrap())),
    }
}

fn load() -> Object {
    Loader::new().load(&host::object_file("eperm.v3")).unwrap()
}

fn enforce(stack: &Stack<Security>, object: &Object) {
    let _link = object.attach(stack).unwrap();
    let verdict = thread::scope(|scope| scope.spawn(|| host::open(stack)).join().unwrap());
    assert_eq!(verdict, Err(Errno::EPERM));
}

fn reload(server: &Server) {
    server.reload(Policy::embedded()).unwrap();
}

/// Takes the steps that `order` names, and then replaces everything that can be replaced.
fn serve(order: &str) {
    let (mut object, mut server) = (None, None);
    for step in order.split(' ') {
        match step {
            "object" => object = Some(load()),
            "policy" => reload(server.insert(Server::new(Policy::embedded()))),
            _ => _ = boot(true),
        }
    }
    let stack = Stack::<Security>::booted().unwrap();
    for object in [object.unwrap(), load()] {
        enforce(stack, &object);
        assert_eq!(object.programs()[0].engine(), Engine::Interpreter);
    }
    let selinux: &Selinux = stack.module().unwrap();
    reload(&server.unwrap());
    reload(selinux.server());
    selinux.set_file_contexts(FileContexts::embedded());
    let audit: &Audit = stack.module().unwrap();
    audit.apply(None, "-w /etc/motd -p r").unwrap();
}

#[test]
fn a_portable_host_is_not_killed() {
    if let Some(order) = filter::enter() {
        return serve(&order);
    }
    for order in [
        "boot object policy",
        "object boot policy",
        "policy boot object",
        "object policy boot",
    ] {
        assert_eq!(filter::run(order), Ok(()), "{order}");
    }
}

#[test]
fn the_filter_kills_any_other_host() {
    match filter::enter().as_deref() {
        Some("boot") => _ = boot(false),
        Some(_) => {
            _ = bpf::Loader::new()
                .engine(Engine::Jit)
                .load(&host::object_file("eperm.v3"))
        }
        None => assert_eq!(
            ["boot", "insist"].map(filter::run),
            [Err("membarrier"), Err("PROT_EXEC")]
        ),
    }
}

/// The only test here that sets modules up in the parent.
#[test]
fn an_object_that_was_loaded_before_an_ordinary_boot_is_compiled() {
    let object = load();
    enforce(boot(false), &object);
    assert_eq!(object.programs()[0].engine(), Engine::Jit);
}

#[test]
fn a_log_that_stalls_and_loses_records_opens_no_file_and_starts_no_thread() {
    let set_up = || {
        let (reader, writer) = io::pipe().unwrap();
        (Log::to_writer(writer).unwrap(), Log::to_consumer(), reader)
    };
    let Some((_, logs)) = filter::enter_after(set_up) else {
        return assert_eq!(filter::run(filter::LOGGING), Ok(()));
    };
    for log in [&logs.0, &logs.1.0] {
        while log.lost() == 0 {
            log.write(None, &Message::new(Outcome::Failure));
        }
    }
    // The exit has records to give up on, too.
    std::process::exit(0)
}
