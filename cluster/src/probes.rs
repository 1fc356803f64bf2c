//! Answers Kubernetes's probes: `/live` while the process's main loop turns, and `/ready` once it is at work.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::Failure;
use parking_lot::Mutex;

/// Longer than a worker takes to hand its partitions over.
const STUCK_AFTER: Duration = Duration::from_secs(60);
const LONGEST_REQUEST: u64 = 8 << 10;

/// When the loop last turned, and whether it was ready then. Until its first turn it may be waiting out an outage.
#[derive(Clone, Default)]
pub struct Probes(Arc<Mutex<Option<(Instant, bool)>>>);

impl Probes {
    pub fn listen(&self, address: SocketAddr) -> Result<(), Failure> {
        let listener = TcpListener::bind(address)
            .map_err(|error| Failure::refusal(format!("cannot answer probes at {address}: {error}")))?;
        let probes = self.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|caller| _ = probes.answer(&caller))
        });
        Ok(())
    }

    pub(crate) fn turn(&self, is_ready: bool) {
        *self.0.lock() = Some((Instant::now(), is_ready));
    }

    fn answer(&self, mut caller: &TcpStream) -> std::io::Result<()> {
        caller.set_read_timeout(Some(Duration::from_millis(500)))?;
        let lines = BufReader::new(caller.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
        let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let last = *self.0.lock();
        let is_live = last.is_none_or(|(at, _)| at.elapsed() < STUCK_AFTER);
        let status = match request.first().and_then(|line| line.split(' ').nth(1)) {
            Some("/live") if is_live => "200 OK",
            Some("/ready") if is_live && last.is_some_and(|(_, is_ready)| is_ready) => "200 OK",
            Some("/live" | "/ready") => "503 Service Unavailable",
            _ => "404 Not Found",
        };
        write!(caller, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
    }
}
