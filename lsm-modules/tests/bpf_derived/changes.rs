//! An object built for one version of a host, loaded in another.

use std::sync::LazyLock;

use lsm_core::inspect::InspectedSet;
use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{Error, Interface, Loader, Object};

use crate::clang::compile;
use crate::{ENGINES, stack};

macro_rules! host {
    ($version:ident, $variants:tt, $fields:tt, ($($parameters:tt)*)) => {
        #[allow(dead_code)]
        mod $version {
            use super::*;

            #[derive(Inspect)]
            pub enum Role $variants

            #[derive(Inspect)]
            pub struct Client $fields

            #[hooks(Security, inspect)]
            pub trait Hooks {
                fn set(&self, $($parameters)*) -> Result<(), Errno>;
            }
        }
    };
}

host!(first, { Guest, Admin }, { id: u64, role: Role, quota: Option<u64> },
    (client: &Client, size: u64, age: u64));
host!(grown, { Guest, Admin, Robot },
    { pub name: String, pub quota: Option<u64>, pub role: Role, pub flag: bool, pub id: u64 },
    (client: &Client, size: u64, age: u64, more: u8));
host!(longer, { Guest, Admin }, { id: u64, role: Role, quota: Option<u64> },
    (client: &Client, size: u64, age: u64, more: u8));
host!(swapped, { Guest, Admin }, { id: u64, role: Role, quota: Option<u64> },
    (client: &Client, age: u64, size: u64));
host!(hidden, { Guest, Admin }, { id: u64, role: Role, quota: Option<u64> },
    (client: &Client, #[inspect(skip)] size: u64, age: u64));
host!(renumbered, { Robot, Guest, Admin }, { id: u64, role: Role, quota: Option<u64> },
    (client: &Client, size: u64, age: u64));
host!(skipped, { Guest, Admin }, { #[inspect(skip)] id: u64, role: Role, quota: Option<u64> },
    (client: &Client, size: u64, age: u64));
host!(retyped, { Guest, Admin }, { id: u64, role: Role, quota: Option<String> },
    (client: &Client, size: u64, age: u64));
host!(signed, { Guest, Admin }, { id: i64, role: Role, quota: Option<u64> },
    (client: &Client, size: u64, age: u64));

fn load<S: InspectedSet>(loader: &Loader) -> Result<Object<S>, Error> {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let source = r#"SEC("lsm/set") int BPF_PROG(p, struct client *c, __u64 size) {
            return c->id > 1 && c->role == ROLE_GUEST && c->quota && size > *c->quota ? -EACCES : 0;
        }"#;
        compile::<first::Security>(source).unwrap()
    });
    Interface::of::<S>()?.load(loader, &BUILT)
}

#[test]
#[ignore = "needs clang"]
fn an_object_survives_new_and_reordered_fields() {
    use grown::{Client, Role, Security};
    let stack = stack::<Security>();
    for &engine in ENGINES {
        let object = load::<Security>(&Loader::new().engine(engine)).unwrap();
        let _link = object.attach_to(&stack).unwrap();
        let set = |id, role, size| {
            let (name, quota, flag) = ("ann".into(), Some(64), true);
            stack.hooks().set(
                &Client {
                    name,
                    quota,
                    role,
                    flag,
                    id,
                },
                size,
                0,
                0,
            )
        };
        assert_eq!(set(2, Role::Guest, 65), Err(Errno::EACCES));
        let allowed = [
            set(2, Role::Guest, 64),
            set(1, Role::Guest, 65),
            set(2, Role::Admin, 65),
        ];
        assert_eq!(allowed, [Ok(()); 3]);
    }
}

#[test]
#[ignore = "needs clang"]
fn what_names_cannot_mend_is_refused() {
    fn refused<S: InspectedSet>(reason: &str) {
        let error = load::<S>(&Loader::new()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    refused::<swapped::Security>("built for other arguments");
    refused::<hidden::Security>("built for other arguments");
    refused::<renumbered::Security>("`enum role ROLE_GUEST` was 0 and is now 1");
    refused::<skipped::Security>("field `id` of `struct client`");
    refused::<retyped::Security>("`struct client quota` was __u64 * and is now char *");
    refused::<signed::Security>("`struct client id` was __u64 and is now __s64");
}

#[test]
#[ignore = "needs clang"]
fn a_new_parameter_never_passes_for_the_previous_result() {
    let loads = |body: &str| {
        let source = format!(
            r#"
            __u32 chosen = 3;
            RING(events, 4096);
            MAP(kept, ARRAY, __u32, __u64 *, 1);
            struct walk {{ __u64 *words, found; }};
            #define FUNCTION static __noinline __attribute__((unused))
            FUNCTION __u64 word(__u64 *words, __u32 at) {{ return words[at]; }}
            FUNCTION __u64 size(__u64 *words) {{ return words[1]; }}
            FUNCTION long last(__u64 i, struct walk *w) {{ w->found = w->words[3]; return 0; }}
            SEC("lsm/set") int p(__u64 *ctx) {{ {body} }}"#
        );
        let object = compile::<first::Security>(&source).unwrap();
        let same = Interface::of::<first::Security>().unwrap();
        // One of them keeps the context's address in a map.
        let loader = Loader::new().allow_addresses();
        same.load(&loader, &object).unwrap();

        let host = Interface::of::<longer::Security>().unwrap();
        let error = host.load(&loader, &object).err();
        if let Some(error) = &error {
            assert!(error.to_string().contains("other arguments"), "{error}");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object).unwrap();
        let report = loader.check_against(host.btf(), &file).unwrap();
        assert_eq!(report.obstacles.is_empty(), error.is_none(), "{body}");
        error.is_none()
    };
    let refused = [
        "return ctx[3] ? 0 : -1;",
        "return ctx[chosen] ? 0 : -1;",
        "return word(ctx, 1) + word(ctx, 3) ? 0 : -1;",
        "__u64 *volatile saved = ctx; chosen = size(ctx); return saved[3] ? 0 : -1;",
        "__u64 w[4]; bpf_probe_read_kernel(w, sizeof(w), ctx); return w[3] ? 0 : -1;",
        "return bpf_ringbuf_output(&events, ctx, 32, 0);",
        "struct walk w = { ctx }; bpf_loop(1, last, &w, 0); return w.found ? 0 : -1;",
        "__u32 k = 0; bpf_map_update_elem(&kept, &k, &ctx, 0);
            __u64 **p = bpf_map_lookup_elem(&kept, &k); return p && (*p)[3] ? 0 : -1;",
        "struct { __u64 first, *words; } a = { 0, ctx }, b;
            bpf_probe_read_kernel(&b, sizeof(b), &a); return b.words[3] ? 0 : -1;",
    ];
    assert_eq!(
        Vec::from_iter(refused.into_iter().filter(|b| loads(b))),
        [""; 0]
    );
    for body in [
        "return ctx[2] ? 0 : -1;",
        "return size(ctx) + ((struct client *)ctx[0])->id ? 0 : -1;",
        "__u64 *volatile saved = ctx; chosen = size(ctx); return saved[2] ? 0 : -1;",
        "return *((struct client *)ctx[0])->quota > chosen ? -1 : 0;",
    ] {
        assert!(loads(body), "{body}");
    }
}
