//! A broker that also listens for logins over TLS, and for clients with a certificate.

use std::net::TcpListener;
use std::path::Path;

use super::broker::Extras;
use super::{Broker, Distribution};
use crate::Result;

pub struct SecuredBroker {
    /// Its own address is plain text.
    pub broker: Broker,
    /// SASL PLAIN and SCRAM-SHA-512, over TLS.
    pub login_address: String,
    /// Mutual TLS.
    pub mutual_address: String,
}

impl SecuredBroker {
    pub const USER: &str = "ada";
    pub const PASSWORD: &str = "ada-knows-this";

    /// `certificates` is a folder that [`make_certificates`](super::make_certificates) has filled.
    pub fn start(distribution: &Distribution, certificates: &Path) -> Result<Self> {
        let reserved = vec![TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let (login, mutual) = (reserved[0].local_addr()?, reserved[1].local_addr()?);
        let settings = include_str!("secured.properties")
            .replace("{login_port}", &login.port().to_string())
            .replace("{mutual_port}", &mutual.port().to_string())
            .replace("{certificates}", &certificates.to_string_lossy())
            .replace("{user}", Self::USER)
            .replace("{password}", Self::PASSWORD);
        let scram_user = Some(format!("SCRAM-SHA-512=[name={},password={}]", Self::USER, Self::PASSWORD));
        let broker = Broker::start_with(distribution, Extras { settings, scram_user, _reserved: reserved })?;
        Ok(Self { broker, login_address: login.to_string(), mutual_address: mutual.to_string() })
    }
}
