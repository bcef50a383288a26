//! A host whose hook takes assembled programs, in the object that the standard hooks' tests use.

use std::net::SocketAddr;

use lsm_core::inspect::InspectedSet;
use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{Engine, Interface, Loader, Object};

use crate::asm::{Insn, insn};

pub const OBJECT: &[u8] = include_bytes!("../bpf/programs/canvas.bpf.o");

pub const PROBE_READ: i32 = 113;
pub const PROBE_READ_STR: i32 = 115;
pub const STRNCMP: i32 = 182;
pub const LSM_EQUALS: i32 = 0x4c53_0002;
pub const LSM_STARTS_WITH: i32 = 0x4c53_0003;
pub const LSM_ENDS_WITH: i32 = 0x4c53_0004;

/// Every byte that a program must not see is this.
pub const SECRET: u8 = b'~';

#[derive(Inspect)]
pub struct Request<'a> {
    pub small: i8,
    #[inspect(skip)]
    pub _before: [u8; 3],
    pub id: u64,
    pub name: &'a str,
    #[inspect(skip)]
    pub _token: &'a str,
    pub limit: Option<u16>,
    pub peer: Option<SocketAddr>,
    pub body: Option<&'a [u8]>,
}

#[hooks(Security, inspect)]
pub trait Hooks {
    fn mmap_file(
        &self,
        request: &Request<'_>,
        #[inspect(skip)] password: &str,
        key: &str,
        size: i32,
    ) -> Result<(), Errno>;
}

/// A full request, a bare one, and one with NULs. Each text lies between secret bytes.
pub fn requests() -> [(Request<'static>, &'static str); 3] {
    let inside = |text: &'static str| text.trim_matches(char::from(SECRET));
    let request = |name, limit, peer: Option<&str>, body: Option<&'static str>| Request {
        small: -3,
        _before: [SECRET; 3],
        id: 0x0102_0304_0506_0708,
        name: inside(name),
        _token: "~~~~",
        limit,
        peer: peer.map(|peer| peer.parse().unwrap()),
        body: body.map(|body| inside(body).as_bytes()),
    };
    let (v4, v6) = (Some("192.0.2.1:80"), Some("[2001:db8::1%3]:443"));
    [
        (
            request("~~ann~~", Some(9), v4, Some("~~some bytes~~")),
            inside("~~a longer key~~"),
        ),
        (request("~~~~", None, None, None), inside("~~~~")),
        (
            request("~~ann\0x~~", Some(0), v6, Some("~~a\0b~~")),
            inside("~~key\0~~"),
        ),
    ]
}

/// `code` starts with the context in r1, a hash map with 4-byte keys in r2, and the 32 bytes of the
/// global `data` in r6.
pub fn program_for<S: InspectedSet>(code: &[Insn], engine: Engine) -> Object<S> {
    program_with(code, Loader::new().engine(engine))
}

/// The same. The 32 bytes of `constants` are in r7.
pub fn program_with<S: InspectedSet>(code: &[Insn], loader: Loader) -> Object<S> {
    const BLANK: Insn = insn(0xb7, 0, 0, 0, 0x0c0f_fee0);
    let mut bytes = OBJECT.to_vec();
    let start = bytes.windows(8).position(|insn| insn == BLANK).unwrap();
    bytes[start..][..8 * code.len()].copy_from_slice(code.as_flattened());
    let interface = Interface::of::<S>().unwrap();
    let loader = loader.allow_no_header();
    interface
        .load(&loader.allow_addresses().allow_fixed_offsets(), &bytes)
        .unwrap()
}
