//! Which headers no reader may see. A doubt is settled by hiding: a rule that reads a hidden header
//! fails at once, while a secret in a log goes unnoticed.

use http::HeaderValue;

/// A name that has one of these anywhere is a credential's. Names are in lower case, so nothing shows
/// where the words of `X-AccessTokenV2` began. Browsers can set no header on a WebSocket but its
/// protocol, so tokens travel in that.
#[rustfmt::skip]
static CREDENTIAL_STEMS: Stems = Stems::new(&[
    "apikey", "assertion", "authent", "authoris", "authoriz", "bearer", "cookie", "credential",
    "csrf", "hmac", "jwt", "macaroon", "passcode", "passphrase", "passw", "query",
    "registry-config", "saml", "secret", "sessid", "session", "signature", "token",
    "websocket-protocol", "xsrf",
]);

/// So is a name with a word that ends in one of these. Harmless words have them inside.
static CREDENTIAL_ENDINGS: Stems = Stems::new(&[
    "auth", "dpop", "key", "keys", "oidc", "otp", "pass", "pin", "pwd", "sig", "ticket", "wsse",
]);

/// A header holds a URI, or part of one, if a word of its name ends in one of these.
#[rustfmt::skip]
static URI_ENDINGS: Stems = Stems::new(&[
    "destination", "host", "link", "location", "origin", "path", "redirect", "referer", "referrer",
    "refresh", "uri", "url",
]);

/// A value is a credential if it has one of these before a blank.
const SCHEMES: &[&str] = &[
    "aws4-hmac-sha256",
    "basic",
    "bearer",
    "digest",
    "dpop",
    "negotiate",
    "ntlm",
    "token",
];

/// Whether every value of the header `name` is a credential.
pub(super) fn is_credential(name: &str) -> bool {
    CREDENTIAL_STEMS.is_in(name) || CREDENTIAL_ENDINGS.ends_word_in(name)
}

/// Whether `value` is private whichever header it is in.
pub(super) fn is_private(value: &HeaderValue) -> bool {
    let text = value.as_bytes().trim_ascii_start();
    // The scheme of a URI or of a credential.
    let in_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = text.split_at(text.iter().take_while(in_scheme).count());
    match (scheme, rest) {
        _ if value.is_sensitive() => true,
        (_, [b' ' | b'\t', ..]) => {
            (SCHEMES.iter()).any(|known| scheme.eq_ignore_ascii_case(known.as_bytes()))
        }
        ([], [b'/', ..]) | (_, [b':', b'/', b'/', ..]) => has_private_part(rest),
        _ => false,
    }
}

/// Whether `value` is private because `name` says that it is a URI, as it need not look like one.
pub(super) fn is_private_uri(name: &str, value: &HeaderValue) -> bool {
    has_private_part(value.as_bytes()) && URI_ENDINGS.ends_word_in(name)
}

/// Whether `uri` may have a query, a fragment or user information.
fn has_private_part(uri: &[u8]) -> bool {
    uri.iter().any(|byte| matches!(byte, b'?' | b'#' | b'@'))
}

/// At most 32 strings to look for in a name, in either case, each of three letters or more.
struct Stems {
    all: &'static [&'static str],
    /// For each of the first three positions and each letter, a bit for each stem that has it there.
    /// Every look-up of a header searches its name, and this rules most places out.
    by_letter: [[u32; 32]; 3],
}

impl Stems {
    const fn new(all: &'static [&'static str]) -> Self {
        let (mut by_letter, mut next) = ([[0; 32]; 3], 0);
        while next < 3 * all.len() {
            let (stem, position) = (next / 3, next % 3);
            by_letter[position][letter(all[stem].as_bytes()[position])] |= 1 << stem;
            next += 1;
        }
        Self { all, by_letter }
    }

    fn is_in(&self, name: &str) -> bool {
        self.is_before(name, |_| true)
    }

    fn ends_word_in(&self, name: &str) -> bool {
        self.is_before(name, |next| !next.is_some_and(u8::is_ascii_alphabetic))
    }

    /// Whether `name` has a stem, and then a byte or its end that `may_follow`.
    fn is_before(&self, name: &str, may_follow: impl Fn(Option<&u8>) -> bool) -> bool {
        let (name, [first, second, third]) = (name.as_bytes(), &self.by_letter);
        name.windows(3).enumerate().any(|(start, here)| {
            first[letter(here[0])] & second[letter(here[1])] & third[letter(here[2])] != 0
                && self.all.iter().any(|stem| {
                    let end = start + stem.len();
                    let found = name.get(start..end).unwrap_or_default();
                    found.eq_ignore_ascii_case(stem.as_bytes()) && may_follow(name.get(end))
                })
        })
    }
}

/// The same for both cases of a letter.
const fn letter(byte: u8) -> usize {
    byte as usize % 32
}
