//! A network link on loopback that can fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Open,
    /// Connections break.
    Cut,
    /// What is sent arrives once the link is open again.
    Stalled,
}

type Shared = Arc<(Mutex<Link>, Condvar)>;

pub struct Relay {
    pub port: u16,
    listener: TcpListener,
    link: Shared,
}

impl Relay {
    pub fn bind() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { port: listener.local_addr().unwrap().port(), listener, link: Shared::default() }
    }

    pub fn lead_to(&self, port: u16) {
        let (listener, link) = (self.listener.try_clone().unwrap(), self.link.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                pass_on(client.try_clone().unwrap(), server.try_clone().unwrap(), link.clone());
                pass_on(server, client, link.clone());
            }
        });
    }

    pub fn set(&self, link: Link) {
        *self.link.0.lock().unwrap() = link;
        self.link.1.notify_all();
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, link: Shared) {
    let _ = to.set_nodelay(true);
    std::thread::spawn(move || {
        let (mut buffer, (link, changed)) = (vec![0; 1 << 16], &*link);
        let is_open =
            || *changed.wait_while(link.lock().unwrap(), |it| *it == Link::Stalled).unwrap() == Link::Open;
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && is_open()
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
