//! Installed dependencies name their own folder, and the project's, by absolute paths. In a copy
//! these have to name the worktree, or it would test the checkout's code and install into it.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::domain::delivery::Worktree;

/// A launcher or a list of paths is far smaller. What is larger is a program.
const LARGEST: u64 = 1 << 20;

#[derive(Clone)]
pub struct Relocation {
    /// From and to, the longest first.
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Relocation {
    pub fn of(worktree: &Worktree) -> Self {
        let mut relocation = Self { moves: Vec::new() };
        relocation.add(&worktree.repository, &worktree.root);
        // They may lie inside the checkout, and must not be moved a second time.
        for ours in [worktree.root.clone(), worktree.annex()] {
            relocation.add(&ours, &ours);
        }
        relocation
    }

    pub fn add(&mut self, from: &Path, to: &Path) {
        self.moves.push((from.into(), to.into()));
        self.moves.sort_by_key(|(from, _)| Reverse(from.as_os_str().len()));
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.moves.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)))
    }

    /// The target for the `copy` of a `link` to `target`.
    pub fn retarget(&self, link: &Path, copy: &Path, target: PathBuf) -> PathBuf {
        let end = resolve(link, &target);
        match self.moved(&end) {
            Some(moved) if moved == resolve(copy, &target) => target,
            // An interpreter that the checkout ignores has no copy.
            Some(moved) if moved.exists() || !end.is_file() => moved,
            _ => end,
        }
    }

    /// Rewrites a text file that names any of the folders. If `is_script`, paths are quoted.
    pub fn rewrite(&self, file: &Path, is_script: bool) -> io::Result<()> {
        let meta = file.symlink_metadata()?;
        if !meta.is_file() || meta.len() > LARGEST {
            return Ok(());
        }
        let Ok(old) = String::from_utf8(fs::read(file)?) else { return Ok(()) };
        let new = self.replace(&old, is_script);
        if new == old || old.contains('\0') {
            return Ok(());
        }
        // A link on the way to it may lead to the user's own.
        if file.canonicalize()? != file {
            return Ok(());
        }
        // Not in place, as the file may be read-only, or a hard link that `setup` made.
        fs::remove_file(file)?;
        fs::write(file, with_working_shebang(new, &old))?;
        fs::set_permissions(file, meta.permissions())
    }

    fn replace(&self, text: &str, is_script: bool) -> String {
        let is_in_name = |each: char| each.is_alphanumeric() || "-_.%".contains(each);
        let (mut done, mut rest) = (String::new(), text);
        while let Some(slash) = rest.find('/') {
            done += &rest[..slash];
            rest = &rest[slash..];
            let is_url = done.ends_with("file://");
            let spell =
                |path: &Path| if is_url { as_in_url(path) } else { path.display().to_string() };
            let found = self.moves.iter().find_map(|(from, to)| {
                let after = rest
                    .strip_prefix(&spell(from))
                    .filter(|after| !after.starts_with(is_in_name))?;
                Some((spell(to), after))
            });
            match found {
                Some((to, after)) if !done.ends_with(is_in_name) => {
                    let needs_quotes = is_script && done.ends_with(['=', ' ']) && to.contains(' ');
                    done += &if needs_quotes { format!("'{to}'") } else { to };
                    rest = after;
                }
                _ => {
                    done.push('/');
                    rest = &rest[1..];
                }
            }
        }
        done + rest
    }
}

/// Where a link leads, by its text alone.
fn resolve(link: &Path, target: &Path) -> PathBuf {
    let mut end = PathBuf::new();
    for part in link.with_file_name("").join(target).components() {
        if part == Component::ParentDir {
            end.pop();
        } else {
            end.push(part);
        }
    }
    end
}

pub fn as_in_url(path: &Path) -> String {
    let encode = |&byte: &u8| match byte {
        b'/' | b'_' | b'.' | b'-' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(encode).collect()
}

/// A kernel takes no space in an interpreter's path, and only so many bytes. The way round that is
/// a start which both `sh` and Python can read.
fn with_working_shebang(script: String, before: &str) -> String {
    let (first, body) = script.split_once('\n').unwrap_or((&script, ""));
    let Some((venv, name)) =
        first.strip_prefix("#!").and_then(|line| line.rsplit_once("/bin/python"))
    else {
        return script;
    };
    if before.starts_with(first) || (!venv.contains(' ') && first.len() < 128) {
        return script;
    }
    let venv = venv.replace('\'', r"'\''");
    format!("#!/bin/sh\n\"\"\":\"\nexec '{venv}'/bin/python{name} \"$0\" \"$@\"\n\"\"\"\n{body}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relocation(to: &str) -> Relocation {
        let mut relocation = Relocation { moves: Vec::new() };
        relocation.add("/code/项目".as_ref(), to.as_ref());
        relocation.add(to.as_ref(), to.as_ref());
        relocation
    }

    #[test]
    fn only_whole_paths_are_replaced_and_only_once() {
        let relocation = relocation("/code/项目/state/w");
        for (old, new) in [
            ("/code/项目/src\n'/code/项目'", "/code/项目/state/w/src\n'/code/项目/state/w'"),
            ("file:///code/%E9%A1%B9%E7%9B%AE\"", "file:///code/%E9%A1%B9%E7%9B%AE/state/w\""),
            ("/code/项目2 /old/code/项目", "/code/项目2 /old/code/项目"),
        ] {
            assert_eq!(relocation.replace(old, false), new);
            assert_eq!(relocation.replace(new, false), new);
        }
    }

    #[test]
    fn a_path_that_gains_a_space_is_quoted_in_a_script() {
        let script = "export A=/code/项目/.venv B=\"/code/项目\"";
        assert_eq!(relocation("/a b").replace(script, true), "export A='/a b'/.venv B=\"/a b\"");
    }

    #[test]
    fn a_link_leads_to_the_copy_of_its_target_or_else_to_the_same_place() {
        let retarget = |target: &str| {
            relocation("/w").retarget(
                "/code/项目/m/link".as_ref(),
                "/w/m/link".as_ref(),
                target.into(),
            )
        };
        assert_eq!(retarget("../packages/a"), Path::new("../packages/a"));
        assert_eq!(retarget("/code/项目/packages/a"), Path::new("/w/packages/a"));
        assert_eq!(retarget("../../other"), Path::new("/code/other"));
        assert_eq!(retarget("/usr/bin/python3"), Path::new("/usr/bin/python3"));
    }
}
