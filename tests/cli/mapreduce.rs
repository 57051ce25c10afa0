//! `skep mr` and MRJob on this machine.

mod bad_input;
mod examples;
mod model;
mod tolerance;

use std::fs;
use std::process::{Command, Output};

use crate::support::{Sandbox, failed, files_under, succeeded};

/// In process, and on local executors.
const PLACES: [&[&str]; 2] = [&[], &["--executors", "2"]];

impl Sandbox {
    /// A job from `in` to `out`, with a temporary folder that it must leave empty.
    fn mr_command(&self, flags: &[&str]) -> Command {
        fs::create_dir_all(self.path("tmp")).unwrap();
        let mut command = self.skep();
        command.env("TMPDIR", self.path("tmp"));
        command.args(["mr", "-input", "in", "-output", "out"]).args(flags);
        command
    }

    fn mr(&self, flags: &[&str]) -> Output {
        fs::remove_dir_all(self.path("out")).ok();
        let output = self.mr_command(flags).output().unwrap();
        self.assert_tidy();
        output
    }

    #[track_caller]
    fn assert_tidy(&self) {
        let names =
            fs::read_dir(self.path("")).unwrap().chain(fs::read_dir(self.path("tmp")).unwrap());
        let mut names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        assert_eq!(names.find(|name| name.contains("skep-")), None);
    }

    /// The parts that a job must write.
    #[track_caller]
    fn job(&self, flags: &[&str]) -> Vec<String> {
        succeeded(self.mr(flags));
        self.parts("out").into_iter().map(|part| String::from_utf8(part).unwrap()).collect()
    }

    /// The stderr of a job that must succeed.
    #[track_caller]
    fn job_log(&self, flags: &[&str]) -> String {
        let output = self.mr(flags);
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        succeeded(output);
        log
    }

    /// The stderr of a job that must fail and leave no output.
    #[track_caller]
    fn job_error(&self, flags: &[&str]) -> String {
        let error = failed(self.mr(flags));
        assert!(!self.path("out").exists(), "{error}");
        error
    }

    fn parts(&self, folder: &str) -> Vec<Vec<u8>> {
        assert!(self.path(folder).join("_SUCCESS").exists());
        let is_part = |name: &str| name.starts_with("part-");
        let mut files = files_under(&self.path(folder));
        files.retain(|file| is_part(file.file_name().unwrap().to_str().unwrap()));
        files.iter().map(|file| fs::read(file).unwrap()).collect()
    }

    /// The stdout of a shell's command line.
    fn shell(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("LC_ALL", "C").current_dir(self.path(""));
        succeeded(shell.output().unwrap())
    }
}

fn with_input(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.txt", text);
    sandbox
}

fn numbers(count: usize) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
