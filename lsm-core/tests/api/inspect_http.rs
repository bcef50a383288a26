//! `Inspect` for the `http` crate's types, and what it keeps from every reader.

use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri, Version};
use lsm_core::inspect::{Part, Unreadable, with_parts, with_query};
use lsm_core::{Inspect, Stack, hooks, module};

use crate::allocations;
use crate::inspect::shown;
use crate::inspect_collections::text;

fn headers(all: &[(&str, &str)]) -> HeaderMap {
    let parse = |(name, value): &(&str, &str)| {
        (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())
    };
    all.iter().map(parse).collect()
}

/// Whether the header `name` has `value`, as a rule would ask. `None` if it is absent.
fn has(headers: &HeaderMap, name: &str, value: &str) -> Option<Result<bool, Unreadable>> {
    with_parts(headers, |row, kept| {
        let [Part::Map(map)] = row else {
            panic!("not a map");
        };
        let found = map.get(text(name), &mut 0, kept, |row| match row {
            [Part::List(values)] => values.contains(text(value), &mut 100),
            [Part::Hidden] => Err(Unreadable::Hidden),
            _ => Err(Unreadable::Invalid),
        });
        assert_eq!(map.contains(text(name), &mut 0), found.map(|f| f.is_some()));
        found.unwrap()
    })
}

#[test]
fn a_request_shows_no_user_information_query_or_body() {
    let request = Request::post("https://ann:1234@example.org/a?token=hunter2#hunter2")
        .header("Accept", "*/*")
        .header("Cookie", "hunter2");
    let request = request.body("hunter2").unwrap();
    let uri = r#"{scheme="https" host="example.org" port=None path="/a"}"#;
    let expected =
        format!(r#"{{method="POST" uri={uri} headers={{"accept": ["*/*"], "cookie": _}}}}"#);
    assert_eq!(shown(&request), expected);
    assert_eq!(shown(&request.into_parts().0), expected);
    assert_eq!(
        shown(&Uri::from_static("ann:hunter2@example.org:443")),
        r#"{scheme=None host="example.org" port=443 path=""}"#
    );
    assert_eq!(shown(&Response::new(())), "{status=200 headers={}}");
    assert_eq!(shown(&Version::HTTP_2), r#""HTTP/2.0""#);
}

#[test]
fn the_query_is_shown_where_the_host_asks() {
    #[derive(Inspect)]
    struct Asked<'a>(#[inspect(with = with_query)] &'a Request<()>);

    let request = Request::get("http://ann:hunter2@a/?b=c").body(()).unwrap();
    assert_eq!(
        shown(&Asked(&request)),
        r#"{method="GET" uri={scheme="http" host="a" port=None path="/" query="b=c"} headers={}}"#
    );
}

#[test]
fn a_credential_is_seen_to_be_there_and_cannot_be_read() {
    for name in [
        "Authorization",
        "Proxy-Authorization",
        "Cookie",
        "Set-Cookie",
        "X-API-Key",
        "apikey",
        "x_auth_token",
        "X-Amz-Security-Token",
        "X-CSRFToken",
        "X-Hub-Signature-256",
        "Cf-Access-Jwt-Assertion",
        "Sec-WebSocket-Protocol",
        "X-Api-Keys",
        "X-ApiKey2",
        "X-AccessTokenV2",
        "X-PasswordHash",
        "X-User-Pass",
        "X-Forwarded-Cookies",
        "X-Authorisation",
        "X-QueryString",
        "PHPSESSID",
        "X-WSSE",
        "X-Registry-Config",
    ] {
        for count in [1, 2] {
            let headers = headers(&vec![(name, "hunter2"); count]);
            assert_eq!(shown(&headers), format!("{{{:?}: _}}", name.to_lowercase()));
            for guess in ["hunter2", "wrong"] {
                assert_eq!(has(&headers, name, guess), Some(Err(Unreadable::Hidden)));
            }
        }
    }
}

#[test]
fn a_value_can_be_a_credential_under_any_name() {
    let mut sensitive = HeaderValue::from_static("hunter2");
    sensitive.set_sensitive(true);
    assert_eq!(shown(&sensitive), "_");
    assert_eq!(shown(&HeaderValue::from_static("/a?t=hunter2")), "_");
    for (name, value) in [
        ("x-custom", sensitive),
        ("x-custom", HeaderValue::from_static("Bearer hunter2")),
        ("x-custom", HeaderValue::from_static(" bearer\thunter2")),
        ("x-custom", HeaderValue::from_static("Negotiate hunter2")),
        ("ping-to", HeaderValue::from_static("https://a/?t=hunter2")),
        ("x-next", HeaderValue::from_static("/a?t=hunter2")),
        ("x-db", HeaderValue::from_static("db+tls://a:hunter2@b")),
        ("link", HeaderValue::from_static("<a?t=hunter2>")),
        ("referer", HeaderValue::from_static("http://a/?t=hunter2")),
        ("location", HeaderValue::from_static("http://a:hunter2@b/")),
        ("x-original-uri", HeaderValue::from_static("/#hunter2")),
    ] {
        let mut headers = HeaderMap::new();
        headers.append(name, value.clone());
        for line in ["[_]", r#"[_, "/a"]"#] {
            assert_eq!(shown(&headers), format!("{{{name:?}: {line}}}"));
            let guess = value.to_str().unwrap();
            assert_eq!(has(&headers, name, guess), Some(Err(Unreadable::Hidden)));
            headers.append(name, HeaderValue::from_static("/a"));
        }
    }
}

#[test]
fn every_value_of_an_ordinary_header_is_read() {
    let mut all = headers(&[("x-role", "guest"), ("from", "a@b"), ("X-Role", "admin")]);
    all.append("x-author", HeaderValue::from_bytes(b"a\xff").unwrap());
    assert_eq!(has(&all, "X-ROLE", "admin"), Some(Ok(true)));
    assert_eq!(has(&all, "x-role", "root"), Some(Ok(false)));
    assert_eq!(has(&all, "x-author", "a\u{fffd}"), Some(Ok(true)));
    for absent in ["cookie", "", "no such name"] {
        assert_eq!(has(&all, absent, ""), None);
    }
    let single = allocations::during(|| has(&all, "From", "a@b"));
    assert_eq!(single, (0, Some(Ok(true))));

    for (name, value) in [
        ("Keep-Alive", "timeout=5"),
        ("X-Authority", "Basically"),
        ("X-AndroidClient", "?1"),
        ("User-Agent", "Bot/2 (+http://a/?b; c@d)"),
        ("Referer", "https://a/b"),
        ("x", ""),
    ] {
        assert_eq!(has(&headers(&[(name, value)]), name, value), Some(Ok(true)));
    }
}

#[hooks(Proxy)]
trait ProxyHooks {
    fn forward(&self, value: &HeaderValue) -> Result<(), u8>;
}

struct Deny;

#[module(name = "deny")]
impl ProxyHooks for Deny {
    fn forward(&self, _: &HeaderValue) -> Result<(), u8> {
        Err(1)
    }
}

#[test]
fn an_observer_is_told_that_a_credential_is_hidden() {
    let (sender, seen) = std::sync::mpsc::channel();
    let builder = Stack::<Proxy>::builder().module(Deny).on_stop(move |stop| {
        let (_, value) = stop.arguments().next().unwrap();
        sender.send((value.is_hidden(), value.to_string())).unwrap();
    });
    let stack = builder.build().unwrap();
    for (value, is_hidden, line) in [("Bearer hunter2", true, "_"), ("a", false, r#""a""#)] {
        let value = HeaderValue::from_static(value);
        assert_eq!(stack.hooks().forward(&value), Err(1));
        assert_eq!(seen.try_recv(), Ok((is_hidden, line.into())));
    }
}
