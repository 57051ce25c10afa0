//! The real binary, in a folder and a warehouse of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub fn repository() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR")
        .unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into())
        .into()
}

/// The binary that cargo built, unless `SKEP_TEST_BINARY` names another, such as a release build.
pub fn binary() -> PathBuf {
    std::env::var_os("SKEP_TEST_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_skep").into()).into()
}

pub struct Sandbox {
    root: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Copies a folder in, since statements may write to the locations that they name.
    pub fn copy(&self, folder: &Path, name: &str) -> PathBuf {
        for file in files_under(folder) {
            let relative = Path::new(name).join(file.strip_prefix(folder).unwrap());
            self.write(relative.to_str().unwrap(), fs::read(&file).unwrap());
        }
        self.path(name)
    }

    /// `skep`, with nothing of the caller's environment.
    pub fn skep(&self) -> Command {
        let mut command = Command::new(binary());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.path("home"))
            .env("TZ", "UTC")
            .env("SKEP_WAREHOUSE", self.path("warehouse"))
            .current_dir(self.root.path())
            .stdin(Stdio::null());
        command
    }

    pub fn sql(&self, arguments: &[&str]) -> Output {
        self.skep().arg("sql").args(arguments).output().unwrap()
    }

    /// The stdout of a script that must succeed.
    #[track_caller]
    pub fn rows(&self, script: &str) -> String {
        succeeded(self.sql(&["-S", "-e", script]))
    }

    /// The stderr of a script that must fail.
    #[track_caller]
    pub fn error(&self, script: &str) -> String {
        failed(self.sql(&["-S", "-e", script]))
    }
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn failed(output: Output) -> String {
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code().is_some_and(|code| code != 0), "{:?}: {stderr}", output.status);
    assert!(!stderr.contains("panicked"), "{stderr}");
    stderr
}

/// Every file below a folder, sorted; none if the folder is missing.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}
