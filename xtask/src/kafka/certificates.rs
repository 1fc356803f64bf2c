//! Certificates for a test's servers and clients, made by the `openssl` command.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::process::capture;

pub const KEY_PASSWORD: &str = "opens-the-test-key";

/// Writes `NAME.pem` and `NAME.key` into `folder` for the authority `ca`, for the `server` at 127.0.0.1 and the
/// `client` that it has signed, and for a `stranger` that signs itself. `client-locked.key` needs [`KEY_PASSWORD`].
pub fn make_certificates(folder: &Path) -> Result<()> {
    let openssl =
        |words: &str| capture(Command::new("openssl").current_dir(folder).args(words.split_whitespace()));
    let signed =
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1";
    for (name, signing) in [("ca", ""), ("stranger", ""), ("server", signed), ("client", signed)] {
        openssl(&format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {signing}"
        ))?;
    }
    openssl(&format!("pkcs8 -topk8 -in client.key -out client-locked.key -passout pass:{KEY_PASSWORD}"))?;
    let both = [fs::read(folder.join("server.key"))?, fs::read(folder.join("server.pem"))?].concat();
    Ok(fs::write(folder.join("server-with-key.pem"), both)?)
}
