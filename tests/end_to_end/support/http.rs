//! An HTTP service on the loopback interface, for lookups to call. It uses only `std`, so that the
//! benchmarks can share it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

pub struct Request {
    /// As it was sent, with its query and still percent-encoded.
    pub path: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Empty for a GET.
    #[allow(dead_code, reason = "the benchmarks have no use for it")]
    pub body: String,
    /// How many requests came before this one.
    pub number: u64,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    pub fn json(body: impl ToString) -> Self {
        Self { body: body.to_string(), ..Self::status(200) }
    }

    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }
}

/// It stops when dropped.
pub struct Service {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    delay: Duration,
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    connections: AtomicU64,
    requests: AtomicU64,
    stopped: AtomicBool,
}

impl Service {
    /// Each connection has a thread and is kept alive. Each answer comes after `delay`.
    pub fn start(delay: Duration, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            delay,
            handler: Box::new(handler),
            connections: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        });
        let service = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !shared.stopped.load(SeqCst)).flatten() {
                shared.connections.fetch_add(1, SeqCst);
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream));
            }
        });
        service
    }

    /// Answers `/owners/7` with `{"owner":"owner-7"}`, which is what `lookup.yaml` asks for.
    pub fn owners(delay: Duration) -> Self {
        Self::start(delay, |request| match request.path.strip_prefix("/owners/") {
            Some(id) => Response::json(format!(r#"{{"owner":"owner-{id}"}}"#)),
            None => Response::status(404),
        })
    }

    /// With no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn connections(&self) -> u64 {
        self.shared.connections.load(SeqCst)
    }

    pub fn requests(&self) -> u64 {
        self.shared.requests.load(SeqCst)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        // With Nagle's algorithm, an answer could wait 40 ms for an acknowledgement.
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(request) = self.read_request(&mut reader) {
            thread::sleep(self.delay);
            let Response { status, headers, body } = (self.handler)(&request);
            let headers: String =
                headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let answer = format!(
                "HTTP/1.1 {status} Status\r\nContent-Type: application/json\r\n{headers}\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            stream.write_all(answer.as_bytes())?;
        }
        Ok(())
    }

    fn read_request(&self, reader: &mut impl BufRead) -> Option<Request> {
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let path = lines.next()?.split(' ').nth(1)?.to_owned();
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()))
        };
        let headers: Vec<_> = lines.filter_map(header).collect();
        let length = headers.iter().find(|(name, _)| name == "content-length");
        let mut body = vec![0; length.map_or(Some(0), |(_, length)| length.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let body = String::from_utf8(body).ok()?;
        let running = !self.stopped.load(SeqCst);
        running.then(|| Request { path, headers, body, number: self.requests.fetch_add(1, SeqCst) })
    }
}
