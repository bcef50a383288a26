//! [`Inspect`] for the `http` crate's types. A URI's user information is never seen.

mod headers;
mod private;
mod query;

use http::header::{HeaderMap, HeaderName};
use http::{Method, Request, Response, StatusCode, Uri, Version, request, response};

pub use self::query::{WithQuery, with_query};
use super::impls::inspect;
use super::traits::{Inspect, Visitor};
use super::types::{Field, Type};
use super::with::Returned;

inspect! {
    [] HeaderName: Type::Str, |name, v| v.str(name.as_str());
    [] Method: Type::Str, |method, v| v.str(method.as_str());
    [] StatusCode: u16::TYPE, |status, v| v.integer(status.as_u16().into());
    [] Version: Type::Str, |version, v| v.str(match *version {
        Version::HTTP_09 => "HTTP/0.9",
        Version::HTTP_10 => "HTTP/1.0",
        Version::HTTP_11 => "HTTP/1.1",
        Version::HTTP_2 => "HTTP/2.0",
        Version::HTTP_3 => "HTTP/3.0",
        _ => v.kept().keep(alloc::format!("{version:?}")),
    });
}

/// Implements `Inspect` as for a struct with these fields, each with its type and a value that is
/// visited as the result of an `#[inspect(with = ..)]` would be.
macro_rules! described {
    ($([$($generics:tt)*] $ty:ty as $name:literal |$this:ident| {
        $($field:ident: $shape:ty = $value:expr),* $(,)?
    })*) => {$(
        impl<$($generics)*> Inspect for $ty {
            const TYPE: Type = Type::Struct {
                name: $name,
                fields: &[$(Field::new(stringify!($field), <$shape>::TYPE)),*],
            };

            #[inline(always)]
            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                let $this = self;
                $(Returned::new($value).__lsm_visit(visitor);)*
            }
        }
    )*};
}

described! {
    [] Uri as "Uri" |uri| {
        scheme: Option<&str> = uri.scheme_str(),
        host: Option<&str> = uri.host(),
        port: Option<u16> = uri.port_u16(),
        path: str = uri.path(),
    }
    [] WithQuery<Uri> as "UriWithQuery" |uri| {
        scheme: Option<&str> = uri.0.scheme_str(),
        host: Option<&str> = uri.0.host(),
        port: Option<u16> = uri.0.port_u16(),
        path: str = uri.0.path(),
        query: Option<&str> = uri.0.query(),
    }
    [] request::Parts as "Request" |parts| {
        method: Method = &parts.method,
        uri: Uri = &parts.uri,
        headers: HeaderMap = &parts.headers,
    }
    [] WithQuery<request::Parts> as "RequestWithQuery" |parts| {
        method: Method = &parts.0.method,
        uri: WithQuery<Uri> = WithQuery::of(&parts.0.uri),
        headers: HeaderMap = &parts.0.headers,
    }
    [B] Request<B> as "Request" |request| {
        method: Method = request.method(),
        uri: Uri = request.uri(),
        headers: HeaderMap = request.headers(),
    }
    [B] WithQuery<Request<B>> as "RequestWithQuery" |request| {
        method: Method = request.0.method(),
        uri: WithQuery<Uri> = WithQuery::of(request.0.uri()),
        headers: HeaderMap = request.0.headers(),
    }
    [] response::Parts as "Response" |parts| {
        status: StatusCode = &parts.status,
        headers: HeaderMap = &parts.headers,
    }
    [B] Response<B> as "Response" |response| {
        status: StatusCode = response.status(),
        headers: HeaderMap = response.headers(),
    }
}
