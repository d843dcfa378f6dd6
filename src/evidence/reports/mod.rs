//! Learns the result of each test from a check, without changing its command.
//!
//! Variables switch on what a runner can be told that way. The rest is read from the reports that
//! the check leaves, and from its output. There is a file for each runner.

mod console;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod go;
mod java;
mod jest;
mod junit;
mod libtest;
mod nextest;
mod node;
mod pytest;
mod tally;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use jiff::Timestamp;

use console::{Console, Printed};
use tally::Tally;
use tempfile::TempDir;

use crate::{
    domain::test_results::TestResults,
    os,
    project::scripts,
    text::{redact::Secrets, shell},
};

/// Where a check runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Own,
    Scratch,
}

/// Listens to one run of one check.
pub struct Collector {
    /// With the scripts that it runs.
    script: String,
    is_filtered: bool,
    dir: PathBuf,
    /// For the reports that we ask for.
    folder: TempDir,
    started_at: Timestamp,
    console: Console,
    java: java::Build,
    /// What any runner's plugins may say.
    remarks: Tally,
    pytest_reports: Vec<PathBuf>,
}

impl Collector {
    /// `temp` is a folder that the check may write to.
    pub fn new(
        script: &str,
        dir: &Path,
        temp: &Path,
        started_at: Timestamp,
    ) -> std::io::Result<Self> {
        let is_filtered = is_filtered(script);
        let (script, folder) = (scripts::with_scripts(script, dir), TempDir::new_in(temp)?);
        Ok(Self {
            is_filtered,
            java: java::Build::new(&script, dir),
            started_at,
            script,
            dir: dir.into(),
            folder,
            console: Console::new(),
            remarks: Tally::default(),
            pytest_reports: Vec::new(),
        })
    }

    /// In a scratch copy, a file of tests that does not load must not keep the others from running.
    pub fn set_variables(&self, command: &mut Command, place: Place) {
        command.env("WB_TEST_REPORT", self.offered_path()).env("GOFLAGS", go::flags());
        if env::var_os("NEXTEST_STATUS_LEVEL").is_none() {
            command.env("NEXTEST_STATUS_LEVEL", "skip");
        }
        let own = env::var("PYTEST_ADDOPTS").unwrap_or_default();
        let given = format!("{own} {}", self.script);
        let ours = pytest::report_options(&self.pytest_path(), &given, &self.dir);
        let go_on = if place == Place::Scratch { "--continue-on-collection-errors" } else { "" };
        command.env("PYTEST_ADDOPTS", format!("{own} {} {go_on}", ours.unwrap_or_default()).trim());
    }

    /// Takes a line with its end. Returns false for one that is only there because we asked for it.
    pub fn read(&mut self, line: &str) -> bool {
        // A dot or a spinner, of which there may be millions.
        if line.len() == 2 {
            return true;
        }
        let runs = self.console.pytest_runs();
        self.console.read(line);
        self.java.read(line);
        console::read_remark(line, &mut self.remarks);
        if self.console.pytest_runs() > runs {
            self.set_pytest_report_aside();
        }
        let is_ours = line.contains("generated xml file: ") && line.contains(PYTEST_REPORT);
        !is_ours && !go::is_routine(line)
    }

    /// The check may run pytest again, which would write over it.
    fn set_pytest_report_aside(&mut self) {
        let aside = self.folder.path().join(format!("pytest-{}.xml", self.pytest_reports.len()));
        if fs::rename(self.pytest_path(), &aside).is_ok() {
            self.pytest_reports.push(aside);
        }
    }

    /// `top` is the top of the files under test, which must not be part of any name.
    pub fn finish(mut self, has_passed: bool, top: &Path, secrets: &Secrets) -> TestResults {
        self.set_pytest_report_aside();
        let mut written = Written::default();
        for path in self.report_files(has_passed) {
            match junit::read(&path) {
                Ok(report) => written.add(report),
                Err(problem) => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    return TestResults::unknown(secrets.redact(format!("{name}: {problem}")));
                }
            }
        }
        let top = format!("{}/", top.display());
        let mut tally = combine(written, self.console.finish(), self.is_filtered);
        if tally.runs > 0 {
            tally.add_remarks_of(self.remarks);
        }
        tally.into_results(|name| {
            secrets.redact(name.replace(&top, "").replace(char::is_control, " "))
        })
    }

    fn report_files(&self, has_passed: bool) -> Vec<PathBuf> {
        let is_fresh = |path: &Path| {
            let meta = path.metadata();
            meta.is_ok_and(|meta| meta.is_file() && os::file::changed_at(&meta) > self.started_at)
        };
        let mut files = self.pytest_reports.clone();
        match fs::read_dir(self.offered_path()) {
            Ok(entries) => {
                let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
                paths.retain(|path| path.extension().is_some_and(|ending| ending == "xml"));
                paths.sort();
                files.extend(paths);
            }
            Err(_) => files.extend(Some(self.offered_path()).filter(|path| path.exists())),
        }
        if files.len() > self.pytest_reports.len() {
            return files;
        }
        files.extend(self.java.reports(&self.dir, has_passed, is_fresh));
        // Such as `--junitxml=out.xml`. Another kind of XML file is no fault of the check's.
        let words = self.script.split([' ', '\n', '\t', '=', '"', '\'']);
        for path in words.filter(|word| word.ends_with(".xml")).map(|word| self.dir.join(word)) {
            if is_fresh(&path) && !files.contains(&path) && junit::read(&path).is_ok() {
                files.push(path);
            }
        }
        files
    }

    fn offered_path(&self) -> PathBuf {
        self.folder.path().join("report.xml")
    }

    fn pytest_path(&self) -> PathBuf {
        self.folder.path().join(PYTEST_REPORT)
    }
}

const PYTEST_REPORT: &str = "workbuddy-pytest.xml";

/// What the report files say.
#[derive(Default)]
struct Written {
    pytest: Tally,
    pytest_files: usize,
    others: Tally,
}

impl Written {
    fn add(&mut self, report: junit::Report) {
        if report.is_of_pytest {
            self.pytest.append(report.tally);
            self.pytest_files += 1;
        } else {
            self.others.append(report.tally);
        }
    }
}

/// A run that both printed its results and wrote them counts once.
fn combine(mut written: Written, printed: Printed, is_filtered: bool) -> Tally {
    let (mut all, mut tallies) = (Tally::default(), printed.others);
    if written.pytest_files >= printed.pytest.runs {
        if written.pytest_files > 0 {
            written.pytest.add_remarks_of(printed.pytest);
        }
        all.append(written.pytest);
    } else {
        tallies.push(printed.pytest);
    }
    for mut tally in tallies {
        if tally.adds_nothing_to(&written.others) {
            all.add_remarks_of(tally);
        } else {
            tally.has_gaps |= is_filtered;
            all.append(tally);
        }
    }
    all.append(written.others);
    all
}

/// Whether a pipe may have dropped some of the output.
fn is_filtered(script: &str) -> bool {
    let filters = ["head", "tail", "grep", "egrep", "rg", "sed", "awk"];
    script.replace("||", "").contains('|')
        && shell::calls(script).iter().any(|call| filters.contains(&call.name()))
}
