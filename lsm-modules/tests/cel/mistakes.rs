//! What is said of a file that does not load, and where.

use lsm_modules::cel::{Error, Interface};

use crate::host::{Kv, rule};

const HEAD: &str = "[[rule]]\nname = 'r'\nhook = 'del'\n";

fn refusal(text: impl AsRef<[u8]>) -> Error {
    Interface::of::<Kv>().parse("r.toml", text).unwrap_err()
}

/// `marked` has a `§` where the mistake is. It is tried as Windows saves it, too.
#[track_caller]
fn assert_refused(marked: &str, words: &str) {
    let (before, after) = marked.split_once('§').unwrap();
    let line = 1 + before.matches('\n').count();
    let column = 1 + before.rsplit('\n').next().unwrap().chars().count();
    let text = format!("{before}{after}");
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        let error = refusal(&text).to_string();
        let is_placed = error.starts_with(&format!("r.toml:{line}:{column}: "));
        assert!(is_placed && error.contains(words), "{error}\nin {text:?}");
    }
}

#[test]
fn the_column_is_right_in_every_kind_of_string() {
    for condition in [
        r#"'key == "é\\" && §kye == ""'"#,
        r#""key == \"é\u00e9\U0001F600\xe9\t\\\\\" && §kye == ''""#,
        r#""§\u006bye == ''""#,
        "'''§kye == ''''",
        "'''\nkey == \"\\\\\"\n\t&& §kye == \"\"'''",
        "\"\"\"\nkey == \"\\u00e9\" \\  \n\n   && \\\n  §kye == ''\"\"\"",
        "\"\"\"\\\n  \\\n  §kye == ''\"\"\"",
        "\"\"\"\n\n§kye == ''\"\"\"",
    ] {
        let condition = condition.replace("== ''''", "== \"\"'''");
        assert_refused(
            &format!("{HEAD}deny = {condition}\n"),
            "did you mean `key`?",
        );
    }
    let inline = "rule = [{ name = 'é', hook = 'del', deny = 'client.§grups == []' }]";
    assert_refused(inline, "did you mean `groups`?");
}

#[test]
fn each_mistake_has_its_place_and_advice() {
    for (rest, words) in [
        ("§denny = 'true'", "did you mean `deny`?"),
        (
            "deny = 'true'\n§when = 1\nalso = 1",
            "unknown key `when`; choose from `name`",
        ),
        ("deny = 'true'\n§audit = 'true'", "not both"),
        ("deny = 'true'\n§deny = 'false'", "duplicate key"),
        ("deny = §true", "a condition in quotes"),
        ("deny = 'true'\npermissive = §'true'", "without quotes"),
        ("deny = 'true§\n", "bad TOML"),
        ("deny = 'true &&§\n  key == \"a\"'", "line breaks"),
        ("§hook = 'set'\ndeny = = 1", "duplicate key"),
        ("deny = 'key == '§a''", "between '''"),
        ("deny = '§key'", "bool"),
        ("deny = 'client.§_token == \"\"'", "skip"),
        (
            "deny = 'true'\n[[rule]]\nname = '§r'\nhook = 'set'\naudit = 'true'",
            "r.toml:2:9",
        ),
    ] {
        assert_refused(&format!("{HEAD}{rest}"), words);
    }
    for (marked, words) in [
        (rule("r", "§dell", "deny", "true"), "did you mean `del`?"),
        (
            rule("r", "§Kv::sett", "deny", "true"),
            "did you mean `Kv::set`?",
        ),
        (
            rule("r", "§flushall", "deny", "true"),
            "choose from `set`, `del`",
        ),
        (rule("r", "§closed", "deny", "true"), "cannot deny"),
        (
            rule("r", "§owner", "permissive", "true"),
            "did you mean `audit`?",
        ),
        (format!("# one\n§{HEAD}"), "needs `deny` or `audit`"),
        (
            "§[[rule]]\nhook = 'del'\ndeny = 'true'".into(),
            "needs a `name`",
        ),
        (
            "§[[rule]]\nname = 'r'\ndeny = 'true'".into(),
            "needs a `hook`",
        ),
        (
            "[[rule]]\nname = §''\nhook = 'del'\ndeny = 'true'".into(),
            "1 to 128",
        ),
        (
            "[[rule]]\nname = §\"a\\n\"\nhook = 'del'\ndeny = 'true'".into(),
            "control",
        ),
        ("[[rule]]\nhook = §['set', 'del']".into(), "one hook"),
        ("[§rule]\nname = 'r'".into(), "double brackets"),
        ("[[§rules]]\nname = 'r'".into(), "`[[rule]]`"),
        ("§name = 'r'".into(), "`[[rule]]` above it"),
        ("rule = [§1]".into(), "a rule is a table"),
        ("§".into(), "`rule = []`"),
        ("§# nothing yet\n".into(), "`rule = []`"),
    ] {
        assert_refused(&marked, words);
    }
}

#[test]
fn a_line_break_in_a_condition_means_the_same_with_crlf() {
    let text = format!("{HEAD}deny = '''key == \"\"\"a\nb\"\"\"'''\n").replace('\n', "\r\n");
    let rules = Interface::of::<Kv>().parse("r.toml", text).unwrap();
    let findings = rules.try_call("del", r#"{"key": "a\nb"}"#).unwrap();
    assert_eq!((findings.len(), findings[0].fault), (1, None));
}

#[test]
fn text_from_a_file_stays_in_one_short_line() {
    let error = refusal(b"# ok\n# caf\xe9\n").to_string();
    assert!(
        error.starts_with("r.toml:2:6: this is not UTF-8"),
        "{error}"
    );
    let error = refusal(format!("\"a\\n\\u001b{}\" = 1", "b".repeat(100_000))).to_string();
    assert!(error.len() < 1100 && !error.contains(char::is_control));
}

#[test]
fn limits_hold_to_the_last_rule_and_byte() {
    let interface = Interface::of::<Kv>();
    let many = |count| (0..count).map(|n| rule(&format!("r{n}"), "set", "deny", "true"));
    let most = interface.parse("r", many(10_000).collect::<String>());
    assert_eq!(most.unwrap().iter().last().unwrap().place().line, 39_997);
    let error = refusal(many(10_001).collect::<String>()).to_string();
    assert_eq!(error, "r.toml:40001:1: there can be at most 10,000 rules");

    let full = format!("rule = []\n#{}", " ".repeat((4 << 20) - 11));
    assert_eq!(interface.parse("r", &full).unwrap().iter().len(), 0);
    assert!(refusal(full + " ").to_string().contains("4 MiB"));
    let deep = refusal(format!("rule = {}", "[".repeat(10_000)));
    assert!(matches!(deep, Error::Mistake { .. }));
}

#[test]
fn short_patterns_cannot_add_up_to_any_size() {
    let large = |n| {
        rule(
            &format!("r{n}"),
            "del",
            "deny",
            r#"key.matches(r"\pL{16}")"#,
        )
    };
    let error = refusal((0..10_000).map(large).collect::<String>()).to_string();
    assert!(error.ends_with("more than 64 MiB in all"), "{error}");
}
