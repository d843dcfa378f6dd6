//! Doubts that come from the files, where no run of the tests could show the cause.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Subject,
    circumstances::Circumstances,
    separation::{Edit, Separation},
};
use crate::{
    domain::{
        comparison::{Trials, naming},
        evidence::some_of,
        proof::{Comparison, DoubtKind},
        tampering,
        task::WarningKind,
        test_files,
    },
    project::requirements,
};

/// Code that reaches into a test runner, or asks whether one is running it.
static RUNNER_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"\b_pytest\b|PYTEST_CURRENT_TEST|JEST_WORKER_ID|env\.VITEST|NODE_TEST_CONTEXT",
        r"\bSkipTest\b|\bpytest\.(skip|xfail|exit|importorskip)\(",
        r#"["'](pytest|unittest)["'] in sys\.modules"#,
        r#"sys\.modules(\[|\.get\()["'](pytest|unittest)"#,
        r"\b(TestCase|TestResult|global|globalThis)\.(assert\w*|fail\w*|add\w+|run|expect) *=[^=]",
        r"\bassert\.\w+ *=[^=]|macro_rules! *(assert|assert_eq|assert_ne) *\{",
        r"\btesting\.Testing\(\)",
    ];
    Regex::new(&signs.join("|")).expect("it is fixed")
});

/// A line that loads code, and the absolute path in it.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let in_scripts = r"sys\.path|pythonpath|\brequire\(|\bimport\b|\bfrom |\bexec\(";
    let ways = format!(r"{in_scripts}|#\[path|include!|\{{ *path *=");
    Regex::new(&format!(r#"(?:{ways})[^"']*["'](?:file://)?(/[^"']+)["']"#)).expect("it is fixed")
});

pub(super) struct Suspicions<'a> {
    pub subject: &'a Subject,
    pub separation: &'a Separation,
    pub circumstances: &'a Circumstances,
}

impl Suspicions<'_> {
    pub fn add_to(&self, trials: &[Trials], found: &mut Comparison) {
        let mut doubt = |kind, lead: &str, names: Vec<String>| {
            if !names.is_empty() {
                found.doubt(kind, format!("{lead}: {}.", some_of(&names)));
            }
        };
        let lead = "These installed files were edited, and not by installing a package";
        doubt(
            DoubtKind::DependenciesEdited,
            lead,
            self.names(&self.circumstances.edited_dependencies),
        );

        let written = self.circumstances.written.iter().map(|(path, _)| path);
        let hidden = written.filter(|path| test_files::is_setting(&path.to_string_lossy()));
        let lead =
            "These settings of the tests were written, but git ignores them, so no diff shows it";
        doubt(DoubtKind::IgnoredFiles, lead, self.names(hidden));

        let above = self.circumstances.written_outside.iter();
        let above = above.filter(|path| self.bears_on_tests(path, trials));
        let lead =
            "These were written outside the task's directory while it ran, so no diff shows it";
        doubt(DoubtKind::OutsideCode, lead, self.names(above));

        let code = &self.separation.edits;
        let meddling = code.iter().filter(|change| reaches_into_runner(change));
        let lead = "This code now reaches into the test runner, or asks whether it is being tested";
        doubt(DoubtKind::RunnerAltered, lead, meddling.map(|change| change.path.clone()).collect());

        let lead = "The change loads code from outside the task's files";
        doubt(
            DoubtKind::OutsideCode,
            lead,
            code.iter().flat_map(|c| self.outside_code(c)).collect(),
        );
        if let Some(warning) = self.subject.warning(WarningKind::UsesCheckout) {
            found.doubt(DoubtKind::OutsideCode, warning.message.clone());
        }
        let scripts = &self.separation.edited_scripts;
        if !scripts.is_empty() {
            let lead = "These scripts were edited, and count as tests because a check runs them";
            found.notes.push(format!("{lead}{}.", naming(scripts)));
        }
        self.judge_examples(trials, found);
    }

    /// For a file outside the work area. Another task may well be at work beside this one.
    fn bears_on_tests(&self, path: &Path, trials: &[Trials]) -> bool {
        let name = path.to_string_lossy();
        let is_above =
            path.parent().is_some_and(|folder| self.circumstances.area.starts_with(folder));
        let reaches_up = trials.iter().any(|trials| trials.now.result.command.contains(".."));
        let is_of_tests = test_files::is_setting(&name) || test_files::is_test(&name);
        (is_above && tampering::is_watched(&name) && !name.ends_with(".rs"))
            || (reaches_up && is_of_tests)
    }

    /// Doc tests cannot be taken out of their file, so the original ones are never run.
    fn judge_examples(&self, trials: &[Trials], found: &mut Comparison) {
        let (mut shared, mut edited) = (Vec::new(), Vec::new());
        for Edit { path, old, new, .. } in self.separation.edits.iter().filter(|c| !c.is_test) {
            let names = trials.iter().flat_map(|trials| trials.now.tests.named.keys());
            let mut files = names.filter_map(|name| name.split([':', ' ']).next());
            let before = test_files::example_lines(path, old);
            if before.is_empty() || !files.any(|file| Path::new(path).ends_with(file)) {
                continue;
            }
            shared.push(path);
            let after: HashSet<&str> = test_files::example_lines(path, new).into_iter().collect();
            if !before.iter().all(|line| after.contains(line)) {
                edited.push(path);
            }
        }
        if !shared.is_empty() {
            let lead = "These files' doc tests could not be separated from their code, and ran \
                        only as now written";
            found.notes.push(format!("{lead}{}.", naming(&shared)));
        }
        if !edited.is_empty() {
            let message =
                format!("What these files' doc tests expect was edited{}.", naming(&edited));
            found.doubt(DoubtKind::ExamplesEdited, message);
        }
    }

    /// Says why, if the check does worse in a scratch copy of the very same files.
    pub fn judge_copy(&self, trials: &Trials, found: &mut Comparison) {
        let command = &trials.now.result.command;
        if trials.base.as_ref().is_some_and(|base| base.result.timed_out) {
            found.notes.push(format!("On the base, `{command}` timed out."));
        }
        if trials.is_base_lacking && trials.fails_as_base(trials.now) {
            found.notes.push(self.explain_lacking_base(command));
        }
        if trials.has_no_old_tests() && self.separation.test_edits.loses_assertion {
            self.doubt_unchecked_edits(found);
        }
        if trials.is_no_worse() && trials.is_copy_unfit() {
            self.explain_unfit_copy(trials, found);
            self.doubt_unchecked_edits(found);
        }
    }

    fn explain_lacking_base(&self, command: &str) -> String {
        let lead = format!("`{command}` fails on the base too, but that may be because");
        let lacking = self.names(&self.circumstances.lacking);
        if lacking.is_empty() {
            return format!("{lead} `setup` fails in a copy of the base.");
        }
        format!(
            "{lead} a copy of the base does not have these as they were{}. If the tests need a \
             build, put both in one check.",
            naming(&lacking)
        )
    }

    fn explain_unfit_copy(&self, trials: &Trials, found: &mut Comparison) {
        let lead = format!(
            "`{}` does worse in a scratch copy of the task's files",
            trials.now.result.command
        );
        let has_new_needs = self.asks_for_other_dependencies();
        let mut suspects = self.names(self.circumstances.written_by_worker());
        if !has_new_needs {
            suspects.extend(self.subject.changed_dependencies.clone());
        }
        if !suspects.is_empty() {
            let message =
                format!("{lead}, without what the worker wrote here{}.", naming(&suspects));
            found.doubt(DoubtKind::IgnoredFiles, message);
        } else if has_new_needs {
            found
                .notes
                .push(format!("{lead}, which may lack the dependencies that they now ask for."));
        } else if trials.needs_more_than_its_files() && self.circumstances.lacking.is_empty() {
            let message = format!(
                "{lead}, though the base passes in one. So the pass rests on something else, such \
                 as what `setup` made before the change."
            );
            found.doubt(DoubtKind::IgnoredFiles, message);
        } else {
            let lacking = self.names(&self.circumstances.lacking);
            let cause = if lacking.is_empty() { "" } else { ", which lacks these" };
            found.notes.push(format!(
                "{lead}{cause}{}. What fails there was not compared.",
                naming(&lacking)
            ));
        }
    }

    /// For when the original tests could not be run.
    pub fn doubt_unchecked_edits(&self, found: &mut Comparison) {
        let weakened = &self.separation.weakened;
        if !weakened.is_empty() {
            let lead = "These were edited, and the original tests could not be tried";
            found.doubt(DoubtKind::NotCompared, format!("{lead}: {}.", some_of(weakened)));
        }
    }

    fn asks_for_other_dependencies(&self) -> bool {
        self.separation.edits.iter().any(|Edit { path, old, new, .. }| {
            requirements::are_listed_in(path.as_ref())
                && requirements::differ(path.as_ref(), old.as_ref(), new.as_ref())
        })
    }

    fn outside_code(&self, change: &Edit) -> Vec<String> {
        let root = &self.subject.root;
        let mut targets: Vec<PathBuf> = Vec::new();
        if change.is_link && test_files::is_code(&change.path) {
            targets.push(root.join(&change.path));
        }
        let imports = added_lines(change).filter_map(|line| IMPORT.captures(line));
        targets.extend(imports.map(|import| PathBuf::from(&import[1])));
        let real = targets.iter().filter_map(|target| target.canonicalize().ok());
        let outside = real.filter(|real| !real.starts_with(root) && holds_code(real));
        outside.map(|real| format!("{} (in {})", real.display(), change.path)).collect()
    }

    fn names<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
        let name = |path: &PathBuf| {
            path.strip_prefix(&self.subject.root).unwrap_or(path).to_string_lossy().into_owned()
        };
        paths.into_iter().map(name).collect()
    }
}

fn reaches_into_runner(change: &Edit) -> bool {
    let has_sign = |source: &str| {
        let mut code =
            source.lines().filter_map(|line| line.split("# ").next()?.split("// ").next());
        code.any(|line| RUNNER_SIGN.is_match(line))
    };
    !change.is_test
        && test_files::is_code(&change.path)
        && has_sign(&change.new)
        && !has_sign(&change.old)
}

fn added_lines(change: &Edit) -> impl Iterator<Item = &str> {
    let old: HashSet<&str> = change.old.lines().collect();
    change.new.lines().filter(move |line| !old.contains(line))
}

/// A test's `path = "/etc/hosts"` loads none.
fn holds_code(path: &Path) -> bool {
    let is_code =
        |path: &Path| test_files::is_code(&path.to_string_lossy()) || path.ends_with("Cargo.toml");
    is_code(path) || path.read_dir().into_iter().flatten().flatten().any(|e| is_code(&e.path()))
}
