//! Hosts that run plans in one repository, and resume each until it has succeeded.

use std::path::{Path, PathBuf};

use super::{
    Soak,
    host::{Host, MOST_TRIES, Version},
};
use crate::{
    runs::{plan_of, step},
    support::*,
};

const STEPS: [&str; 4] = ["s1", "s2", "s3", "s4"];

/// The first three steps run together, and two of them conflict.
fn plan() -> Value {
    plan_of(vec![
        step("s1", "test -f s1", &[]),
        step("s2", "grep -qx s2 CHANGES", &[]),
        step("s3", "grep -qx s3 CHANGES", &[]),
        step("s4", "grep -qx s1 s4 && grep -qx s2 s4 && grep -qx s3 s4", &["s1", "s2", "s3"]),
    ])
}

/// Each can be repeated after a kill, and keeps both sides of a conflict.
pub fn scripts() -> Value {
    let runs = |script: &str| json!([[{"bash": script}, {"say": "done"}]]);
    let add_line = |line: &str| {
        runs(&format!(
            "grep -v '^[<=>|]' CHANGES > resolved && mv resolved CHANGES
             grep -qx {line} CHANGES || echo {line} >> CHANGES"
        ))
    };
    json!({
        "make s1": runs("echo s1 > s1"),
        "make s2": add_line("s2"),
        "make s3": add_line("s3"),
        "make s4": runs("cat s1 CHANGES > s4"),
    })
}

fn repository(soak: &Soak) -> PathBuf {
    soak.world.dir("plans")
}

pub fn prepare(soak: &Soak) {
    soak.world.write(repository(soak).join("CHANGES"), "start\n");
    soak.commit_all(&repository(soak));
}

pub fn play(soak: &Soak, index: usize, count: usize) {
    let (mut host, repository) = (Host::new(soak, &format!("runs-{index}")), repository(soak));
    for _ in 0..count {
        let arguments = json!({"title": "Soak", "plan": plan(), "cwd": repository});
        let created = host.ask(Version::Present, "create_workplan", &arguments).unwrap();
        let plan = text(&created["plan_id"]);
        let finished = finish(&mut host, plan);
        verify(soak, &repository, plan, &finished);
        soak.count("runs succeeded");
    }
}

fn finish(host: &mut Host, plan: &str) -> Value {
    let arguments = json!({
        "issue_number": plan, "wait_seconds": 110,
        "gate": host.dice.pick(&["checks", "checks", "review"]),
    });
    let mut run = Value::Null;
    for _ in 0..MOST_TRIES {
        let version = host.any_version();
        run = host.insist(version, "run_workplan", &arguments);
        if run["status"] == "succeeded" {
            return run;
        }
        assert!(run["failure"].is_null() || run["failure"]["kind"] == "step_failed", "{run:#}");
        host.soak.count(format!("runs resumed: {}", text(&run["status"])));
        attend_to_steps(host, &run);
    }
    panic!("the run does not get on: {run:#}");
}

fn attend_to_steps(host: &mut Host, run: &Value) {
    for step in run["steps"].as_array().unwrap() {
        let task = json!({"taskId": step["task_id"]});
        if step["status"] == "needs_review" {
            host.approve(&task);
        } else if step["status"] == "failed" {
            host.continue_after_kill(&task);
        }
    }
}

fn verify(soak: &Soak, repository: &Path, plan: &str, run: &Value) {
    let git = |arguments: String| soak.sh(repository, &format!("git {arguments}"));
    let branch = text(&run["branch"]);
    assert_eq!(git(format!("rev-parse {branch}")).trim(), run["head_commit"], "{run:#}");
    let subjects = git(format!("log --format=%s main..{branch} | sort"));
    assert_eq!(subjects, STEPS.map(|id| format!("Do {id}\n")).concat(), "{run:#}");
    assert_eq!(git(format!("ls-tree -r --name-only {branch}")), "CHANGES\ns1\ns4\n");
    assert_eq!(git(format!("show {branch}:CHANGES | sort")), "s2\ns3\nstart\n");
    assert_eq!(git(format!("show {branch}:s4 | sort")), "s1\ns2\ns3\nstart\n");
    assert_eq!(git("status --porcelain --ignored --branch".into()), "## main\n");

    let checks = run["checks"].as_array().unwrap();
    assert!(checks.len() >= STEPS.len(), "{run:#}");
    assert!(checks.iter().all(|check| check["passed"] == true), "{run:#}");
    let number: u32 = plan.trim_start_matches("wp-").parse().unwrap();
    let chains = format!("SELECT count(DISTINCT chain) FROM tasks WHERE plan = {number}");
    assert_eq!(soak.world.count(&chains) as usize, STEPS.len(), "a step began twice: {run:#}");
}
