//! What conditions mean on the host's types.

use lsm_core::Inspect;
use lsm_core::inspect::{Kept, Type, Visitor, with_parts};
use serde_json::json;

use super::super::parts_from_json;
use super::{Call, Fault, Request, compile, evaluate, lines, parameters, request, run};

const TRUTHS: &str = r#"
    size > 64 && size == 100 && 100.0 == size && size > -1 && 99.5 < size && !(size < 100u)
    offset < 0u && offset < size && offset == -5 && -6 < offset && offset <= 18446744073709551615u
    size * 2u - 1u == 199u && offset / 2 == -2 && offset % 2 == -1 && int(size) + offset == 95
    wide[0] == 18446744073709551615u && wide.`1` == -9223372036854775808
    !(wide[0] < 18446744073709551616.0) && wide[0] in [18446744073709551616.0]
    9007199254740993 != 9007199254740992u && 9007199254740992.0 in [9007199254740993] && 1.5 in [1.5]
    ratio != ratio && !(ratio < 1 || ratio >= 1 || 1u > ratio || ratio in [0.0 / 0.0, 1.0])
    size in [1, 100.0] && size in {100: 1} && !(offset in [5, 18446744073709551611u]) && -0.0 in [0]
    size(key) == 9 && bytes(key).size() == 10 && size(value) == 5
    key.startsWith("prod/") && key.endsWith("é") && key.contains("/C") && !key.endsWith("long prod/Café")
    key.lowerAscii() == "prod/café" && "É".lowerAscii() == "É" && key + "!" > key
    value.startsWith(b"\xff") && value.endsWith(b"bc") && value.contains(b"\x00") && value != b""
    letter == "é" && letter in ["é"] && letter != "e"
    age > duration("1.5m") && age == duration("1m30s500ms") && string(age) == "90.5s"
    duration("-.5h") == duration("-1800s") && duration("0") == duration("0.9ns") && string(duration("-10ms")) == "-0.01s"
    when == timestamp("1970-01-01T01:29:59.5+01:30") && int(when) == -1
    string(when + age) == "1970-01-01T00:01:30Z" && string(when) == "1969-12-31T23:59:59.5Z"
    access == "Read" && "Write" != access && access in ["Read"] && string(access) == "Read"
    command == "Set" && has(command.Set) && !has(command.Get) && command.Set.seconds == 60
    commands[1].Get == "a" && commands.exists(c, c.Set.key == "b") && "Ping" in commands
    !client.admin && "ops" in client.groups && !("op" in client.groups) && client.groups[1u] == "ops"
    client.groups == ["dev", "ops"] && client.groups + [key] == ["dev", "ops", "prod/Café"]
    ["x", "prod/"].exists(p, key.startsWith(p)) && [key + "a"].all(a, [key, a].exists(b, a == b))
    client.groups.all(key, key.size() == 3) && {key: size}[key] == 100 && (size > 1 ? key : "") == key
    cidr("10.0.0.0/8").containsIP(client.address) && !cidr("::/0").containsIP(client.address)
    client.address.ip == ip("10.1.2.3") && client.address.port == 4000 && client.address.family() == 4
    string(client.address) == "10.1.2.3:4000" && client.address.ip in [ip("10.1.2.3")]
    ip("127.0.0.1") in client.proxies && client.proxies[0].isLoopback() && client.proxies[1].family() == 6
    !has(owner) && has(quota) && quota == 3 && quota + 1u == 4u
    has(client.certificate) && !has(client.certificate.issuer) && client.certificate.subject == "ann"
    !has(parent.issuer) && !(has(parent) && parent.subject == "x")
    limits.get == 10 && limits["set"] == 2 && has(limits.get) && !has(limits.del) && "set" in limits
    limits == {"set": 2, "get": 10} && limits != {"set": 2, "del": 10} && limits.all(k, limits[k] > 1)
    by_access["Write"].issuer == "ca" && by_access.Write.subject == "bob" && !("Read" in by_access)
    443 in ports && 80.0 in ports && !(65616 in ports) && !(80.5 in ports) && size(ports) == 2
    -1 in tries && tries.exists(t, !has(t)) && tries.exists(t, t < 0) && !tries.all(t, t > 0)
    (owner == "x" || true) && (true || owner == "x") && !(owner == "x" && false)
"#;

#[test]
fn every_type_can_be_read() {
    for text in lines(TRUTHS) {
        assert_eq!(evaluate(text, &request()), Ok(true), "{text}");
    }
}

const FAULTS: &[(Fault, &str)] = &[
    (
        Fault::Absent,
        r#"owner == "x"
        owner != "x"
        !owner.startsWith("x") && true
        parent.subject != ""
        client.certificate.issuer in ["ca"]
        command.Get == "k"
        tries.all(t, t < 0)
        5 in tries"#,
    ),
    (Fault::Hidden, "token != 'x' \n size(token) == 0"),
    (
        Fault::Overflow,
        "huge[0] > 0 \n huge[1] < 0 \n forever > age \n size - 101u > 0 \n uint(offset) > 0
        int(ratio) == 0 \n -wide[1] > 0 \n wide[1] % -1 == 0 \n double('1e99' + string(size)) > 0",
    ),
    (
        Fault::DivisionByZero,
        "size / 0u > 0 || false \n 1 % 0 == 0",
    ),
    (
        Fault::NoSuchKey,
        "limits.del > 0 \n client.groups[2] == '' \n client.groups[offset] == ''
        by_access.Read.subject == '' \n has(by_access.Read.issuer)",
    ),
    (Fault::RepeatedKey, "size({size: 1, 100: 2}) == 2"),
    (
        Fault::Conversion,
        "string(value) == '' \n int(key) == 0 \n cidr('::/0').containsIP(key)",
    ),
    (
        Fault::WrongType,
        "[1, 'a'].all(x, x < 2) \n ['10.0.0.1', 1][0].isLoopback() \n ['::1', 1][0].ip() == ip('::2')
        cidr('::/1').containsIP([cidr('ff00::/8'), 1][0]) \n ip([cidr('::/1'), 1][0]) == ip('::2')",
    ),
];

#[test]
fn what_cannot_be_known_is_an_error() {
    for &(fault, table) in FAULTS {
        for text in lines(table) {
            assert_eq!(evaluate(text, &request()), Err(fault), "{text}");
        }
    }
}

#[test]
fn a_parameter_may_have_a_name_that_cel_reserves() {
    #[derive(Inspect)]
    struct Reserved {
        namespace: &'static str,
        r#in: Option<u8>,
    }
    let (namespace, r#in) = ("a", None);
    let text = "__namespace__ == 'a' && !has(__in__)";
    assert_eq!(evaluate(text, &Reserved { namespace, r#in }), Ok(true));
}

#[test]
fn a_lying_inspect_is_an_error() {
    /// Gives `N` pieces of text for an optional integer.
    struct Liar<const N: usize>;
    impl<const N: usize> Inspect for Liar<N> {
        const TYPE: Type = <Option<u32>>::TYPE;
        fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
            (0..N).for_each(|_| visitor.str("1"));
        }
    }
    #[derive(Inspect)]
    struct Lie<const N: usize> {
        n: Liar<N>,
        all: [Liar<N>; 1],
    }
    for text in [
        "n == 1",
        "n != n",
        "!has(n)",
        "!(1 in all)",
        "all.all(x, has(x))",
    ] {
        let [n, few] = [Liar::<2>, Liar];
        assert_eq!(evaluate(text, &Lie { n, all: [few] }), Err(Fault::Invalid));
        let [n, many] = [Liar::<3>, Liar];
        assert_eq!(evaluate(text, &Lie { n, all: [many] }), Err(Fault::Invalid));
    }
}

#[test]
fn patterns_mean_what_they_do_in_re2() {
    for (pattern, found, not_found) in [
        (r"^\d+$", "42", "٤٢"),
        (r"^\w$", "_", "é"),
        (r"^[\W]$", "é", "a"),
        (r"^[^\D]$", "4", "٤"),
        (r"\s", "\x0c", "\x0b\u{a0}"),
        (r"\bb", "éb", "ab"),
        (r"a\B", "ab", "aé"),
        (r"^.$", "🐱", "\n"),
        (r"a$", "ba", "a\n"),
        (r"(?i)^é{2,3}?$", "Éé", "é"),
        (r"^\pL\p{Greek}\P{Lu}[[:alpha:]]$", "éπéa", "éπéé"),
    ] {
        let text = format!("key.matches(r'{pattern}')");
        for (key, expected) in [(found, true), (not_found, false)] {
            let request = Request {
                key: key.into(),
                ..request()
            };
            assert_eq!(evaluate(&text, &request), Ok(expected), "{pattern} {key}");
        }
    }
    let read_differently = r"[a[b]] [a&&b] [a--b] [--a] []-a] (?x)a (?u:a) (?R)a \<a \b{start}a
        \u0041 a++ a{01} a{1001} \p{sc=Greek} \p{Alphabetic} \pC [[:word]] \1 \Qa\E";
    for pattern in read_differently.split_whitespace().chain(["a{1, 2}"]) {
        let mistake = compile(&format!("key.matches(r'{pattern}')")).err();
        assert!(mistake.expect(pattern).message.starts_with("bad pattern"));
    }
}

#[test]
fn a_call_in_json_is_judged_as_the_hosts_is() {
    let call = json!({
        "key": "prod/Café", "value": [255, 0, 97, 98, 99], "size": 100, "offset": -5, "ratio": "NaN",
        "letter": "é", "wide": [u64::MAX, i64::MIN], "age": "90.5s", "forever": "1s",
        "when": "1969-12-31T23:59:59.5Z", "access": "Read", "quota": 3, "parent": null,
        "commands": ["Ping", {"Get": "a"}, {"Set": {"key": "b", "seconds": 2}}],
        "command": {"Set": {"key": "k", "seconds": 60}},
        "client": {
            "admin": false, "groups": ["dev", "ops"], "address": "[::ffff:10.1.2.3]:4000",
            "proxies": ["::ffff:127.0.0.1", "::2"], "certificate": {"subject": "ann"},
        },
        "limits": {"get": 10, "set": 2}, "by_access": {"Write": {"subject": "bob", "issuer": "ca"}},
        "ports": [80, 443], "tries": [null, -1],
    });
    let arena = bumpalo::Bump::new();
    let parts = parts_from_json(&arena, parameters::<Request>(), &call).unwrap();
    let holds = |text| (compile(text).unwrap()).holds(&mut Call::new(parts, &Kept::new()));
    for text in lines(TRUTHS) {
        assert_eq!(holds(text), Ok(true), "{text}");
    }
    assert_eq!(holds("token == ''"), Err(Fault::Invalid));

    for (call, error) in [
        (json!([]), "the call must be an object"),
        (json!({"size": -1}), "`size` is not a valid uint"),
        (json!({"ports": [65536]}), "`ports[0]` is not a valid uint"),
        (json!({"key": 1}), "`key` is not a valid string"),
        (
            json!({"access": "read"}),
            "`access` is not a valid Access; did you mean `Read`?",
        ),
        (
            json!({"client": {"group": []}}),
            "there is no `client.group`; did you mean `groups`?",
        ),
    ] {
        let result = parts_from_json(&arena, parameters::<Request>(), &call);
        assert_eq!(result.err().as_deref(), Some(error));
    }
}

#[test]
fn a_leading_comparison_of_integers_can_decide_alone() {
    for (text, is_decided) in [
        ("size < 100", true),
        ("0 <= offset && owner == 'x'", true),
        ("access == 'Read'", false),
        ("size > 64 && false", false),
        ("size < 100 || true", false),
        ("!(size < 100 && true)", false),
        // Too far into the arguments.
        ("quota == 0", false),
    ] {
        let condition = compile(text).unwrap();
        let found = with_parts(&request(), |parts, _| condition.is_plainly_false(parts));
        assert_eq!(found, is_decided, "{text}");
    }
}

#[test]
fn every_byte_of_a_constant_is_compared() {
    for length in 0..40 {
        let constant = "a".repeat(length);
        let text = format!("key == '{constant}' || key.startsWith('{constant}')");
        let condition = compile(&text).unwrap();
        for changed in 0..=length {
            let key = (0..length)
                .map(|at| if at == changed { 'b' } else { 'a' })
                .collect();
            let request = Request { key, ..request() };
            assert_eq!(run(&condition, &request), Ok(changed == length));
        }
    }
}
