//! What a server is started with.

use std::net::SocketAddr;
use std::path::PathBuf;

use orientstream_components::Confinement;
use orientstream_sidecar::Store;

use crate::{Log, Tokens};

pub struct Listening {
    pub address: SocketAddr,
    /// Without them everyone is an operator, and only loopback is served.
    pub tokens: Option<Tokens>,
    /// PEM files of the certificate chain and of its key.
    pub tls: Option<[PathBuf; 2]>,
}

pub struct Settings {
    pub listening: Listening,
    /// It exists, and has no links in it.
    pub state_dir: PathBuf,
    pub store: Store,
    pub confinement: Confinement,
    pub has_sidecar: bool,
    pub webhook: Option<String>,
    pub log: Log,
}
