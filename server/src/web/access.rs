//! Who is asking, and whether a browser was made to ask by another site.

use std::net::IpAddr;
use std::path::Path;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use subtle::ConstantTimeEq;

use crate::api::{Access, Refusal};
use crate::client::is_loopback;

const SHORTEST_TOKEN: usize = 16;
const LARGEST_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    pub access: Access,
    pub address: Option<IpAddr>,
}

/// Each with its holder's name and role.
pub struct Tokens(Vec<(String, Access, String)>);

impl Tokens {
    /// A line is `NAME ROLE TOKEN`, or a comment after `#`. No message quotes a line, as any word may be a token.
    pub fn read(file: &Path) -> Result<Self, String> {
        let name = file.display();
        if file.metadata().is_ok_and(|it| it.len() > LARGEST_FILE_BYTES) {
            return Err(format!("{name} is larger than 1MiB, so it is no file of tokens"));
        }
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read {name}: {error}"))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| format!("{name} is not in UTF-8; save it so"))?;
        let (mut tokens, text) =
            (Self(Vec::new()), text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            tokens.add(line).map_err(|why| format!("{name}:{}: {why}", index + 1))?;
        }
        if tokens.0.is_empty() {
            Err(format!("{name} has no token; write a line `NAME ROLE TOKEN`"))
        } else {
            Ok(tokens)
        }
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (name, role, token) =
            match Vec::from_iter(line.split_whitespace().take_while(|it| !it.starts_with('#')))[..] {
                [] => return Ok(()),
                [name, role, token] => (name, role, token),
                _ => return Err("write a name, a role and a token, with spaces between them".into()),
            };
        let access = match &*role.to_lowercase() {
            "viewer" => Access::Viewer,
            "operator" => Access::Operator,
            _ => return Err("the second word is the role, which is `viewer` or `operator`".into()),
        };
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "a token has {SHORTEST_TOKEN} ASCII characters or more; `openssl rand -hex 24` makes one"
            ));
        }
        if self.0.iter().any(|(.., other)| other == token) {
            return Err(
                "an earlier line has the same token, so a change could not be traced to its maker".into()
            );
        }
        self.0.push((name.to_owned(), access, token.to_owned()));
        Ok(())
    }
}

pub fn identify(
    tokens: Option<&Tokens>,
    headers: &HeaderMap,
    address: Option<IpAddr>,
) -> Result<Caller, Refusal> {
    let Some(Tokens(tokens)) = tokens else {
        return Ok(Caller { name: "anonymous".into(), access: Access::Operator, address });
    };
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, given) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
        Refusal::new(
            401,
            "this server needs a token: set ORIENTSTREAM_TOKEN, or send `Authorization: Bearer TOKEN`",
        )
    })?;
    let found = tokens.iter().find(|(.., token)| token.as_bytes().ct_eq(given.trim().as_bytes()).into());
    let (name, access, _) = found.ok_or_else(|| Refusal::new(401, "the server does not know this token"))?;
    Ok(Caller { name: name.clone(), access: *access, address })
}

/// Without tokens, a name that an attacker has pointed at loopback would make their page same-origin.
pub fn check_host(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    match host.is_some_and(|host| is_loopback(host.host())) {
        true => Ok(()),
        false => Err(Refusal::new(
            403,
            "a server without tokens answers only to `localhost` and loopback addresses",
        )),
    }
}

/// Another port on the same host is another origin too.
pub fn check_origin(headers: &HeaderMap) -> Result<(), Refusal> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    // The browser's own word comes first, since a proxy may have rewritten `Host`.
    let is_ours = match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => ["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST.as_str()))
        }
        (None, None) => true,
    };
    if is_ours { Ok(()) } else { Err(Refusal::new(403, "a page from another origin cannot use this server")) }
}
