//! An S3 server on loopback with one bucket, behind a relay that can be cut.

use std::process::Command;

use xtask::seaweedfs::{BUCKET, KEY, SeaweedFs};

use super::relay::{Link, Relay};

pub struct S3 {
    server: SeaweedFs,
    relay: Relay,
}

impl S3 {
    pub fn start() -> Self {
        let (server, relay) = (SeaweedFs::start().unwrap(), Relay::bind());
        relay.lead_to(server.s3_port);
        Self { server, relay }
    }

    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{BUCKET}/{prefix}")
    }

    /// Points a command at this server, and at no other that the environment may name.
    pub fn configure(&self, command: &mut Command) {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.relay.port));
        command.env("NO_PROXY", "127.0.0.1").env("AWS_ACCESS_KEY_ID", KEY).env("AWS_SECRET_ACCESS_KEY", KEY);
    }

    pub fn set_reachable(&self, reachable: bool) {
        self.relay.set(if reachable { Link::Open } else { Link::Cut });
    }

    pub fn has(&self, key: &str) -> bool {
        self.server.has(key)
    }
}
