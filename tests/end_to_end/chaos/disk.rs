//! A small file system for a job's state, which can be filled. Mounting one takes privileges.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Standard input closes however the test ends, so the mount cannot outlive it.
const MOUNT: &str = r#"mount -t tmpfs -o size=128m chaos "$1" || exit; echo; read -r _; umount -l "$1""#;

pub struct Disk {
    mounter: Child,
    ballast: PathBuf,
}

impl Disk {
    /// `None` where that is not allowed.
    pub fn mount(folder: &Path) -> Option<Self> {
        fs::create_dir_all(folder).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", MOUNT, "sh"]).arg(folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut disk = Self { mounter: command.spawn().unwrap(), ballast: folder.join("ballast") };
        let mut answer = [0];
        disk.mounter.stdout.take().unwrap().read_exact(&mut answer).ok().map(|()| disk)
    }

    /// Takes all the room that there is now.
    pub fn fill(&self) {
        let mut ballast = OpenOptions::new().create(true).append(true).open(&self.ballast).unwrap();
        let chunk = vec![0; 1 << 20];
        let error = std::iter::repeat_with(|| ballast.write_all(&chunk)).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    pub fn make_room(&self) {
        fs::remove_file(&self.ballast).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.mounter.wait();
    }
}
