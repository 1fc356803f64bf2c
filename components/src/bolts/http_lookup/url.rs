//! A URL with holes. Whatever fills them, the scheme, host, path segments and query parameters stay the
//! ones that were written.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ureq::http::Uri;

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug)]
pub struct Template {
    pub written: String,
    pub host: String,
    /// The text before each hole, and the hole's field.
    holes: Vec<(String, String)>,
    tail: String,
}

impl Template {
    /// An error is a message and its fix.
    pub fn parse(written: &str) -> Result<Self, (&'static str, &'static str)> {
        let unpaired = (
            "has a `url` whose braces do not pair up",
            "write `{field}`, or `%7B` and `%7D` for the braces themselves",
        );
        let (mut holes, mut rest) = (Vec::new(), written.trim());
        while let Some((before, after)) = rest.split_once('{') {
            let (field, after) = after.split_once('}').ok_or(unpaired)?;
            if before.contains('}') || field.contains('{') {
                return Err(unpaired);
            }
            holes.push((before.to_owned(), field.trim().to_owned()));
            rest = after;
        }
        if rest.contains('}') {
            return Err(unpaired);
        }
        let past_host =
            |start: &str| start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        if holes.first().is_some_and(|(start, _)| !past_host(start)) {
            let message = "has a `url` with a hole before its path, so a record could choose the server";
            return Err((message, "start it with `http://host/` or `https://host/`"));
        }
        let example: String = holes.iter().flat_map(|(before, _)| [before, "x"]).chain([rest]).collect();
        let uri = example.parse::<Uri>().ok().filter(|uri| {
            let has_port = uri.authority().is_some_and(|it| !it.as_str().ends_with(it.host()));
            matches!(uri.scheme_str(), Some("http" | "https")) && has_port == uri.port().is_some()
        });
        match uri.as_ref().and_then(Uri::host).filter(|host| !host.is_empty() && !example.contains('#')) {
            Some(host) => {
                Ok(Self { written: written.to_owned(), host: host.to_owned(), holes, tail: rest.to_owned() })
            }
            None => Err((
                "has a `url` that is no HTTP address",
                "write one like `http://host:8080/path/{field}`, without spaces or `#`",
            )),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.holes.iter().map(|(_, field)| field.as_str())
    }

    /// The URL for one value a hole, or why there is none.
    pub fn fill(&self, values: &[&[u8]]) -> Result<String, String> {
        let (mut url, mut starts) = (String::new(), Vec::new());
        for ((before, _), value) in self.holes.iter().zip(values) {
            url.push_str(before);
            starts.push(url.len());
            url.extend(percent_encode(value, ESCAPED));
        }
        url.push_str(&self.tail);
        // No escaping protects these: servers take `%2E%2E` for `..`, and `/owners/` for another resource.
        let path = url.split('?').next().unwrap_or_default();
        for (start, field) in starts.into_iter().zip(self.fields()).filter(|(start, _)| *start <= path.len())
        {
            let from = path[..start].rfind('/').map_or(0, |slash| slash + 1);
            let segment =
                percent_decode_str(path[from..].split('/').next().unwrap_or_default()).decode_utf8_lossy();
            if matches!(&*segment, "" | "." | "..") {
                return Err(format!(
                    "field `{field}` makes the path segment \"{segment}\", which would name another resource"
                ));
            }
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(template: &str, values: &[&str]) -> Result<String, String> {
        Template::parse(template)
            .unwrap()
            .fill(&values.iter().map(|value| value.as_bytes()).collect::<Vec<_>>())
    }

    #[test]
    fn values_cannot_add_structure() {
        assert_eq!(
            fill("http://h/{a}?b={b}", &["../x?y#z", "1&c=é"]).unwrap(),
            "http://h/..%2Fx%3Fy%23z?b=1%26c%3D%C3%A9"
        );
        assert_eq!(
            fill("http://h/{a}.json?b={b}&c={c}", &["..", "..", ""]).unwrap(),
            "http://h/...json?b=..&c="
        );
    }

    #[test]
    fn dot_segments_and_empty_ones_are_refused() {
        for value in ["", ".", ".."] {
            assert!(fill("http://h/a/{a}", &[value]).is_err(), "{value:?}");
            assert!(fill("http://h/{a}/b?c", &[value]).is_err(), "{value:?}");
        }
        assert!(fill("http://h/{a}{b}/c", &[".", "."]).is_err());
        assert!(fill("http://h/%2e{a}/c", &["."]).is_err());
    }

    #[test]
    fn only_http_addresses_with_a_fixed_server_are_accepted() {
        let wrong =
            ["{a}://h/", "http://{a}/", "http://h{a}", "http://h:{a}/", "ftp://h/", "h/{a}", "http://h:x/"];
        for written in wrong.into_iter().chain([
            "http://h/{a",
            "http://h/a}",
            "http://h/#{a}",
            "http://h/a b",
            "http:///a",
        ]) {
            assert!(Template::parse(written).is_err(), "{written}");
        }
        for written in ["https://h", "http://[::1]:80/{a}", "http://user:word@h?a={a}"] {
            assert!(Template::parse(written).is_ok(), "{written}");
        }
    }
}
