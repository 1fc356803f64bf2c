//! What all our HTTP clients have in common.

use std::net::IpAddr;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

/// For a client of `host` that judges every status itself.
pub fn agent_config(host: &str, timeout: Duration) -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(Proxy::try_from_env().filter(|_| !is_loopback(host)))
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .user_agent(concat!("orientstream/", env!("CARGO_PKG_VERSION")))
        .accept("application/json")
}

fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    host.parse::<IpAddr>().map_or(host.rsplit('.').next() == Some("localhost"), |address| {
        address.to_canonical().is_loopback() || address.is_unspecified()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_all_its_spellings() {
        for host in [
            "localhost",
            "LocalHost.",
            "api.localhost",
            "127.0.0.1",
            "127.8.0.2",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
