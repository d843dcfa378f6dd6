//! Where Maven and Gradle leave their reports.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const BUILD_FILES: [&str; 3] = ["pom.xml", "build.gradle", "build.gradle.kts"];
/// These are only at the top of a build.
const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

/// Follows a build's output, and then finds its reports.
pub struct Build {
    is_java: bool,
    /// Under `-q` Gradle does not say which tasks it passes over.
    is_quiet_gradle: bool,
    /// Gradle does not run these again, as their earlier reports still hold.
    up_to_date: BTreeSet<String>,
}

impl Build {
    pub fn new(script: &str, dir: &Path) -> Self {
        let has_word = |words: &[&str]| script.split_whitespace().any(|word| words.contains(&word));
        let is_gradle = script.contains("gradle");
        Self {
            is_java: is_gradle
                || script.contains("mvn")
                || BUILD_FILES.iter().chain(&GRADLE_SETTINGS).any(|name| dir.join(name).exists()),
            is_quiet_gradle: is_gradle
                && has_word(&["-q", "--quiet"])
                && has_word(&["test", "check", "build"]),
            up_to_date: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, line: &str) {
        let Some(task) = line.strip_prefix("> Task :") else { return };
        self.is_java = true;
        if let Some(task) = task.trim_end().strip_suffix(" UP-TO-DATE")
            && self.up_to_date.len() < 10_000
        {
            self.up_to_date.insert(task.into());
        }
    }

    /// `is_fresh` tells the files that this run of the check has written.
    pub fn reports(
        &self,
        dir: &Path,
        has_passed: bool,
        is_fresh: impl Fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        if !self.is_java {
            return Vec::new();
        }
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false).hidden(true).max_depth(Some(10)).filter_entry(|entry| {
            !["src", "classes", "node_modules"].iter().any(|name| entry.file_name() == *name)
        });
        let mut reports = Vec::new();
        for entry in walk.sort_by_file_path(Path::cmp).build().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy();
            if !name.starts_with("TEST-") || !name.ends_with(".xml") {
                continue;
            }
            let holds =
                |task: GradleTask| (self.is_quiet_gradle && has_passed) || self.skips(&task);
            if is_fresh(path) || GradleTask::of(path, dir).is_some_and(holds) {
                reports.push(path.to_owned());
            }
        }
        reports
    }

    fn skips(&self, task: &GradleTask) -> bool {
        self.up_to_date.iter().any(|path| match path.rsplit_once(':') {
            Some((projects, name)) => {
                name == task.name && projects.rsplit(':').next() == Some(task.project)
            }
            None => path == task.name && task.is_at_top,
        })
    }
}

/// What a report's path says of the task that wrote it: `PROJECT/build/test-results/NAME/`.
struct GradleTask<'a> {
    project: &'a str,
    name: &'a str,
    is_at_top: bool,
}

impl<'a> GradleTask<'a> {
    fn of(report: &'a Path, dir: &Path) -> Option<Self> {
        let folders: Vec<&Path> = report.ancestors().skip(1).take(4).collect();
        let [task, results, _, project] = folders[..] else { return None };
        if !results.ends_with("test-results") {
            return None;
        }
        let name_of = |folder: &'a Path| folder.file_name()?.to_str();
        let is_at_top =
            project == dir || GRADLE_SETTINGS.iter().any(|name| project.join(name).exists());
        Some(Self { project: name_of(project)?, name: name_of(task)?, is_at_top })
    }
}
