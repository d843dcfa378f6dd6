//! Starting, continuing and approving tasks. The test makes the worker's edits while it waits.

use std::{fs, path::PathBuf};

use nix::sys::signal::Signal::SIGKILL;

use super::{
    edits::Author,
    files::Files,
    promises::Work,
    sequence::{Approval, Chain, Reach, Sequence},
    set_up::SetUp,
};
use crate::support::*;

impl Sequence {
    pub fn start(&mut self) -> Reach {
        let (number, in_worktree) = (self.chains.len(), !self.dice.one_in(3));
        let up = if self.prefix.is_empty() { "." } else { ".." };
        let mut arguments = json!({
            "cwd": self.world.project.join(self.prefix),
            "checks": format!("cd {up}; sh \"$HOME/check-{number}\""),
            "maxFixAttempts": 0,
            "maxReviewRounds": 10,
        });
        if in_worktree {
            arguments["isolation"] = "worktree".into();
        }
        let has_setup =
            in_worktree && self.set_ups.contains(&SetUp::Submodule) && self.dice.one_in(2);
        if has_setup {
            arguments["setup"] = "git submodule update --init".into();
        }
        self.note(format!("start chain {number}: {arguments}"));
        self.chains.push(Chain::default());
        let reach = self.round(number, |server| server.try_start(arguments)).unwrap();
        if in_worktree {
            let is_own = |path: &str, _: &_| {
                !["lib/", "app/inner/"].iter().any(|nested| path.starts_with(nested))
            };
            let (copy, checkout) = (&self.chains[number].rounds[0].from, self.checkout().visible());
            let wrong = copy.only(is_own).changed_in(&checkout.only(is_own));
            assert!(wrong.is_empty(), "the worktree is no copy of the checkout: {wrong:?}");
        }
        reach
    }

    pub fn rework(&mut self, number: usize) -> Reach {
        self.note(format!("rework chain {number}"));
        let task = self.chains[number].task.clone();
        self.server.request_changes(&task, "more");
        self.chains[number].approval = None;
        match self.round(number, |server| server.on("continue", &task, json!({}))) {
            Ok(reach) => reach,
            Err(refusal) => {
                let chain = &self.chains[number];
                let is_gone = chain.worktree.as_ref().is_some_and(|root| !root.exists());
                assert!(!chain.deliveries.is_empty() || is_gone, "{refusal}");
                Reach::default()
            }
        }
    }

    fn round(
        &mut self,
        number: usize,
        begin: impl FnOnce(&mut Server) -> Result<Value, Value>,
    ) -> Result<Reach, Value> {
        let call = self.world.calls().len();
        let go = self.home(&format!("go-{call}"));
        self.world.script(json!({"": [[{"await": go}, {"say": "done"}]]}));
        let task = begin(&mut self.server)?;
        let supervisor = until("the worker", || {
            let now = self.server.status(&task);
            assert!(now["endedAt"].is_null(), "{now:#}");
            self.world.calls().get(call)?["parent"].as_i64()
        });

        let worktree = task["worktree"].as_str().map(PathBuf::from);
        let dir = worktree.clone().unwrap_or(self.world.project.clone());
        let within = if worktree.is_some() { "" } else { self.prefix };
        let (from, edits) = (Files::read(&dir), self.dice.edits(Author::Worker, within));
        let check = self.dice.check(within);
        self.shell("the worker", &dir, &edits);
        self.note(format!("the check:\n{check}"));
        fs::write(self.home(&format!("check-{number}")), check).unwrap();
        let is_killed = self.dice.one_in(12);
        if is_killed {
            kill(supervisor as i32, SIGKILL);
        } else {
            fs::write(go, "").unwrap();
        }

        let (task, to) = (self.server.wait(&task), Files::read(&dir));
        self.count(format!("task {}", text(&task["status"])));
        assert!(task["changes"].is_object(), "{task:#}");
        if !is_killed {
            assert_has(&task, json!({"status": "succeeded", "checksPassed": !to.is_broken()}));
        }
        let reach = Reach { checkout: worktree.is_none(), git: false, worktrees: vec![number] };
        let chain = &mut self.chains[number];
        (chain.task, chain.worktree) = (task, worktree);
        chain.rounds.push(Work { from, to });
        chain.may_refuse |= is_killed;
        Ok(reach)
    }

    pub fn approve(&mut self, number: usize) -> Reach {
        self.note(format!("approve chain {number}"));
        let task = self.chains[number].task.clone();
        let overrides = self.server.approve(&task).is_err();
        if overrides {
            let approval = json!({"verdict": "approve", "evidence": "read", "override": "known"});
            self.server.on("review", &task, approval).unwrap();
        }
        self.count(format!("approve {}", if overrides { "by override" } else { "ok" }));
        let (mut files, chain) = (self.worktree(number), &mut self.chains[number]);
        if chain.worktree.as_ref().is_some_and(|root| !root.exists()) {
            let checked = &chain.rounds.last().unwrap().to;
            files = chain.approval.as_ref().map_or(checked, |earlier| &earlier.files).clone();
        }
        chain.approval = Some(Approval { files, overrides });
        Reach::default()
    }
}
