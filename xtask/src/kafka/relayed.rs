//! A broker that some clients reach only through a relay, which a test can then cut.

use std::net::TcpListener;

use super::broker::Extras;
use super::{Broker, Distribution};
use crate::Result;

impl Broker {
    /// For each port of a relay it has a listener that sends clients there. It returns those listeners' own ports.
    pub fn start_behind(distribution: &Distribution, relays: &[u16]) -> Result<(Self, Vec<u16>)> {
        let reserved =
            relays.iter().map(|_| TcpListener::bind("127.0.0.1:0")).collect::<std::io::Result<Vec<_>>>()?;
        let ports = reserved.iter().map(|it| Ok(it.local_addr()?.port())).collect::<Result<Vec<_>>>()?;
        let listeners = |ports: &[u16]| {
            String::from_iter(
                ports.iter().enumerate().map(|(number, port)| format!(",RELAYED{number}://127.0.0.1:{port}")),
            )
        };
        let protocols =
            String::from_iter((0..relays.len()).map(|number| format!(",RELAYED{number}:PLAINTEXT")));
        let settings = format!(
            "listeners=PLAINTEXT://127.0.0.1:{{port}},CONTROLLER://127.0.0.1:{{controller_port}}{}\n\
             advertised.listeners=PLAINTEXT://127.0.0.1:{{port}}{}\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT{protocols}\n",
            listeners(&ports),
            listeners(relays)
        );
        Ok((
            Self::start_with(distribution, Extras { settings, scram_user: None, _reserved: reserved })?,
            ports,
        ))
    }
}
