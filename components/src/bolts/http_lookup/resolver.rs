//! Remembers a host's addresses for a moment. ureq resolves before every request, even on a kept-alive
//! connection, and starts a thread to do so.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::http::uri::Authority;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

const LIFETIME: Duration = Duration::from_secs(5);

/// It keeps one answer, since a lookup only ever connects to its service or to its proxy.
#[derive(Debug, Default)]
pub struct CachingResolver(Mutex<Option<Answer>>);

#[derive(Debug)]
struct Answer {
    authority: Option<Authority>,
    addresses: ResolvedSocketAddrs,
    given: Instant,
}

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let holds = |it: &&Answer| it.authority.as_ref() == uri.authority() && it.given.elapsed() < LIFETIME;
        if let Some(answer) = self.0.lock().as_ref().filter(holds) {
            return Ok(answer.addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        let authority = uri.authority().cloned();
        *self.0.lock() = Some(Answer { authority, addresses: addresses.clone(), given: Instant::now() });
        Ok(addresses)
    }
}
