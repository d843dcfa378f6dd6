//! The files, modules and lines that a request names, in prose, links or tracebacks.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Topic, pieces::Piece};

const MOST_MENTIONS: usize = 500;
/// A file with such a stem goes by the name of its folder.
const GENERIC_STEMS: &[&str] = &["mod", "index", "__init__", "lib", "main"];

/// A path, and its line as compilers, Python's tracebacks or GitHub's links give it.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let path = r"[\w./\\@-]*(?:\.[[:alpha:]]\w*|\b[A-Z][a-z]+file\b)";
    let line = r#"(?::|", line |(?:\?plain=1)?#L| in line )(\d{1,7})"#;
    Regex::new(&format!("(?-u)({path})(?:{line})?")).expect("the pattern is valid")
});
static MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\w+(?:(?:\.|::|/)\w+)+").expect("the pattern is valid"));

pub fn cites_a_line(text: &str) -> bool {
    PATH.captures_iter(text).any(|found| found.get(2).is_some())
}

#[derive(Default)]
pub struct Mentions {
    /// Each may be the end of a file's path or, from another machine, end with it.
    paths: Vec<(String, Option<u32>)>,
    /// Such as `a/b/c` for `a.b.c`, whose last parts may be names inside the module.
    modules: Vec<String>,
    /// The files and folders that a model has suggested.
    leads: Vec<String>,
    /// Names that are not ASCII cannot be told from the prose around them.
    text: String,
}

/// How a request names one file. A share is below 1 where it could mean other files too.
#[derive(Clone, Default)]
pub struct Mentioned {
    pub by_path: f32,
    pub by_module: f32,
    pub by_traceback: f32,
    pub by_lead: f32,
    /// Counted from 1.
    pub lines: Vec<u32>,
}

impl Mentioned {
    pub fn cites(&self, piece: &Piece) -> bool {
        self.lines.iter().any(|line| piece.lines.contains(&line.saturating_sub(1)))
    }
}

impl Mentions {
    pub fn new(topic: Topic) -> Self {
        let paths = PATH.captures_iter(topic.text).map(|found| {
            (found[1].replace('\\', "/"), found.get(2).and_then(|line| line.as_str().parse().ok()))
        });
        let prose = topic.text.lines().filter(|line| !cites_a_line(line));
        let modules = prose.flat_map(|line| MODULE.find_iter(line));
        let modules = modules.map(|found| found.as_str().replace("::", "/").replace('.', "/"));
        let leads = topic.leads.iter().flat_map(|leads| &leads.paths);
        Self {
            paths: paths.take(MOST_MENTIONS).collect(),
            modules: modules.take(MOST_MENTIONS).collect(),
            leads: leads
                .map(|path| path.trim_start_matches("./").trim_matches('/').into())
                .collect(),
            text: topic.text.into(),
        }
    }

    /// One for each of `files`.
    pub fn among(&self, files: &[&str]) -> Vec<Mentioned> {
        let mut found = vec![Mentioned::default(); files.len()];
        let by_path = Index::new(files.iter().copied());
        for (path, line) in &self.paths {
            for (file, share) in shares(by_path.closest(path)) {
                let Mentioned { by_path, by_traceback, lines, .. } = &mut found[file];
                raise(if line.is_some() { by_traceback } else { by_path }, share);
                lines.extend(line);
            }
        }
        let by_module = Index::new(files.iter().map(|path| module(path)));
        for name in &self.modules {
            for (file, share) in shares(by_module.longest_start(name)) {
                if found[file].by_path == 0.0 {
                    raise(&mut found[file].by_module, share);
                }
            }
        }
        for lead in &self.leads {
            let mut meant = by_path.closest(lead);
            if meant.is_empty() {
                let folder = format!("{lead}/");
                meant.extend((0..files.len()).filter(|&file| files[file].starts_with(&folder)));
            }
            for (file, share) in shares(meant) {
                raise(&mut found[file].by_lead, share.sqrt());
            }
        }
        for (path, mentioned) in files.iter().zip(&mut found) {
            if !path.is_ascii() && self.text.contains(last_part(path)) {
                mentioned.by_path = 1.0;
            }
        }
        found
    }
}

fn shares(files: Vec<usize>) -> impl Iterator<Item = (usize, f32)> {
    let share = 1.0 / files.len() as f32;
    files.into_iter().map(move |file| (file, share))
}

fn raise(value: &mut f32, to: f32) {
    *value = value.max(to);
}

pub fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The path that a file is imported by: no extension, and no `__init__` or the like.
pub fn module(path: &str) -> &str {
    let name = last_part(path);
    let stem = name.split('.').next().unwrap_or(name);
    let folder = &path[..path.len() - name.len()];
    if GENERIC_STEMS.contains(&stem) {
        return folder.trim_end_matches('/');
    }
    &path[..folder.len() + stem.len()]
}

/// Paths by their last part.
struct Index<'a>(FxHashMap<&'a str, Vec<(usize, &'a str)>>);

impl<'a> Index<'a> {
    fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut index: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (file, path) in paths.enumerate() {
            index.entry(last_part(path)).or_default().push((file, path));
        }
        Self(index)
    }

    /// The paths that share the longest end with `wanted`.
    fn closest(&self, wanted: &str) -> Vec<usize> {
        let (mut closest, mut longest) = (Vec::new(), 0);
        for &(file, path) in self.0.get(last_part(wanted)).into_iter().flatten() {
            let parts = path.rsplit('/').zip(wanted.rsplit('/'));
            let shared = parts.clone().take_while(|(ours, theirs)| ours == theirs).count();
            // The same name in another folder is some other project's file.
            if shared < parts.count().min(2) || shared < longest {
                continue;
            }
            if shared > longest {
                (closest, longest) = (Vec::new(), shared);
            }
            closest.push(file);
        }
        closest
    }

    /// The same for the longest start of `wanted` that has two parts or more, and any match.
    fn longest_start(&self, mut wanted: &str) -> Vec<usize> {
        while let Some((shorter, _)) = wanted.rsplit_once('/') {
            let closest = self.closest(wanted);
            if !closest.is_empty() {
                return closest;
            }
            wanted = shorter;
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 5] = [
        "src/shop/cart.py",
        "src/shop/tax/__init__.py",
        "tools/cart.py",
        "App.java",
        "文档/说明.md",
    ];

    #[test]
    fn a_traceback_from_another_machine_finds_the_file_and_the_line() {
        for (frame, file) in [
            (r#"File "/usr/lib/site-packages/shop/cart.py", line 12, in total"#, 0),
            (r#"File "C:\env\Lib\shop\cart.py", line 12, in total"#, 0),
            ("https://github.com/o/r/blob/abc/tools/cart.py#L12-L20", 2),
            ("at com.shop.App.main(App.java:12)", 3),
        ] {
            let found = Mentions::new(frame.into()).among(&FILES);
            let cited: Vec<usize> = (0..5).filter(|&file| found[file].lines == [12]).collect();
            assert_eq!(cited, [file], "{frame}");
        }
        let other = Mentions::new(r#"File "/lib/other/cart.py", line 12"#.into()).among(&FILES);
        assert!(other.iter().all(|mentioned| mentioned.lines.is_empty()));
    }

    #[test]
    fn modules_bare_names_and_chinese_names_are_found() {
        let found =
            Mentions::new("`shop.tax.Rate` breaks cart.py，见说明.md。".into()).among(&FILES);
        assert_eq!(found[1].by_module, 1.0);
        assert_eq!(found.iter().map(|one| one.by_path).collect::<Vec<_>>(), [0.5, 0., 0.5, 0., 1.]);
    }
}
