//! Runs of a plan with two steps, which may be killed. Each step leaves a copy of its worktree as
//! it found it, and as its check left it.

use std::{fs, path::PathBuf};

use nix::{
    sys::signal::{self, Signal::SIGKILL},
    unistd::Pid,
};

use super::{
    edits::Author,
    files::Files,
    promises::Work,
    sequence::{Reach, Sequence},
    set_up::{HIDDEN, SetUp},
};
use crate::{
    runs::{plan_of, run, script_steps, step, task_of},
    support::*,
};

const TO_TOP: &str = "cd \"$(git rev-parse --show-toplevel)\"";

/// The planner's answers: first steps in a row, and from then on steps side by side.
pub fn plans() -> [Value; 2] {
    let check = |id| format!("{TO_TOP}; sh \"$HOME/check-{id}\"");
    [&["a"][..], &[]]
        .map(|after| plan_of(vec![step("a", &check("a"), &[]), step("b", &check("b"), after)]))
}

impl Sequence {
    pub fn run_plan(&mut self) -> Reach {
        let cwd = self.world.project.join(self.prefix);
        let mut plan = self.server.planned(json!({"cwd": cwd}))["plan_id"].clone();
        if plan == "wp-1" && self.dice.one_in(2) {
            plan = self.server.planned(json!({"cwd": cwd}))["plan_id"].clone();
        }
        let copy_name = |moment: &str, id: &str| format!("{}-{moment}-{id}", text(&plan));
        let [a, b] = ["a", "b"]
            .map(|id| self.script_step(id, &copy_name("found", id), &copy_name("left", id)));
        script_steps(&self.world, &[("a", &[&a, "true"]), ("b", &[&b, "true"])]);
        let checkout = self.checkout();
        let ended = self.drive(&plan);
        self.count(format!("run {}", text(&ended["status"])));

        let copy = |moment, id| Files::read(&self.home(&copy_name(moment, id)));
        let steps =
            ["a", "b"].map(|id| Work { from: copy("found", id), to: copy("left", id) }.visible());
        if ended["status"] == "succeeded" {
            self.assert_tested(text(&ended["branch"]));
            self.assert_work(text(&ended["branch"]), &steps, plan == "wp-1");
        } else if plan == "wp-1" {
            // Files out of the sparse checkout's sight conflict, and a submodule takes no commit.
            let has_reason = |step: &Work| {
                let is_off_limits =
                    |path: &String| path.starts_with("lib/") || path.starts_with("far/");
                step.to.is_broken() || step.paths().iter().any(is_off_limits)
            };
            assert!(checkout.is_broken() || steps.iter().any(has_reason), "{ended:#}");
        }
        Reach::default()
    }

    /// Writes the step's check, and returns its worker's script.
    fn script_step(&mut self, id: &str, found: &str, left: &str) -> String {
        let copy_to = |name| format!("[ -e \"$HOME/{name}\" ] || cp -PRp . \"$HOME/{name}\"");
        let (edits, check) = (self.dice.edits(Author::Worker, ""), self.dice.check(""));
        self.note(format!("step {id}:\n{edits}its check:\n{check}"));
        let check = format!("{check}status=$?\n{}\nexit $status\n", copy_to(left));
        fs::write(self.home(&format!("check-{id}")), check).unwrap();
        format!("{TO_TOP}\n{}\n{edits}", copy_to(found))
    }

    /// Until it ends, approving whatever waits for that.
    fn drive(&mut self, plan: &Value) -> Value {
        let arguments = json!({"issue_number": plan, "max_fix_attempts": 0});
        if self.dice.one_in(3) {
            // After so many changes in the record, or else not at all.
            let events = || self.world.count("SELECT max(seq) FROM events");
            let moment = events() + self.dice.below(24) as u32;
            run(&mut self.server, merged(arguments.clone(), json!({"wait_seconds": 0})));
            let live = "SELECT coalesce(max(supervisor ->> 'pid'), count(*)) FROM jobs
                        WHERE kind = 'run' AND ended_at IS NULL";
            until("the moment", || {
                let supervisor = self.world.count(live);
                if supervisor > 1 && events() >= moment {
                    let _ = signal::kill(Pid::from_raw(supervisor as i32), SIGKILL);
                    return until("its end", || (!is_alive(supervisor as i32)).then_some(Some(())));
                }
                (supervisor == 0).then_some(())
            });
        }
        // A killed supervisor's child may hold its lock for a moment, so this call may only report.
        run(&mut self.server, arguments.clone());
        loop {
            let ended = run(&mut self.server, arguments.clone());
            if ended["status"] != "needs_review" {
                return ended;
            }
            for index in (0..2).filter(|&index| ended["steps"][index]["status"] == "needs_review") {
                self.server.approve(&task_of(&ended, index)).unwrap();
            }
        }
    }

    /// The files of a commit, as anyone would check them out, and their folder.
    fn check_out(&self, commit: &str) -> (Files, PathBuf) {
        let clean = self.home(&format!("clean-{}", commit.replace('/', "-")));
        self.world.sh(&format!(
            "export GIT_INDEX_FILE='{0}.index'
             git read-tree --no-sparse-checkout --no-recurse-submodules {commit}
             git checkout-index --all --prefix='{0}/'",
            clean.display()
        ));
        (Files::read(&clean), clean)
    }

    /// The checks pass on the branch, and leave its files as they are.
    fn assert_tested(&self, branch: &str) {
        let (committed, clean) = self.check_out(branch);
        let checks = "sh \"$HOME/check-a\"; sh \"$HOME/check-b\"";
        self.world.sh(&format!("cd '{}'; {checks}", clean.display()));
        let mut changed = committed.changed_in(&Files::read(&clean));
        let is_unseen =
            |path: &str| self.set_ups.contains(&SetUp::Sparse) && path.starts_with("far/");
        changed.retain(|path| committed.files.contains_key(path) && !is_unseen(path));
        assert!(changed.is_empty(), "the checks rewrite {changed:?} on the branch");
    }

    fn assert_work(&self, branch: &str, steps: &[Work; 2], is_in_a_row: bool) {
        // A last commit may hold what one step's check made of the other's work.
        let last_step = self.world.sh(&format!("git rev-list -1 --grep=Workbuddy-Step {branch}"));
        let (committed, _) = self.check_out(last_step.trim());
        assert!(!committed.files.values().any(|entry| entry.text.contains(HIDDEN)));

        let start = &steps[0].from;
        let is_work = |path: &str, entry: &super::files::Entry| {
            let is_new_outward_link =
                entry.text.starts_with('/') && start.shape(path) != Some(entry.shape());
            path != "app/litter" && !is_new_outward_link
        };
        assert!(
            start.files.contains_key("app/litter") || !committed.files.contains_key("app/litter")
        );
        for step in steps {
            let added = &Work { from: step.from.clone(), to: step.to.only(is_work) }.added();
            let missing = &(added - &committed.tokens()) - &steps[1].removed();
            assert!(missing.is_empty(), "the branch lacks {missing:?}");
        }
        if !is_in_a_row {
            return;
        }
        let tested = &steps[1].to;
        for path in tested.changed_in(&committed) {
            let without_returns = |files: &Files| {
                let entry = files.files.get(&path)?;
                Some((entry.text.replace('\r', ""), entry.is_link, entry.mode & 0o100))
            };
            let is_excused = match tested.files.get(&path) {
                None => self.set_ups.contains(&SetUp::Sparse) && path.starts_with("far/"),
                Some(entry) => !is_work(&path, entry),
            };
            // A link that is left out also leaves in place what it replaced.
            let is_under_link = tested
                .files
                .iter()
                .any(|(link, entry)| entry.text.starts_with('/') && path.starts_with(link));
            if !is_excused && !is_under_link {
                assert_eq!(
                    without_returns(&committed),
                    without_returns(tested),
                    "{path} on the branch"
                );
            }
        }
    }
}
