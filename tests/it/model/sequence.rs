//! One sequence: its world, what it knows of each chain, and what holds after any operation.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use super::{
    edits::{Author, Dice},
    files::Files,
    promises::Work,
    set_up::{SetUp, make_repository},
};
use crate::{
    planning::with_answers,
    support::{http::Mock, *},
};

const LENGTH: usize = 14;

pub struct Sequence {
    // In the order in which they have to end.
    pub server: Server,
    _mounts: Vec<Mount>,
    _planner: Mock,
    pub world: World,

    pub dice: Dice,
    pub set_ups: Vec<SetUp>,
    /// The way from the top of the repository to the directory of every task: "" or "app/".
    pub prefix: &'static str,
    pub chains: Vec<Chain>,
    story: Vec<String>,
    outcomes: Vec<String>,
}

#[derive(Default)]
pub struct Chain {
    /// Its newest task.
    pub task: Value,
    pub worktree: Option<PathBuf>,
    /// What each round did to the checkout or the worktree.
    pub rounds: Vec<Work>,
    pub approval: Option<Approval>,
    pub deliveries: Vec<Delivered>,
    /// What an apply has done to the worktree, by running the checks again.
    pub rechecks: Vec<Work>,
    /// A kill or `gc` has given a reason to refuse a delivery.
    pub may_refuse: bool,
}

#[derive(Clone)]
pub struct Approval {
    pub files: Files,
    pub overrides: bool,
}

pub struct Delivered {
    pub action: &'static str,
    /// What it did to the checkout or, for a discard, to the worktree.
    pub done: Work,
    /// For an apply: the worktree as it was approved.
    pub applied: Option<Files>,
    /// `gc` was told to remove what it kept.
    pub has_expired: bool,
}

/// What an operation may change. The rest has to stay exactly as it was.
#[derive(Default)]
pub struct Reach {
    pub checkout: bool,
    pub git: bool,
    /// By the numbers of their chains.
    pub worktrees: Vec<usize>,
}

impl Sequence {
    pub fn new(seed: u64, set_ups: Vec<SetUp>, mut dice: Dice) -> Self {
        let (world, planner) = with_answers(World::new().unprivileged(), &super::runs::plans());
        let mut mounts = Vec::new();
        if set_ups.contains(&SetUp::IgnoresCase) {
            mounts.push(Mount::ignoring_case(&world.project));
            if dice.one_in(2) {
                mounts.push(Mount::ignoring_case(&world.root.join("state/worktrees")));
            }
        }
        make_repository(&world, &set_ups, &mut dice);
        let prefix = dice.pick(&["", "app/"]);
        Self {
            server: world.serve(),
            _mounts: mounts,
            _planner: planner,
            world,
            dice,
            story: vec![format!("seed {seed}: {set_ups:?}, working in {prefix:?}")],
            set_ups,
            prefix,
            chains: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// Returns how each operation came out.
    pub fn play(mut self) -> Vec<String> {
        for _ in 0..LENGTH {
            self.step(Self::random_operation);
        }
        // Whatever can still be undone is, which proves that it was kept.
        for number in (0..self.chains.len()).rev() {
            for _ in 0..self.chains[number].deliveries.len() {
                self.step(|sequence| sequence.deliver(number, "undo"));
            }
        }
        std::mem::take(&mut self.outcomes)
    }

    fn step(&mut self, operation: impl FnOnce(&mut Self) -> Reach) {
        let (checkout, git) = (self.checkout(), self.git_state());
        let worktrees: Vec<Files> =
            (0..self.chains.len()).map(|number| self.worktree(number)).collect();
        let reach = operation(self);
        if !reach.checkout {
            assert_same(&checkout, &self.checkout(), "the checkout");
        }
        if !reach.git {
            assert_eq!(git, self.git_state(), "git's state changed");
        }
        for (number, before) in worktrees.iter().enumerate() {
            if !reach.worktrees.contains(&number) {
                assert_same(before, &self.worktree(number), "another worktree");
            }
        }
        self.assert_all_is_kept();
    }

    fn random_operation(&mut self) -> Reach {
        if self.chains.is_empty() {
            return self.start();
        }
        // Mostly the newest, so that chains get somewhere.
        let newest = self.chains.len() - 1;
        let number = if self.dice.one_in(4) { self.dice.below(newest + 1) } else { newest };
        match self.dice.below(40) {
            0..3 => self.start(),
            3..9 => self.edit_checkout(),
            9..12 => self.edit_worktree(number),
            12..15 => self.rework(number),
            15 | 16 => self.approve(number),
            17..21 => {
                let action = self.dice.pick(&["apply", "revert", "discard", "undo"]);
                self.deliver(number, action)
            }
            21..23 => self.collect_garbage(),
            23 => self.run_plan(),
            _ => self.carry_on(number),
        }
    }

    /// What a user would most likely do next.
    fn carry_on(&mut self, number: usize) -> Reach {
        let chain = &self.chains[number];
        match (chain.deliveries.last().map(|last| last.action), &chain.worktree) {
            (None, None) => self.deliver(number, "revert"),
            (None, Some(_)) if chain.approval.is_none() => self.approve(number),
            (None, Some(_)) => self.deliver(number, "apply"),
            (Some(_), _) if self.dice.one_in(3) => self.start(),
            (Some("apply"), _) if self.dice.one_in(2) => self.deliver(number, "discard"),
            (Some(_), _) => self.deliver(number, "undo"),
        }
    }

    fn edit_checkout(&mut self) -> Reach {
        let mut script = self.dice.edits(Author::User, "");
        let commits = self.dice.one_in(5);
        if commits {
            script += "git commit -qam edits >/dev/null 2>&1; true";
        }
        self.shell("the user", &self.world.project.clone(), &script);
        Reach { checkout: true, git: commits, ..Reach::default() }
    }

    fn edit_worktree(&mut self, number: usize) -> Reach {
        if let Some(worktree) = self.chains[number].worktree.clone().filter(|root| root.exists()) {
            let script = self.dice.edits(Author::User, "");
            self.shell(&format!("the user, in worktree {number}"), &worktree, &script);
        }
        Reach { worktrees: vec![number], ..Reach::default() }
    }

    pub fn shell(&mut self, who: &str, dir: &Path, script: &str) {
        self.note(format!("{who}:\n{script}"));
        let status = self.world.program("sh").args(["-c", script]).current_dir(dir).status();
        assert!(status.unwrap().success());
    }

    pub fn note(&mut self, line: String) {
        self.story.push(line);
    }

    pub fn count(&mut self, outcome: String) {
        self.note(format!("=> {outcome}"));
        self.outcomes.push(outcome);
    }

    pub fn checkout(&self) -> Files {
        Files::read(&self.world.project)
    }

    pub fn worktree(&self, number: usize) -> Files {
        self.chains[number].worktree.as_deref().map(Files::read).unwrap_or_default()
    }

    pub fn home(&self, name: &str) -> PathBuf {
        self.world.root.join("home").join(name)
    }

    fn git_state(&self) -> Vec<Option<Vec<u8>>> {
        let names =
            ["index", "HEAD", "config", "packed-refs", "refs/heads/main", "refs/heads/workbuddy"];
        let read = |name| fs::read(self.world.project.join(".git").join(name)).ok();
        let mut state = names.map(read).to_vec();
        // Deleting a branch of ours may leave that file with nothing but its heading.
        state[3].take_if(|packed| !String::from_utf8_lossy(packed).contains("refs/"));
        state
    }

    /// All that a delivery has overwritten or removed is still in the state directory.
    fn assert_all_is_kept(&self) {
        let deliveries = self.chains.iter().flat_map(|chain| &chain.deliveries);
        for Delivered { done, .. } in deliveries.filter(|delivered| !delivered.has_expired) {
            for (path, entry) in &done.from.files {
                let is_owed =
                    done.to.shape(path) != Some(entry.shape()) && entry.text.starts_with('T');
                assert!(!is_owed || self.world.state_holds(&entry.text), "{path} is lost");
            }
        }
    }
}

#[track_caller]
pub fn assert_same(expected: &Files, found: &Files, what: &str) {
    for path in expected.files.keys().chain(found.files.keys()) {
        assert_eq!(found.files.get(path), expected.files.get(path), "{path} in {what}");
    }
    assert_eq!(found.folders, expected.folders, "the folders of {what}");
}

impl Drop for Sequence {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.story.join("\n"));
        }
    }
}
