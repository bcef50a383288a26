//! The limits on size, nesting and work.

use lsm_core::inspect::with_parts;

use super::{Call, Fault, Request, compile, evaluate, request, run};

/// What goes before and after the middle at each level, the middle, and the most levels that load.
const NESTS: [(&str, &str, &str, usize); 10] = [
    ("(", ")", "true", 32),
    ("!(false || true && ", ")", "true", 32),
    ("tries.exists(t, false || true && ", ")", "true", 32),
    (
        "(false || true && size > 1u + 2u * size ? true : ",
        ")",
        "true",
        30,
    ),
    ("[", "][0]", "true", 32),
    ("{1: ", "}[1]", "true", 32),
    ("size == 0 ? true : ", "", "true", 63),
    ("", " == true", "true", 64),
    ("", ".lowerAscii()", "key", 31),
    ("!", "", "true", 64),
];

#[test]
fn nesting_is_refused_before_it_can_overflow_a_stack() {
    let check = || {
        for (before, after, middle, most) in NESTS {
            let end = if middle == "key" { " != ''" } else { "" };
            let nest = |n| format!("{}{middle}{}{end}", before.repeat(n), after.repeat(n));
            let deepest = compile(&nest(most)).unwrap_or_else(|m| panic!("{before}{after} {m:?}"));
            assert_eq!(run(&deepest, &request()), Ok(true), "{before}{after}");
            for levels in [most + 1, 10_000] {
                let mistake = compile(&nest(levels)).err().expect(before);
                assert!(mistake.message.contains("may nest"), "{mistake:?}");
            }
        }
        // Each loop wraps the variable of the one outside it.
        let wrapped = |loops: usize, lists: usize| {
            let each = format!("[{}x{}].all(x, ", "[".repeat(lists), "]".repeat(lists));
            compile(&format!(
                "[key].all(x, {}x == x){}",
                each.repeat(loops),
                ")".repeat(loops)
            ))
        };
        assert_eq!(run(&wrapped(15, 2).unwrap(), &request()), Ok(true));
        assert!(wrapped(15, 15).err().unwrap().message.contains("may nest"));
        let pattern = format!("key.matches('{}a{}')", "(".repeat(15), ")*".repeat(15));
        let deepest = format!(
            "{}{pattern}{}",
            "tries.exists(t, ".repeat(31),
            ")".repeat(31)
        );
        assert_eq!(run(&compile(&deepest).unwrap(), &request()), Ok(true));

        for unbalanced in ["(]", ")(", "a{b:", "a ? ", "a : ", "1 + 1, ", "a.", "[?"] {
            assert!(compile(&unbalanced.repeat(10_000)).is_err());
        }
    };
    // An optimised build needs far less.
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_condition_may_be_wide_but_not_endless() {
    let numbers: Vec<_> = (-10_000..0).map(|n: i32| n.to_string()).collect();
    let list = format!("offset in [{}]", numbers.join(", "));
    let chain = format!("offset == {}", numbers.join(" || offset == "));
    assert_eq!(evaluate(&list, &request()), Ok(true));
    assert_eq!(evaluate(&chain, &request()), Ok(true));

    let refusal = |text: &str| compile(text).err().unwrap().message;
    assert!(refusal(&format!("true{}", " ".repeat(1 << 20))).contains("at most"));
    assert!(refusal(r"key.matches(r'(\pL{1000}){1000}')").contains("too large"));
    assert!(refusal(&[r"key.matches(r'\pL{15}')"; 100].join("||")).contains("patterns may take"));
    for class in [r"\p{Any}", r"[a-\x{10ffff}]", r"[a\W]", "[a[:^digit:]]"] {
        let text = format!("key.matches(r'(?i){}')", class.repeat(500));
        assert!(refusal(&text).contains("too many wide classes"), "{class}");
    }
    assert!(refusal(&"tries.all(1, true) ||\n".repeat(40_000)).contains("a name for each"));
}

fn large() -> Request {
    let mut request = request();
    request.key = "k".repeat(1 << 20);
    request.client.groups = vec!["g".into(); 1000];
    request
}

#[test]
fn running_out_of_work_is_never_absorbed() {
    let request = large();
    for body in [
        "client.groups.exists(b, b == 'x')",
        "'x' in client.groups",
        "a + 'x' in client.groups",
        "client.groups != client.groups",
        "size(client.groups + ['x']) == 0",
        "key != key",
        "key < key",
        "size(key) == 0",
        "key.contains('x')",
        "!key.startsWith(key)",
        "key + key == ''",
        "key in ['x']",
        "key in limits",
        "size({key: 1}) == 0",
        "key.matches('x')",
    ] {
        let costly = format!("client.groups.exists(a, {body})");
        let text = format!("[1].all(i, {costly} && false) || true");
        assert_eq!(evaluate(&text, &request), Err(Fault::Work), "{body}");
    }
    let slow_pattern = "key.matches('k.{100}x')";
    assert_eq!(evaluate(slow_pattern, &request), Err(Fault::Work));
    let one_pass = "key.matches('^k+$') && !key.contains('x')";
    assert_eq!(evaluate(one_pass, &request), Ok(true));
}

/// Each read of this value makes a copy, which lasts as long as the call.
#[test]
fn the_text_of_a_hosts_element_is_paid_for() {
    #[derive(lsm_core::Inspect)]
    struct Sent {
        turns: Vec<u16>,
        headers: http::HeaderMap,
    }
    let mut value = vec![b'a'; 1 << 20];
    value[0] = 0xff;
    let (name, value) = (http::header::ACCEPT, value.try_into().unwrap());
    let sent = Sent {
        turns: vec![0; 40],
        headers: [(name, value)].into_iter().collect(),
    };
    for body in [
        "headers.accept[0] == ''",
        "headers.accept.exists(v, v == '')",
        "size(headers.accept + []) == 0",
    ] {
        assert_eq!(evaluate(body, &sent), Ok(false));
        let text = format!("turns.exists(t, {body})");
        assert_eq!(evaluate(&text, &sent), Err(Fault::Work), "{body}");
    }
}

#[test]
fn the_rules_of_a_call_share_its_work() {
    let [costly, cheap] = ["size(key) > 0", "true"].map(|text| compile(text).unwrap());
    with_parts(&large(), |parts, kept| {
        let mut call = Call::new(parts, kept);
        let passed = (0..100).take_while(|_| costly.holds(&mut call) == Ok(true));
        assert_eq!(passed.count(), 1_000_000 / ((1 << 20) / 32));
        assert_eq!(cheap.holds(&mut call), Err(Fault::Work));
    });
}
