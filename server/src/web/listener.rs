//! Accepts connections, in TLS if asked. A client that is slow or one of too many holds no other up for long.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::pkey::PKey;
use openssl::x509::X509;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio_native_tls::TlsAcceptor;
use tokio_native_tls::native_tls::{self, Identity, Protocol};

use super::handling::router;
use crate::{Listening, Server, Tokens};

/// A sidecar in another process takes one for each topology, and each call a thread.
const MOST_CONNECTIONS: usize = 1024;
/// For a handshake, for a request's head, and for its body. An idle connection is closed after it too.
pub const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_HEAD_BYTES: usize = 64 << 10;
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Listener {
    pub url: String,
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    tokens: Option<Tokens>,
}

impl Listener {
    pub fn bind(Listening { address, tokens, tls }: Listening) -> Result<Self, String> {
        if tokens.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(format!(
                "{address} can be reached from other machines, and a manifest can read files and call services. \
                 Give `--tokens FILE`, or listen on 127.0.0.1"
            ));
        }
        let tls = tls.map(acceptor).transpose()?;
        let cannot = |error| format!("cannot listen on {address}: {error}");
        let socket = TcpListener::bind(address).map_err(cannot)?;
        socket.set_nonblocking(true).map_err(cannot)?;
        let url = format!(
            "http{}://{}",
            if tls.is_some() { "s" } else { "" },
            socket.local_addr().map_err(cannot)?
        );
        Ok(Self { url, socket, tls, tokens })
    }

    /// On a thread of its own, until the process ends.
    pub fn serve(self, server: Arc<Server>) -> Result<(), String> {
        let cannot = |error| format!("cannot serve: {error}");
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(MOST_CONNECTIONS)
            .enable_all()
            .build();
        let runtime = runtime.map_err(cannot)?;
        let socket =
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.socket) }).map_err(cannot)?;
        let accepting = accept(socket, self.tls, router(server, self.tokens));
        std::thread::Builder::new()
            .name("http".into())
            .spawn(move || runtime.block_on(accepting))
            .map(drop)
            .map_err(cannot)
    }
}

fn acceptor([chain_file, key_file]: [PathBuf; 2]) -> Result<TlsAcceptor, String> {
    let read = |file: &PathBuf| {
        std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
    };
    let (chain, chain_name, key_name) = (read(&chain_file)?, chain_file.display(), key_file.display());
    let public = X509::from_pem(&chain).and_then(|first| first.public_key());
    let public = public.map_err(|_| format!("{chain_name} has no certificate in PEM form"))?;
    // With no passphrase given, OpenSSL would ask for one on the terminal.
    let key = PKey::private_key_from_pem_passphrase(&read(&key_file)?, b"");
    let key =
        key.map_err(|_| format!("{key_name} has no private key in PEM form, or one that needs a password"))?;
    if !public.public_eq(&key) {
        return Err(format!("{key_name} is not the key of the first certificate in {chain_name}"));
    }
    let cannot = |error: &dyn std::fmt::Display| format!("cannot serve TLS with {chain_name}: {error}");
    let key = key.private_key_to_pem_pkcs8().map_err(|error| cannot(&error))?;
    let acceptor = Identity::from_pkcs8(&chain, &key).and_then(|identity| {
        native_tls::TlsAcceptor::builder(identity).min_protocol_version(Some(Protocol::Tlsv12)).build()
    });
    acceptor.map(TlsAcceptor::from).map_err(|error| cannot(&error))
}

async fn accept(socket: tokio::net::TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, peer)) = socket.accept().await else {
            tokio::time::sleep(AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (tls, router) =
            (tls.clone(), Router::new().fallback_service(router.clone()).layer(Extension(peer.ip())));
        tokio::spawn(async move {
            match tls {
                None => converse(stream, router).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
                        converse(stream, router).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}
