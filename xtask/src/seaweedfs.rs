//! SeaweedFS, which serves S3 to the tests.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use crate::servers::{Servers, free_ports};
use crate::{Result, conda};

pub const BUCKET: &str = "checkpoints";
/// Both the key and its secret.
pub const KEY: &str = "tests";

pub fn fetch() -> Result<PathBuf> {
    Ok(conda::programs("seaweedfs-4.18", &["seaweedfs=4.18"])?.join("weed"))
}

pub struct SeaweedFs {
    pub s3_port: u16,
    filer_port: u16,
    _servers: Servers,
}

impl SeaweedFs {
    /// With one empty bucket, which takes only signed requests.
    pub fn start() -> Result<Self> {
        let ports @ [.., filer_port, _, s3_port, _] = free_ports::<8>()?;
        let (weed, mut servers) = (fetch()?, Servers::new(&format!("s3-{s3_port}"))?);
        let login = format!(r#"{{"accessKey": "{KEY}", "secretKey": "{KEY}"}}"#);
        let identity =
            format!(r#"{{"name": "tests", "credentials": [{login}], "actions": ["Read", "Write", "List"]}}"#);
        fs::write(servers.folder.join("s3.json"), format!(r#"{{"identities": [{identity}]}}"#))?;
        let listeners = ["master", "volume", "filer", "s3"].iter().zip(ports.chunks(2));
        let listeners = listeners
            .map(|(part, ports)| format!("-{part}.port={} -{part}.port.grpc={} ", ports[0], ports[1]));
        let others = "-ip=127.0.0.1 -dir=. -s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock \
                      -filer.localSocket=filer.sock -master.telemetry=false -master.volumeSizeLimitMB=256 \
                      -volume.max=32 -volume.minFreeSpace=0 -master.peers=none";
        servers.start(weed, &format!("server {}{others}", String::from_iter(listeners)))?;
        servers.await_success(|| request(filer_port, &format!("POST /buckets/{BUCKET}/"), &[201, 409]))?;
        servers.await_success(|| request(s3_port, &format!("GET /{BUCKET}"), &[403]))?;
        Ok(Self { s3_port, filer_port, _servers: servers })
    }

    pub fn has(&self, key: &str) -> bool {
        request(self.filer_port, &format!("HEAD /buckets/{BUCKET}/{key}"), &[200]).is_ok()
    }
}

fn request(port: u16, line: &str, expected: &[u16]) -> Result<()> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    write!(
        stream,
        "{line} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )?;
    stream.read_to_string(&mut answer)?;
    let status = answer.split(' ').nth(1).and_then(|status| status.parse().ok());
    if status.is_some_and(|it| expected.contains(&it)) {
        Ok(())
    } else {
        Err(format!("{line}: {answer}").into())
    }
}
