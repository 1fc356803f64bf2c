//! The flags of every command that can serve the console.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use clap::Args;
use orientstream_server::{Listening, Tokens};

use crate::exit::Exit;

pub const USUAL_ADDRESS: &str = "127.0.0.1:7070";

#[derive(Args, Default)]
#[command(next_help_heading = "Console and API")]
pub struct ListenArguments {
    /// Serve the console and the API at HOST:PORT, or at a port of 127.0.0.1
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Let in only the holders of these tokens; a line is NAME ROLE TOKEN, with the role `viewer` or `operator`
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Serve TLS with this certificate chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

impl ListenArguments {
    pub fn or_usual(&self) -> Result<Listening, Exit> {
        self.at(self.listen.map_or_else(|| address(USUAL_ADDRESS), Ok).map_err(Exit::Usage)?)
    }

    pub fn if_asked(&self) -> Result<Option<Listening>, Exit> {
        if self.listen.is_none() && self.files().next().is_some() {
            return Err(Exit::Usage("tokens and TLS are for the console, which takes `--listen`".into()));
        }
        self.listen.map(|address| self.at(address)).transpose()
    }

    /// No manifest may read or write these.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.tokens, &self.tls_certificate, &self.tls_key].into_iter().flatten()
    }

    fn at(&self, address: SocketAddr) -> Result<Listening, Exit> {
        let tokens = self.tokens.as_deref().map(Tokens::read).transpose().map_err(Exit::Usage)?;
        let tls = self.tls_certificate.clone().zip(self.tls_key.clone()).map(<[PathBuf; 2]>::from);
        Ok(Listening { address, tokens, tls })
    }
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| format!("write HOST:PORT, such as {USUAL_ADDRESS}"))
}
