//! The parts of a URL, cut as `java.net.URL` cuts them: nothing is decoded or normalised.

use crate::call::Call;
use crate::call::Param::{self, Text};
use crate::generators::{one_row_each, tuple_type};
use crate::row::{OrNull, settle};
use crate::views::Slices;
use crate::{Function as F, Result, Typed};

/// Java refuses a URL for whose protocol it has no handler.
const PROTOCOLS: [&str; 7] = ["http", "https", "ftp", "file", "jar", "mailto", "netdoc"];

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "parse_url",
        "parse_url(url, part[, key])",
        "The HOST, PATH, QUERY, REF, PROTOCOL, AUTHORITY, FILE or USERINFO, or one key of the QUERY.",
        parse_url,
    ),
    F::table(
        "parse_url_tuple",
        "parse_url_tuple(url, part, ...)",
        "One row of several parts of a URL; 'QUERY:key' is one key of the query.",
        parse_url_tuple,
    ),
];

#[derive(Default)]
struct Url<'a> {
    protocol: &'a str,
    authority: Option<&'a str>,
    user_info: Option<&'a str>,
    host: &'a str,
    /// The path with its query.
    file: &'a str,
    reference: Option<&'a str>,
}

/// What precedes the first `mark`, and what follows it if there is one.
fn cut(text: &str, mark: u8) -> (&str, Option<&str>) {
    memchr::memchr(mark, text.as_bytes())
        .map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = cut(text.trim_matches(|c| c <= ' '), b':');
        let protocol = PROTOCOLS.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
        let (file, reference) = cut(rest?, b'#');
        let Some(rest) = file.strip_prefix("//").filter(|rest| !rest.starts_with("//")) else {
            return Some(Self { protocol, file, reference, ..Self::default() });
        };
        let end = memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len());
        let (authority, file) = rest.split_at(end);
        let (user_info, address) = match cut(authority, b'@') {
            (address, None) => (None, address),
            (_, Some(address)) if address.contains('@') => (None, ""),
            (user_info, Some(address)) => (Some(user_info), address),
        };
        let (host, port) = match address.starts_with('[') {
            true => address.split_at(address.find(']')? + 1),
            false => address.split_at(cut(address, b':').0.len()),
        };
        if !matches!(port, "" | ":") && port.strip_prefix(':')?.parse::<i32>().ok()? < -1 {
            return None;
        }
        Some(Self { protocol, authority: Some(authority), user_info, host, file, reference })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "HOST" => Some(self.host),
            "PATH" => Some(cut(self.file, b'?').0),
            "QUERY" => cut(self.file, b'?').1,
            "REF" => self.reference,
            "PROTOCOL" => Some(self.protocol),
            "FILE" => Some(self.file),
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user_info,
            _ => None,
        }
    }

    fn query_value(&self, key: &str) -> Option<&'a str> {
        self.part("QUERY")?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

fn parse_url(call: Call) -> Result<Typed> {
    call.takes_optional(&[Text, Text], &[Text])?.slice(|row| {
        let url = Url::parse(row.str(0)?).or_null()?;
        match row.str(1)? {
            part if !row.has(2) => url.part(part),
            "QUERY" => url.query_value(row.str(2)?),
            _ => None,
        }
        .or_null()
    })
}

fn parse_url_tuple(call: Call) -> Result<Typed> {
    let call = call.takes_many(&[Param::String], Param::String)?;
    let ty = tuple_type(call.args.len() - 1);
    call.returns(ty, |args| {
        let mut columns: Vec<_> =
            args[1..].iter().map(|_| Slices::of(args.first(), args.rows())).collect();
        for row in args.each_row() {
            let url = settle(row.str(0))?.and_then(Url::parse);
            for (index, column) in columns.iter_mut().enumerate() {
                let value =
                    url.as_ref().zip(settle(row.str(index + 1))?).and_then(|(url, part)| {
                        part.strip_prefix("QUERY:")
                            .map_or(url.part(part), |key| url.query_value(key))
                    });
                column.push(row.index, value)?;
            }
        }
        one_row_each(args, columns.into_iter().map(Slices::finish).collect())
    })
}
