//! An S3 server on loopback with one bucket, behind a relay that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::wait_until;

const BUCKET: &str = "checkpoints";

pub struct S3 {
    server: Child,
    port: u16,
    relay_port: u16,
    reachable: Arc<AtomicBool>,
}

impl S3 {
    pub fn start() -> Self {
        let packages =
            std::env::var("ORIENTSTREAM_TEST_MOTO").expect("this test needs moto: run `cargo xtask test`");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Command::new("python3");
        server
            .args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()])
            .env("PYTHONPATH", packages);
        let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (relay, reachable) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(true)));
        let s3 = Self {
            server,
            port,
            relay_port: relay.local_addr().unwrap().port(),
            reachable: reachable.clone(),
        };
        std::thread::spawn(move || {
            for client in relay.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                pass_on(client.try_clone().unwrap(), server.try_clone().unwrap(), reachable.clone());
                pass_on(server, client, reachable.clone());
            }
        });
        wait_until("the S3 server has made its bucket", || s3.status("PUT", "") == Some(200));
        s3
    }

    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{BUCKET}/{prefix}")
    }

    /// Points a command at this server, and at no other that the environment may name.
    pub fn configure(&self, command: &mut Command) {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command
            .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.relay_port))
            .env("NO_PROXY", "127.0.0.1");
        command.env("AWS_ACCESS_KEY_ID", "tests").env("AWS_SECRET_ACCESS_KEY", "tests");
    }

    pub fn set_reachable(&self, reachable: bool) {
        self.reachable.store(reachable, Relaxed);
    }

    /// An unsigned request is forbidden an object that exists, and told of one that does not.
    pub fn has(&self, key: &str) -> bool {
        matches!(self.status("HEAD", &format!("/{key}")), Some(200 | 403))
    }

    fn status(&self, method: &str, path: &str) -> Option<u16> {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", self.port)).ok()?, String::new());
        let headers = format!("Host: 127.0.0.1:{}\r\nContent-Length: 0\r\nConnection: close", self.port);
        stream
            .write_all(format!("{method} /{BUCKET}{path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
            .ok()?;
        stream.read_to_string(&mut answer).ok()?;
        answer.split(' ').nth(1)?.parse().ok()
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, reachable: Arc<AtomicBool>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && reachable.load(Relaxed)
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
