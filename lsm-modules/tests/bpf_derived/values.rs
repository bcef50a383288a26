//! What a C program reads of each kind of value.

use std::net::{IpAddr, SocketAddr};

use lsm_core::{Inspect, Stack, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{Fault, Interface, Loader, Object};

use crate::clang::{compile, seen};
use crate::{ENGINES, stack};

#[derive(Clone, Copy, Inspect)]
enum Role {
    Nobody = -1,
    ReadOnly = 4,
}

#[derive(Clone, Copy, Inspect)]
#[repr(u64)]
enum Path {
    Far = 1 << 40,
}

#[derive(Inspect)]
struct Pair<T>(T, T);

#[derive(Inspect)]
struct HTTPClient {
    int: i8,
    r#type: u16,
    trusted: bool,
    role: Role,
    path: Path,
    wide: i128,
    small: Pair<u8>,
    large: Pair<i64>,
    #[inspect(skip)]
    _token: u64,
}

type Four<T> = Pair<Pair<T>>;

#[hooks(Security, inspect)]
trait Hooks {
    fn numbers(&self, client: &HTTPClient, role: Role, low: i16, all: u128) -> Result<(), Errno>;
    fn addresses(&self, ip: IpAddr, peer: SocketAddr) -> Result<(), Errno>;
    fn options(
        &self,
        number: Option<u32>,
        text: Option<&str>,
        twice: Option<Option<i8>>,
    ) -> Result<(), Errno>;
    fn texts(&self, key: &str, value: &[u8]) -> Result<(), Errno>;
    fn many(&self, all: &Four<Four<Four<u32>>>, last: u8) -> Result<(), Errno>;
}

fn with_program(source: &str, check: impl Fn(&Stack<Security>, &Object<Security>)) {
    let bytes = compile::<Security>(&format!("WITNESS;\n{source}"));
    let bytes = bytes.unwrap_or_else(|complaint| panic!("{complaint}"));
    let (stack, interface) = (stack(), Interface::of::<Security>().unwrap());
    for &engine in ENGINES {
        let object = interface
            .load(&Loader::new().engine(engine), &bytes)
            .unwrap();
        let _link = object.attach_to(&stack).unwrap();
        check(&stack, &object);
    }
}

#[test]
#[ignore = "needs clang"]
fn integers_enums_and_structs() {
    let source = r#"SEC("lsm/numbers")
        int BPF_PROG(p, struct http_client *c, enum role role, __s16 low, struct lsm_u128 *all, int ret) {
            SEE(c->int_); SEE(c->type); SEE(c->trusted); SEE(c->role == ROLE_NOBODY);
            SEE(c->path == PATH_FAR); SEE(c->wide.low); SEE(c->wide.high);
            SEE(c->small._1); SEE(BPF_CORE_READ(c, large._0));
            SEE(role == ROLE_READ_ONLY); SEE(low); SEE(all->low); SEE(all->high); SEE(ret);
            return 0;
        }"#;
    let client = HTTPClient {
        int: -2,
        r#type: 65_535,
        trusted: true,
        role: Role::Nobody,
        path: Path::Far,
        wide: -5,
        small: Pair(1, 200),
        large: Pair(-9, 0),
        _token: 7,
    };
    with_program(source, |stack, object| {
        let verdict = stack
            .hooks()
            .numbers(&client, Role::ReadOnly, -7, 3 << 64 | 2);
        let expected = vec![-2, 65_535, 1, 1, 1, -5, -1, 200, -9, 1, -7, 2, 3, 0];
        assert_eq!((verdict, seen(object)), (Ok(()), expected));
    });
}

#[test]
#[ignore = "needs clang"]
fn an_ipv4_address_reads_the_same_in_both_spellings() {
    let source = r#"SEC("lsm/addresses")
        int BPF_PROG(p, struct lsm_ip_addr *ip, struct lsm_socket_addr *peer) {
            SEE(ip->version); SEE(__builtin_bswap32(ip->v4));
            SEE(ip->v6[0]); SEE(ip->v6[11]); SEE(ip->v6[15]);
            SEE(peer->ip.version); SEE(peer->port); SEE(peer->scope_id);
            return 0;
        }"#;
    with_program(source, |stack, object| {
        let see = |ip: &str, peer: &str| {
            let verdict = stack
                .hooks()
                .addresses(ip.parse().unwrap(), peer.parse().unwrap());
            verdict.map(|()| seen(object)).unwrap()
        };
        let v4 = [4, 0xc000_0201, 0, 0xff, 1, 4, 80, 0];
        assert_eq!(see("192.0.2.1", "192.0.2.9:80"), v4);
        assert_eq!(see("::ffff:192.0.2.1", "[::ffff:192.0.2.9]:80"), v4);
        assert_eq!(
            see("2001:db8::7", "[fe80::1%3]:443"),
            [6, 0, 0x20, 0, 7, 6, 443, 3]
        );
    });
}

#[test]
#[ignore = "needs clang"]
fn none_is_null_and_reading_it_denies() {
    let source = r#"SEC("lsm/options")
        int BPF_PROG(p, __u32 *number, const char *text, __s8 **twice) {
            SEE(text ? text[0] : -1); SEE(lsm_len(text));
            SEE(!twice ? 100 : !*twice ? 101 : **twice);
            SEE(*number);
            return 0;
        }"#;
    with_program(source, |stack, object| {
        let see = |number, text, twice| (stack.hooks().options(number, text, twice), seen(object));
        assert_eq!(
            see(Some(7), Some("ab"), Some(Some(-3))),
            (Ok(()), vec![97, 2, -3, 7])
        );
        assert_eq!(
            see(Some(0), Some(""), Some(None)),
            (Ok(()), vec![0, 0, 101, 0])
        );
        assert_eq!(see(Some(0), None, None), (Ok(()), vec![-1, 0, 100, 0]));
        assert_eq!(see(None, None, None).0, Err(Errno::EPERM));
    });
}

#[test]
#[ignore = "needs clang"]
fn a_string_with_a_nul_does_not_pass_for_its_prefix() {
    // Each allows only "pub".
    for test in [
        "key[0] == 'p' && key[1] == 'u' && key[2] == 'b' && !key[3]",
        "bpf_probe_read_kernel_str(&word, 8, key) > 0 && word == 0x627570",
        "!bpf_strncmp(key, 16, \"pub\")",
        "!bpf_strncmp(key, 4, \"pub\")",
        "!bpf_probe_read_kernel(&word, 4, key) && word == 0x627570",
        "bpf_probe_read_kernel_str(&word, 8, value) > 0 && word == 0x627570",
    ] {
        let source = format!(
            r#"SEC("lsm/texts") int BPF_PROG(p, const char *key, const __u8 *value) {{
                __u64 word = 0;
                SEE(lsm_len(key) + word); SEE(lsm_len(value));
                return {test} ? 0 : -EACCES;
            }}"#
        );
        with_program(&source, |stack, object| {
            let call = |key: &str| stack.hooks().texts(key, key.as_bytes());
            assert_eq!(
                (call("pub"), call("public")),
                (Ok(()), Err(Errno::EACCES)),
                "{test}"
            );
            assert_eq!(call("pub\0secret"), Err(Errno::EPERM), "{test}");
            assert_eq!(seen(object), [3, 3, 6, 6, 10, 10]);
            assert!(object.programs()[0].faults().eq([(Fault::InnerNul, 1)]));
        });
    }
}

#[test]
#[ignore = "needs clang"]
fn a_hook_may_have_many_fields() {
    fn four<T>(mut make: impl FnMut() -> T) -> Four<T> {
        Pair(Pair(make(), make()), Pair(make(), make()))
    }
    let source = r#"SEC("lsm/many") int BPF_PROG(p, struct pair_in_many_all *all, __u8 last) {
            SEE(all->_0._0._0._0._0._1); SEE(all->_1._1._1._1._1._1); SEE(last);
            return 0;
        }"#;
    let mut numbers = 0..;
    let all = four(|| four(|| four(|| numbers.next().unwrap())));
    with_program(source, |stack, object| {
        assert_eq!(
            (stack.hooks().many(&all, 99), seen(object)),
            (Ok(()), vec![1, 63, 99])
        );
    });
}

#[test]
#[ignore = "needs clang"]
fn a_skipped_field_cannot_be_named() {
    let interface = Interface::of::<Security>().unwrap();
    let btf = String::from_utf8_lossy(interface.btf());
    assert!(btf.contains("trusted") && !btf.contains("token"));
    assert!(!interface.header().contains("token"));

    let source = r#"struct http_client___mine { __u64 _token; } __attribute__((preserve_access_index));
        SEC("lsm/numbers") int BPF_PROG(p, struct http_client___mine *c) { return c->_token; }"#;
    let refused = interface.load(&Loader::new(), &compile::<Security>(source).unwrap());
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("field `_token`"), "{error}");
}

#[test]
#[ignore = "needs clang"]
fn a_helper_that_needs_a_task_is_refused() {
    let source = r#"SEC("lsm/texts") int BPF_PROG(p) { return bpf_get_current_uid_gid(); }"#;
    let interface = Interface::of::<Security>().unwrap();
    let refused = interface.load(&Loader::new(), &compile::<Security>(source).unwrap());
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("bpf_get_current_uid_gid"), "{error}");
}
