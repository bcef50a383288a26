//! Which headers no reader may see. A doubt is settled by hiding: a rule that reads a hidden header
//! fails at once, while a secret in a log goes unnoticed.

use http::HeaderValue;

/// A name that has one of these anywhere is a credential's. Names are in lower case, so nothing shows
/// where the words of `X-AccessTokenV2` began. Browsers can set no header on a WebSocket but its
/// protocol, so tokens travel in that.
#[rustfmt::skip]
const CREDENTIAL_STEMS: &[&str] = &[
    "apikey", "assertion", "authent", "authoris", "authoriz", "bearer", "cookie", "credential",
    "csrf", "hmac", "jwt", "macaroon", "passcode", "passphrase", "passw", "query",
    "registry-config", "saml", "secret", "sessid", "session", "signature", "token",
    "websocket-protocol", "xsrf",
];

/// So is a name with a word that ends in one of these. Harmless words have them inside.
const CREDENTIAL_ENDINGS: &[&str] = &[
    "auth", "dpop", "key", "keys", "oidc", "otp", "pass", "pin", "pwd", "sig", "ticket", "wsse",
];

/// A header holds a URI, or part of one, if a word of its name ends in one of these.
#[rustfmt::skip]
const URI_ENDINGS: &[&str] = &[
    "destination", "host", "link", "location", "origin", "path", "redirect", "referer", "referrer",
    "refresh", "uri", "url",
];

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
    has_credential_stem(name.as_bytes()) || has_ending(name, CREDENTIAL_ENDINGS)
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
    has_private_part(value.as_bytes()) && has_ending(name, URI_ENDINGS)
}

/// Whether `uri` may have a query, a fragment or user information.
fn has_private_part(uri: &[u8]) -> bool {
    uri.iter().any(|byte| matches!(byte, b'?' | b'#' | b'@'))
}

fn has_credential_stem(name: &[u8]) -> bool {
    /// The same for both cases of a letter.
    const fn index(byte: u8) -> usize {
        byte as usize % 32
    }
    /// For each letter, a bit for each stem that has it at position `at`.
    const fn stems_by_letter(at: usize) -> [u32; 32] {
        let (mut table, mut stem) = ([0; 32], 0);
        while stem < CREDENTIAL_STEMS.len() {
            table[index(CREDENTIAL_STEMS[stem].as_bytes()[at])] |= 1 << stem;
            stem += 1;
        }
        table
    }
    static STEMS: [[u32; 32]; 3] = [stems_by_letter(0), stems_by_letter(1), stems_by_letter(2)];

    // Every look-up of a header comes here, so three letters rule most places out.
    name.windows(3).enumerate().any(|(at, three)| {
        let may_begin = (0..3).fold(u32::MAX, |all, n| all & STEMS[n][index(three[n])]) != 0;
        may_begin
            && CREDENTIAL_STEMS.iter().any(|stem| {
                let here = name[at..].get(..stem.len());
                here.is_some_and(|here| here.eq_ignore_ascii_case(stem.as_bytes()))
            })
    })
}

#[inline(always)] // So that each comparison is with a constant.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let mut words = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| {
        endings.iter().any(|ending| {
            let start = word.len().saturating_sub(ending.len());
            word[start..].eq_ignore_ascii_case(ending.as_bytes())
        })
    })
}
