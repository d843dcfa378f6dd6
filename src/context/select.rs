//! Which files a model may see. The first rule that applies decides.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{OutlineCache, pack::Omitted, secrets, source};
use crate::{
    error::{Error, Result},
    text::{self, redact::Secrets},
    workspace::{self, Found, Patterns, Prober, Repository, Snapshots},
};

pub const IGNORE_FILE: &str = ".yellhornignore";
pub const CONTEXT_FILE: &str = ".yellhorncontext";
const ALWAYS_OUT: &[&str] = &[".git", "node_modules", "__pycache__", ".venv", "venv"];
const MOST_FILES: usize = 500_000;

/// One pattern file. Its plain lines and its `!` lines are two sets, so order does not matter.
struct PatternFile {
    /// The way from the file's folder down to the project.
    prefix: PathBuf,
    plain: Patterns,
    negated: Patterns,
    /// It has the line `./`, which means the files at the top.
    top_files: bool,
}

impl PatternFile {
    /// Looks in `dir`, then at the top of its repository.
    fn load(dir: &Path, name: &Path) -> Result<Option<Self>> {
        let top = workspace::repository_root(dir);
        let Some(folder) = [dir].into_iter().chain(top).find(|folder| folder.join(name).is_file())
        else {
            return Ok(None);
        };
        let path = folder.join(name);
        let content = text::file::read(&path, 1 << 20)?;
        let lines = || content.split(['\n', '\r']).map(str::trim);
        let source = path.display().to_string();
        let plain = lines().filter(|line| !line.starts_with('!') && *line != "./");
        let negated = lines().filter_map(|line| line.strip_prefix('!'));
        Ok(Some(Self {
            prefix: dir.strip_prefix(folder).unwrap_or(dir).into(),
            plain: Patterns::new(&source, plain)?,
            negated: Patterns::new(&source, negated)?,
            top_files: lines().any(|line| line == "./"),
        }))
    }

    fn lists(&self, file: &Path) -> bool {
        let file = self.prefix.join(file);
        (self.top_files && file.iter().count() == 1) || self.plain.cover(&file)
    }

    fn negates(&self, file: &Path) -> bool {
        self.negated.cover(&self.prefix.join(file))
    }
}

pub struct Rules {
    ignore: Option<PatternFile>,
    context: Option<PatternFile>,
}

impl Rules {
    pub fn load(dir: &Path) -> Result<Self> {
        let context = PatternFile::load(dir, CONTEXT_FILE.as_ref())?;
        Ok(Self { context, ..Self::without_context(dir, IGNORE_FILE.as_ref())? })
    }

    pub fn without_context(dir: &Path, ignore_file: &Path) -> Result<Self> {
        Ok(Self { ignore: PatternFile::load(dir, ignore_file)?, context: None })
    }

    /// Whether the ignore file keeps it out. `file` starts at the project.
    pub fn ignores(&self, file: &Path) -> bool {
        self.ignore.as_ref().is_some_and(|ignore| ignore.lists(file) && !ignore.negates(file))
    }

    fn exclusion(&self, file: &Path) -> Option<&'static str> {
        let outside_context = |context: &PatternFile| {
            let selects = context.top_files || !context.plain.is_empty();
            context.negates(file) || (selects && !context.lists(file))
        };
        if secrets::is_secret_file(file) {
            Some("secret")
        } else if self.context.as_ref().is_some_and(outside_context) {
            Some(CONTEXT_FILE)
        } else if self.ignores(file) {
            Some(IGNORE_FILE)
        } else {
            None
        }
    }
}

#[derive(Default)]
pub struct Codebase {
    dir: PathBuf,
    /// Relative to `dir`, in path order.
    pub files: Vec<String>,
    pub(super) omitted: Vec<Omitted>,
    pub(super) outlines: OutlineCache,
}

impl Codebase {
    pub fn select(
        snapshots: &Snapshots,
        outlines: OutlineCache,
        dir: &Path,
        rules: &Rules,
    ) -> Result<Self> {
        let mut paths = snapshots.list(dir)?;
        // A `!` line outranks `.gitignore`.
        if let Some(ignore) = &rules.ignore
            && !ignore.negated.is_empty()
        {
            let mut entries = snapshots.list_ignored(dir)?;
            entries.retain(|entry| !is_always_out(entry));
            let ignored = entries.iter().flat_map(|entry| files_under(dir, entry));
            paths.extend(ignored.take(MOST_FILES).filter(|file| ignore.negates(file)));
        }
        paths.retain(|path| !is_always_out(path));
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup();
        if paths.len() > MOST_FILES {
            let message = format!("{} holds more than 500,000 files", dir.display());
            return Err(Error::invalid(message, "Plan in a subfolder, or extend .gitignore."));
        }

        let encrypted = match Repository::around(dir, "") {
            Ok(repository) => repository.encrypted(&paths)?,
            Err(_) => Default::default(),
        };
        let mut codebase = Self { dir: dir.into(), outlines, ..Self::default() };
        let mut prober = Prober::new(dir);
        for path in paths {
            let name = path.to_string_lossy().into_owned();
            let exclusion = match prober.probe(&path) {
                // Git lists no folder but a submodule, which is empty until it is checked out.
                Found::Nothing if is_empty_folder(&dir.join(&path)) => {
                    Some("a submodule that is not checked out")
                }
                Found::Nothing => continue,
                Found::Repository => Some("a nested repository or submodule"),
                Found::Unfit(unfit) => Some(unfit.reason()),
                Found::Link => Some("a link"),
                Found::File(_) if path.to_str().is_none() => Some("its name is not UTF-8"),
                Found::File(_) if encrypted.contains(&path) => Some("encrypted in git"),
                Found::File(size) if source::is_too_large(&name, size) => {
                    rules.exclusion(&path).or(Some(source::TOO_LARGE))
                }
                Found::File(_) => rules.exclusion(&path),
            };
            match exclusion {
                Some(reason) => codebase.omitted.push(Omitted { path: name, reason }),
                None => codebase.files.push(name),
            }
        }
        Ok(codebase)
    }

    /// Copies what a model may see to `target`, with `own_keys` and all other keys masked.
    pub fn export(&self, target: &Path, own_keys: &Secrets) -> io::Result<()> {
        self.files.par_iter().try_for_each(|file| {
            let Ok(text) = source::text(&self.dir, file) else { return Ok(()) };
            let path = target.join(file);
            fs::create_dir_all(path.parent().unwrap_or(target))?;
            fs::write(path, secrets::mask(own_keys.redact(text)))
        })
    }

    /// What a prompt may have of a file, or why it has nothing. Keys are not masked yet.
    pub(super) fn read(&self, file: &str) -> Result<String, &'static str> {
        if source::is_lock_file(file) {
            return Ok(String::new());
        }
        source::text(&self.dir, file)
    }
}

fn is_always_out(path: &Path) -> bool {
    path.iter().any(|part| ALWAYS_OUT.iter().any(|name| part == *name))
        || path.extension().is_some_and(|extension| extension == "pyc")
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

fn files_under(dir: &Path, entry: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(dir.join(entry));
    walk.standard_filters(false).filter_entry(|found| !is_always_out(found.file_name().as_ref()));
    let dir = dir.to_owned();
    walk.build()
        .flatten()
        .filter(|found| !found.file_type().is_some_and(|kind| kind.is_dir()))
        .filter_map(move |found| Some(found.path().strip_prefix(&dir).ok()?.into()))
}
