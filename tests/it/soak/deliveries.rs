//! Hosts that deliver chains and take that back, each in its own folder of one repository.
//!
//! Every chain makes the same change. So after each delivery, however it has ended, the folder has
//! to be wholly [`original`] or wholly [`edited`], and the task has to say which.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    DELIVERY_HOSTS, Soak,
    host::{Host, MOST_TRIES, Version},
};
use crate::support::*;

const DELIVERIES_OF_A_CHAIN: usize = 5;
/// Enough for a kill to fall between two of them.
const FILES: std::ops::Range<u32> = 10..70;
/// The one that the user sometimes edits, so that a delivery conflicts.
const CONTESTED: &str = "file-40";

/// Their contents, by their paths.
type Files = BTreeMap<String, String>;

fn files_with(content: &str) -> Files {
    let names = FILES.map(|number| format!("file-{number}")).chain([format!("{content}/file")]);
    names.map(|name| (name, format!("{content}\n"))).collect()
}

fn original() -> Files {
    files_with("old")
}

fn edited() -> Files {
    files_with("new")
}

/// Hidden ones too, such as those that a delivery has staged.
fn files_in(folder: &Path) -> Files {
    let mut files = Files::new();
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
        let path = entry.unwrap().into_path();
        if !path.is_dir() {
            let name = path.strip_prefix(folder).unwrap().to_str().unwrap();
            files.insert(name.into(), fs::read_to_string(&path).unwrap());
        }
    }
    files
}

/// A host's folder.
struct Desk {
    name: String,
    repository: PathBuf,
}

impl Desk {
    fn of(soak: &Soak, index: usize) -> Self {
        // The last release copies a checkout for a worktree even while a delivery writes to it.
        let repository = if soak.released.is_some() { index } else { 0 };
        let repository = soak.world.dir(&format!("deliveries-{repository}"));
        Self { name: Self::name_of(index), repository }
    }

    fn name_of(index: usize) -> String {
        format!("desk-{index}")
    }

    fn folder(&self) -> PathBuf {
        self.repository.join(&self.name)
    }

    /// As its user would, between two chains.
    fn reset(&self, soak: &Soak) {
        for (name, content) in original() {
            soak.world.write(self.folder().join(name), content);
        }
        if self.folder().join("new").exists() {
            fs::remove_dir_all(self.folder().join("new")).unwrap();
        }
    }
}

/// A task in place is in its desk's folder already, and one in a worktree is at the top.
fn inside(desk: &str, script: &str) -> String {
    format!("test ! -d {desk} || cd {desk}; {script}")
}

pub fn scripts() -> Value {
    let edit = "for file in file-*; do echo new > $file; done
                rm -rf old; mkdir -p new; echo new > new/file";
    let script = |index| {
        let desk = Desk::name_of(index);
        (format!("edit {desk}"), json!([[{"bash": inside(&desk, edit)}, {"say": "done"}]]))
    };
    (0..DELIVERY_HOSTS).map(script).collect()
}

pub fn prepare(soak: &Soak) {
    for index in 0..DELIVERY_HOSTS {
        let desk = Desk::of(soak, index);
        desk.reset(soak);
        soak.commit_all(&desk.repository);
    }
}

pub fn play(soak: &Soak, index: usize, count: usize) {
    let (mut host, desk) = (Host::new(soak, &format!("deliveries-{index}")), Desk::of(soak, index));
    for number in 0..count {
        let mut chain = Chain::approved(&mut host, &desk, number);
        for _ in 0..DELIVERIES_OF_A_CHAIN {
            let action = host.dice.pick(chain.possible_actions());
            chain.deliver(&mut host, action);
        }
        // Or git would have more and more worktrees to look through.
        if chain.is_isolated && !chain.has_had("discard") {
            chain.deliver(&mut host, "discard");
        }
        desk.reset(soak);
    }
    let begun = "SELECT count(*) FROM tasks WHERE parent IS NULL AND title = 'edit ";
    assert_eq!(soak.world.count(&format!("{begun}{}'", desk.name)) as usize, count);
}

struct Chain<'a> {
    desk: &'a Desk,
    /// Its newest.
    task: Value,
    is_isolated: bool,
    /// The supervisor of a round was killed, after which a revert may be refused.
    was_interrupted: bool,
    /// It had no snapshot yet. Nothing shows whether the last release had started its worker.
    may_have_gap: bool,
    /// The applies, reverts and discards that stand, oldest first.
    done: Vec<String>,
}

impl<'a> Chain<'a> {
    fn approved(host: &mut Host, desk: &'a Desk, number: usize) -> Self {
        let is_isolated = !host.dice.one_in(3);
        let arguments = json!({
            "prompt": format!("edit {}", desk.name), "acceptanceCriteria": "c",
            "cwd": if is_isolated { desk.repository.clone() } else { desk.folder() },
            "isolation": if is_isolated { "worktree" } else { "none" },
            "checks": inside(&desk.name, "grep -qx new new/file"),
            "queue": true, "requestId": format!("{}-{number}", desk.name),
        });
        let version = host.any_version();
        let mut task = host.insist(version, "workbuddy_start", &arguments);
        let (mut was_interrupted, mut may_have_gap) = (false, false);
        for _ in 0..MOST_TRIES {
            task = host.settled(&task);
            if task["status"] == "succeeded" {
                assert_eq!(task["checksPassed"], true, "{task:#}");
                host.approve(&task);
                return Self {
                    desk,
                    task,
                    is_isolated,
                    was_interrupted,
                    may_have_gap,
                    done: Vec::new(),
                };
            }
            was_interrupted |= task["status"] == "interrupted";
            may_have_gap |= host.soak.released.is_some() && task["changes"].is_null();
            task = host.continue_after_kill(&task);
        }
        panic!("the chain does not get on: {task:#}");
    }

    fn has_had(&self, action: &str) -> bool {
        self.done.iter().any(|done| done == action)
    }

    fn possible_actions(&self) -> &'static [&'static str] {
        match self.done.last().map(String::as_str) {
            None if self.is_isolated => &["apply", "apply", "apply", "discard", "commit"],
            None => &["revert", "revert", "revert", "commit"],
            Some("apply") => &["undo", "undo", "discard", "commit"],
            Some(_) => &["undo"],
        }
    }

    /// What `done` is once the action has succeeded.
    fn after(&self, action: &str) -> Vec<String> {
        let mut done = self.done.clone();
        match action {
            "commit" => {}
            "undo" => drop(done.pop()),
            _ => done.push(action.into()),
        }
        done
    }

    fn in_checkout(&self) -> Files {
        let has_work =
            if self.is_isolated { self.has_had("apply") } else { !self.has_had("revert") };
        if has_work { edited() } else { original() }
    }

    fn deliver(&mut self, host: &mut Host, action: &str) {
        let (soak, contested) = (host.soak, self.desk.folder().join(CONTESTED));
        let writes_work = matches!(action, "apply" | "revert");
        let is_contested = writes_work && host.dice.one_in(8);
        if is_contested {
            fs::write(&contested, "the user's\n").unwrap();
        }
        // The last release keeps nothing of what it discards.
        let version = if writes_work { host.any_version() } else { Version::Present };
        let arguments = json!({"taskId": self.task["taskId"], "action": action});
        let mut answer = None;
        if !host.may_lose_call(version, "workbuddy_deliver", &arguments) {
            answer = Some(host.ask(version, "workbuddy_deliver", &arguments));
        }

        self.task = host.settled(&self.task);
        let mut reported: Vec<String> =
            serde_json::from_value(self.task["deliveries"].clone()).unwrap();
        reported.retain(|done| done != "commit");
        let outcome = match &answer {
            Some(Ok(reply)) => {
                assert_eq!(reported, self.after(action), "{action}: {reply:#}");
                if action == "commit" {
                    self.verify_branch(soak, reply);
                }
                "done"
            }
            // A call that has waited long enough leaves its delivery to go on.
            Some(Err(error)) if !text(&error["message"]).contains("still under way") => {
                assert_eq!(reported, self.done, "{action}: {error}");
                self.reason_of(error, is_contested)
            }
            _ => {
                assert!(reported == self.done || reported == self.after(action), "{reported:?}");
                "answer lost"
            }
        };
        soak.count(format!("deliveries, {action}: {outcome}"));
        if is_contested {
            assert_eq!(reported, self.done, "{action} went past a conflict");
            assert_eq!(fs::read_to_string(&contested).unwrap(), "the user's\n");
            fs::write(&contested, &self.in_checkout()[CONTESTED]).unwrap();
        }
        self.done = reported;
        self.verify_files(soak, &format!("{action}: {answer:#?}"));
    }

    /// Fails on any refusal that the soak has given no cause for.
    fn reason_of(&self, error: &Value, is_contested: bool) -> &'static str {
        let message = text(&error["message"]);
        match text(&error["code"]) {
            "directory_busy" => "refused, directory busy",
            "conflict" if is_contested => "refused, conflict",
            _ if message.ends_with("was stopped") => "killed",
            // The words of the last release.
            _ if message.ends_with("was interrupted and has been undone") => "killed",
            _ if self.was_interrupted && message.contains("its supervisor died") => {
                "refused, a round was killed"
            }
            _ if self.may_have_gap && message.contains("has no snapshot") => {
                "refused, a round was killed"
            }
            _ => panic!("{error}\n{:#}", self.task),
        }
    }

    fn verify_files(&self, soak: &Soak, last: &str) {
        let context = format!("after {last}\n{:#}", self.task);
        assert_eq!(files_in(&self.desk.folder()), self.in_checkout(), "{context}");
        if !self.is_isolated {
            return;
        }
        let worktree = worktree(&self.task);
        assert_eq!(worktree.exists(), !self.has_had("discard"), "{context}");
        if worktree.exists() {
            assert_eq!(files_in(&worktree.join(&self.desk.name)), edited(), "{context}");
            // Git still knows it, with its index.
            let status = soak.sh(&worktree, "git status --porcelain");
            let name = &self.desk.name;
            assert_says(&status, &[&format!(" D {name}/old/file"), &format!("{name}/{CONTESTED}")]);
        }
    }

    /// One commit has all of the work, and nothing of the other host's.
    fn verify_branch(&self, soak: &Soak, reply: &Value) {
        let (Desk { name, repository }, branch) = (self.desk, text(&reply["branch"]));
        let git = |arguments: String| soak.sh(repository, &format!("git {arguments}"));
        assert_eq!(git(format!("rev-list main..{branch}")).trim(), reply["commit"]);
        assert_eq!(git(format!("diff --name-only main {branch} -- ':!{name}'")), "");
        let line = |(path, content)| format!("{branch}:{name}/{path}:{content}");
        let expected: String = edited().into_iter().map(line).collect();
        assert_eq!(git(format!("grep . {branch} -- {name}")), expected);
    }
}
