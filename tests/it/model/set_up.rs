//! The ways in which people set a repository up.

use super::edits::Dice;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SetUp {
    LineEndings,
    Sparse,
    Submodule,
    NestedRepository,
    BranchNamedWorkbuddy,
    ReadOnlyFolder,
    Lfs,
    GitCrypt,
    IgnoresCase,
}

/// Those that need nothing but git.
pub const WITH_GIT_ALONE: &[SetUp] = &[
    SetUp::LineEndings,
    SetUp::Sparse,
    SetUp::Submodule,
    SetUp::NestedRepository,
    SetUp::BranchNamedWorkbuddy,
    SetUp::ReadOnlyFolder,
];

/// The user has hidden this edit from git, so it must never be committed.
pub const HIDDEN: &str = "password=hunter2";

impl SetUp {
    fn before_first_commit(self, dice: &mut Dice) -> String {
        match self {
            Self::LineEndings => "echo '*.txt text eol=crlf' >> .gitattributes".into(),
            Self::Submodule => format!(
                "git init -q ../origin; (cd ../origin; {}; git add .; git commit -qm lib)
                 git config --global protocol.file.allow always
                 git config --global submodule.recurse true
                 git submodule add -q \"$PWD/../origin\" lib",
                dice.new_file("b.txt")
            ),
            Self::Lfs => "git lfs install --local; git lfs track '*.dat'".into(),
            Self::GitCrypt => {
                "git crypt init; echo 'vault.txt -text filter=git-crypt' >> .gitattributes".into()
            }
            _ => String::new(),
        }
    }

    fn after_first_commit(self, dice: &mut Dice) -> String {
        match self {
            Self::LineEndings => "rm a.txt app/*.txt; git checkout -q .".into(),
            Self::Sparse => "git sparse-checkout set --skip-checks app lib".into(),
            Self::NestedRepository => format!(
                "git init -q app/inner; (cd app/inner; {}; git add .; git commit -qm inner)",
                dice.new_file("k.txt")
            ),
            Self::BranchNamedWorkbuddy => "git branch workbuddy".into(),
            Self::ReadOnlyFolder => "chmod a-w app/locked".into(),
            _ => String::new(),
        }
    }
}

/// Makes the world's project a repository with committed, uncommitted and ignored files.
pub fn make_repository(world: &World, set_ups: &[SetUp], dice: &mut Dice) {
    let mut script = vec![
        "git config --global user.name Test; git config --global user.email test@example.com"
            .into(),
        "git init -qb main; printf '*.log\\n/app/.env\\n/app/data/\\n' > .gitignore".into(),
        "mkdir -p app/empty; touch app/keep; echo password= > settings.ini".to_owned(),
    ];
    script.extend(set_ups.iter().map(|set_up| set_up.before_first_commit(dice)));
    let committed = [
        "a.txt",
        "vault.txt",
        "far/c.txt",
        "app/d.txt",
        "app/笔记 -e.txt",
        "app/f.dat",
        "app/private.txt",
        "app/src/g.txt",
        "app/Docs/i.txt",
        "app/locked/l.txt",
    ];
    script.extend(committed.map(|path| dice.new_file(path)));
    script.push("git add -A; git commit -qm start".into());
    script.extend(set_ups.iter().map(|set_up| set_up.after_first_commit(dice)));
    script.extend(["app/.env", "app/data/m.txt", "app/Docs/n.log"].map(|path| dice.new_file(path)));
    script.push("chmod 600 app/private.txt; chmod 700 app/src".into());
    // A sparse checkout takes `skip-worktree` for its own.
    let hide = if set_ups.contains(&SetUp::Sparse) { "assume-unchanged" } else { "skip-worktree" };
    script.push(format!("git update-index --{hide} settings.ini; echo {HIDDEN} > settings.ini"));
    world.sh(&script.join("\n"));
}
