//! The service that the demo calls: `GET /owners/CODE`, on loopback, answered after a delay.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use crate::log::to_stdout;

pub const DELAY: Duration = Duration::from_millis(20);
const TEAMS: [&str; 5] = ["billing", "search", "storage", "mobile", "payments"];
const MAX_REQUEST_BYTES: u64 = 8 << 10;

/// Prints its port, and serves until the process ends.
pub fn serve() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    to_stdout(&listener.local_addr()?.port().to_string());
    loop {
        let (connection, _) = listener.accept()?;
        std::thread::Builder::new().spawn(move || answer(&connection))?;
    }
}

fn answer(mut connection: &TcpStream) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut requests = BufReader::new(connection);
    loop {
        let mut lines = requests.by_ref().take(MAX_REQUEST_BYTES).lines();
        let Some(first) = lines.next().transpose()? else { return Ok(()) };
        lines.map_while(Result::ok).take_while(|header| !header.is_empty()).for_each(drop);
        let code: usize = first.split(['/', ' ']).find_map(|part| part.parse().ok()).unwrap_or(0);
        std::thread::sleep(DELAY);
        let body = format!(r#"{{"owner":"{}"}}"#, TEAMS[code % TEAMS.len()]);
        connection.write_all(
            format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
    }
}
