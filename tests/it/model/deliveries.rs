//! Deliveries, which may be killed, and `gc`.

use std::{collections::BTreeSet, hint, path::Path, time::Instant};

use nix::{
    sys::signal::{self, Signal::SIGKILL},
    unistd::Pid,
};

use super::{
    files::{Files, is_ignored},
    promises::{Work, as_one, assert_merged, assert_reverted},
    sequence::{Chain, Delivered, Reach, Sequence, assert_same},
};
use crate::support::*;

impl Sequence {
    pub fn deliver(&mut self, number: usize, action: &'static str) -> Reach {
        let (checkout, worktree) = (self.checkout(), self.worktree(number));
        let is_killed = self.dice.one_in(6);
        self.note(format!(
            "{action} chain {number}{}",
            if is_killed { ", and kill it" } else { "" }
        ));
        let reply = self.ask_for(number, action, is_killed);
        let in_checkout = Work { from: checkout, to: self.checkout() };
        let in_worktree = Work { from: worktree, to: self.worktree(number) };
        // An apply may run the checks, which write to the worktree.
        let worktrees = if action == "apply" { vec![number] } else { Vec::new() };
        if action == "apply" {
            self.chains[number].rechecks.push(in_worktree.clone());
        }

        let reply = match reply {
            Ok(reply) => reply,
            Err(refusal) => {
                self.note(refusal.to_string());
                let was_stopped = text(&refusal["message"]).contains("was stopped");
                self.count(format!(
                    "{action} {}",
                    if was_stopped { "killed" } else { text(&refusal["code"]) }
                ));
                let chain = &mut self.chains[number];
                assert!(
                    was_stopped || !is_due(chain, action, &in_checkout.from, &in_worktree.from)
                );
                chain.may_refuse |= in_worktree.from != in_worktree.to;
                self.assert_record(number);
                return Reach { worktrees, ..Reach::default() };
            }
        };
        self.count(format!("{action} ok"));
        let last = self.chains[number].deliveries.last().map(|last| last.action);
        let reach = if action == "discard" || (action, last) == ("undo", Some("discard")) {
            self.after_moving_worktree(number, action, in_worktree);
            Reach { worktrees: vec![number], ..Reach::default() }
        } else {
            self.assert_receipt(&reply["delivered"], &in_checkout);
            let chain = &mut self.chains[number];
            after_editing_checkout(chain, action, in_checkout);
            if action == "apply" && reply["delivered"]["leftOut"].is_null() {
                assert!(is_all_applied(chain, &in_worktree.to), "it left work out in silence");
            }
            Reach { checkout: true, git: false, worktrees }
        };
        self.assert_record(number);
        reach
    }

    fn ask_for(&mut self, number: usize, action: &str, is_killed: bool) -> Result<Value, Value> {
        let task = self.chains[number].task.clone();
        if !is_killed {
            return self.server.on("deliver", &task, json!({"action": action}));
        }
        let jobs = self.world.count("SELECT max(seq) FROM jobs");
        let arguments = json!({"taskId": task["taskId"], "action": action});
        self.server
            .send("tools/call", json!({"name": "workbuddy_deliver", "arguments": arguments}));
        // Soon after its journal appears, or at any time in a delivery that has none.
        let (database, delay) = (self.world.database(), self.dice.below(1500) as u128);
        let sql = "SELECT id, supervisor ->> 'pid' FROM jobs WHERE seq > ? AND status = 'running'";
        let mut supervisor: Option<(String, i32)> = None;
        let result = loop {
            if let Some(response) = self.server.try_receive() {
                break response;
            }
            let Some((job, pid)) = &supervisor else {
                supervisor =
                    database.query_row(sql, [jobs], |row| Ok((row.get(0)?, row.get(1)?))).ok();
                continue;
            };
            let has_journal =
                self.world.root.join(format!("state/jobs/{job}/journal/record")).exists();
            if has_journal || self.is_moving_worktree(number, action) {
                let begun = Instant::now();
                while begun.elapsed().as_micros() < if has_journal { delay } else { delay * 10 } {
                    hint::spin_loop();
                }
                let _ = signal::kill(Pid::from_raw(*pid), SIGKILL);
                break self.server.receive();
            }
        };
        let reply = &result["result"]["structuredContent"];
        if reply["error"].is_object() { Err(reply["error"].clone()) } else { Ok(reply.clone()) }
    }

    fn is_moving_worktree(&self, number: usize, action: &str) -> bool {
        let last = self.chains[number].deliveries.last();
        action == "discard"
            || (action == "undo" && last.is_some_and(|last| last.action == "discard"))
    }

    fn after_moving_worktree(&mut self, number: usize, action: &'static str, done: Work) {
        let chain = &mut self.chains[number];
        let (root, branch) =
            (chain.worktree.clone().unwrap(), text(&chain.task["branch"]).to_owned());
        if action == "undo" {
            assert_same(
                &chain.deliveries.pop().unwrap().done.from,
                &done.to,
                "the restored worktree",
            );
        } else {
            assert!(!root.exists());
            if chain.deliveries.last().is_none_or(|last| last.action != "discard") {
                chain.deliveries.push(Delivered {
                    action,
                    done,
                    applied: None,
                    has_expired: false,
                });
            }
        }
        let listed = self.world.sh("git worktree list --porcelain");
        assert_eq!(
            listed.contains(&format!("branch refs/heads/{branch}\n")),
            root.exists(),
            "{listed}"
        );
    }

    /// `delivered` names exactly the files that changed.
    fn assert_receipt(&self, delivered: &Value, done: &Work) {
        let from_top = |name: &Value| match text(name).strip_prefix("../") {
            Some(above) => above.to_owned(),
            None => format!("{}{}", self.prefix, text(name)),
        };
        let named = |key: &str| -> BTreeSet<String> {
            delivered[key].as_array().unwrap().iter().map(from_top).collect()
        };
        let (written, removed) =
            done.paths().into_iter().partition(|path| done.to.files.contains_key(path));
        assert_eq!((named("written"), named("removed")), (written, removed));
    }

    /// The task lists the deliveries that have happened, and no others.
    fn assert_record(&mut self, number: usize) {
        let chain = &self.chains[number];
        let actions: Vec<&str> =
            chain.deliveries.iter().map(|delivered| delivered.action).collect();
        assert_has(
            &self.server.status(&chain.task),
            json!({"deliveries": actions, "delivering": null}),
        );
    }

    pub fn collect_garbage(&mut self) -> Reach {
        let flags = self.dice.pick(&[
            &[][..],
            &["--older-than", "0"],
            &["--older-than", "0", "--abandoned"],
        ]);
        let before: Vec<Files> =
            (0..self.chains.len()).map(|number| self.worktree(number)).collect();
        let output = self.world.run(&[&["gc", "--yes"], flags].concat());
        self.count(format!("gc {}", flags.join(" ")).trim().into());
        assert!(output.status.success(), "{}", stderr(&output));

        let mut reach = Reach::default();
        for (number, files) in before.into_iter().enumerate() {
            let chain = &mut self.chains[number];
            if !flags.is_empty() {
                chain.may_refuse = true;
                chain.deliveries.iter_mut().for_each(|delivered| delivered.has_expired = true);
            }
            let is_removed =
                files != Files::default() && !chain.worktree.as_deref().is_some_and(Path::exists);
            let deliveries = self.server.status(&chain.task)["deliveries"].clone();
            if deliveries.as_array().unwrap().len() > chain.deliveries.len() {
                assert!(flags.contains(&"--abandoned"));
                let done = Work { from: files, to: Files::default() };
                chain.deliveries.push(Delivered {
                    action: "discard",
                    done,
                    applied: None,
                    has_expired: false,
                });
            } else if is_removed {
                assert!(is_all_applied(chain, &files), "gc removed work in worktree {number}");
                chain.may_refuse = true;
            }
            if is_removed {
                reach.worktrees.push(number);
            }
        }
        reach
    }
}

/// Whether a worktree holds just what was applied, and what the checks then made of that.
fn is_all_applied(chain: &Chain, worktree: &Files) -> bool {
    let Some(applied) = chain.deliveries.iter().find_map(|done| done.applied.as_ref()) else {
        return false;
    };
    let mut states = vec![applied.visible()];
    for recheck in chain.rechecks.iter().map(Work::visible) {
        if states.iter().any(|state| state.changed_in(&recheck.from).is_empty()) {
            states.push(recheck.to);
        }
    }
    worktree.files.is_empty() || states.iter().any(|state| state.changed_in(worktree).is_empty())
}

fn approved_work(chain: &Chain) -> Option<Work> {
    let to = chain.approval.as_ref()?.files.clone();
    Some(Work { from: chain.rounds[0].from.clone(), to }.visible())
}

fn after_editing_checkout(chain: &mut Chain, action: &'static str, done: Work) {
    let mut applied = None;
    match action {
        "apply" => {
            let approval = chain.approval.clone().expect("it was applied without an approval");
            assert!(approval.overrides || !approval.files.is_broken(), "it applied failing work");
            assert_merged(&approved_work(chain).unwrap(), &done);
            applied = Some(approval.files);
        }
        "revert" => assert_reverted(&chain.rounds, &done),
        _ => {
            let undone = chain.deliveries.pop().expect("there was nothing to undo").done;
            assert_merged(&undone.reversed(), &done);
            if done.from == undone.to {
                assert_same(&undone.from, &done.to, "the checkout after an undo");
            }
            return;
        }
    }
    chain.deliveries.push(Delivered { action, done, applied, has_expired: false });
}

/// Whether nothing speaks against the delivery, so that it has to succeed.
fn is_due(chain: &Chain, action: &str, checkout: &Files, worktree: &Files) -> bool {
    let is_open = chain.deliveries.is_empty() && !chain.may_refuse;
    match (action, chain.deliveries.last()) {
        ("discard", _) => chain.worktree.is_some(),
        ("undo", Some(last)) if last.action == "discard" => !last.has_expired,
        ("undo", Some(last)) => !last.has_expired && last.done.to == *checkout,
        ("apply", _) if is_open && chain.worktree.is_some() => {
            let is_as_checked = |files: &Files| chain.rounds.last().unwrap().to == *files;
            let is_checked =
                chain.approval.as_ref().is_some_and(|approval| is_as_checked(&approval.files));
            is_checked && is_as_checked(worktree) && approved_work(chain).unwrap().fits(checkout)
        }
        ("revert", _) if is_open && chain.worktree.is_none() => {
            as_one(&chain.rounds).is_some_and(|whole| {
                let is_recorded = |round: &Work| {
                    !round.from.has_large_files()
                        && !round.paths().iter().any(|path| is_ignored(path))
                };
                whole.to == *checkout
                    && !whole.meets_read_only_folder(checkout)
                    && chain.rounds.iter().all(is_recorded)
            })
        }
        _ => false,
    }
}
