//! A temporary folder that goes away however this process ends.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// Waits for its input to close. The second try is for what a compiler wrote while it was being ended.
const JANITOR: &str = "read _; rm -rf -- \"$0\" || { sleep 1; rm -rf -- \"$0\"; }";

pub struct TemporaryFolder {
    folder: TempDir,
    _janitor: Janitor,
}

/// In a process group of its own, so that it outlives an interrupt.
struct Janitor(Option<Child>);

impl TemporaryFolder {
    pub fn new() -> Result<TemporaryFolder> {
        let folder = tempfile::Builder::new().prefix("nestwise-").tempdir().context("no temporary folder")?;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(TemporaryFolder { folder, _janitor: Janitor(janitor.spawn().ok()) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves this process without the child that a user's program would notice.
    pub fn unwatched(self) -> TempDir {
        self.folder
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some(janitor) = &mut self.0 {
            _ = janitor.kill();
            _ = janitor.wait();
        }
    }
}
