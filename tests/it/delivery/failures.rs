//! Deliveries that fail, are killed, or race with other calls.

use std::{fs, process::Stdio};

use nix::{sys::signal, unistd::Pid};

use super::*;

/// A delivery of 1,000 files, `d/1000` to `d/1999`, whose supervisor has been frozen half way.
pub struct Frozen {
    pub server: Server,
    pub task: Value,
    pub supervisor: i32,
    pub world: World,
}

impl Frozen {
    /// The delivery may win the race against the signal; then it is tried again.
    pub fn new(action: &str) -> Self {
        until("a stop in the middle", || Self::attempt(action))
    }

    fn attempt(action: &str) -> Option<Self> {
        let (isolation, before, after) = if action == "apply" {
            ("worktree", "old\n", "new\n")
        } else {
            ("none", "new\n", "old\n")
        };
        let world = World::new().unprivileged().editing(&["for f in d/*; do echo new > $f; done"]);
        (1000..2000).for_each(|number| drop(world.write(format!("d/{number}"), "old\n")));
        let world = world.repository(&[]);
        let mut server = world.serve();
        let task = server.run(json!({"isolation": isolation}));
        server.approve(&task).unwrap();
        // From a command, so that no process of ours is left to notice a kill.
        let mut command = world.program(BINARY);
        command.args(["deliver", text(&task["taskId"]), action]).stdout(Stdio::null());
        let mut caller = command.spawn().unwrap();

        let supervisor = world.supervisor("delivery");
        // For a moment, a file that is being replaced is not there.
        let holds = |path, content| {
            fs::read_to_string(world.project.join(path)).is_ok_and(|found| found == content)
        };
        until("the first file to be written", || holds("d/1000", after).then_some(()));
        let is_frozen = signal::kill(Pid::from_raw(supervisor), SIGSTOP).is_ok();
        let _ = caller.kill();
        caller.wait().unwrap();
        if is_frozen && holds("d/1999", before) {
            return Some(Self { server, task, supervisor, world });
        }
        let _ = signal::kill(Pid::from_raw(supervisor), SIGKILL);
        None
    }

    pub fn kill(&self) {
        kill(self.supervisor, SIGKILL);
        until("its end", || (!is_alive(self.supervisor)).then_some(()));
    }
}

#[test]
fn a_crash_in_the_middle_of_apply_or_revert_loses_nothing() {
    for (action, before) in [("apply", "old\n"), ("revert", "new\n")] {
        let mut frozen = Frozen::new(action);
        frozen.world.write("d/1000", "typed meanwhile\n");
        frozen.kill();
        let task = frozen.server.status(&frozen.task);
        assert_eq!(task["deliveries"], json!([]));
        assert_says(&task["deliveryError"]["message"], &["edited meanwhile", ": d/1000"]);

        let world = &frozen.world;
        assert_eq!(world.sh("cat d/* | uniq"), format!("typed meanwhile\n{before}"));
        assert_eq!(world.sh("ls -A . d | grep -c ."), "1004\n");
        assert_eq!(world.sh("cat \"$WB_STATE_DIR\"/jobs/*/journal/earlier/d/1000"), before);
    }
}

#[test]
fn an_apply_that_fails_half_way_puts_back_files_and_permissions() {
    let world = World::new()
        .unprivileged()
        .repository(&[("keys/secret", "s\n"), ("locked/f", "1\n")])
        .editing(&["rm keys/secret; echo 2 > locked/f"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.sh("chmod 600 keys/secret; chmod 700 keys; chmod 555 locked");
    let state = || world.sh("git status --porcelain --ignored; ls -ld keys keys/* | cut -c-10");
    assert_says(&server.deliver(&task, "apply").unwrap_err(), &["locked/f", "permissions"]);
    assert_eq!(state(), "drwx------\n-rw-------\n");
    world.sh("chmod u+w locked");
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.sh("cat locked/f; ls"), "2\nlocked\n");
}

#[test]
fn a_rollback_that_fails_is_reported_and_tried_again() {
    let frozen = Frozen::new("apply");
    frozen.world.sh("chmod a-w d");
    frozen.kill();
    let Frozen { world, mut server, task, .. } = frozen;
    assert_says(&server.status(&task)["deliveryError"], &["half done", "journal"]);
    assert_says(&server.on("continue", &task, json!({})).unwrap_err(), &["half done"]);
    world.sh("chmod u+w d");
    let again = server.deliver(&task, "apply").unwrap();
    assert_has(&again, json!({"delivered": {"writtenCount": 1000}, "deliveryError": null}));
    assert_eq!(world.sh("cat d/* | uniq; ls -A d | grep -c ."), "new\n1000\n");
}

#[test]
fn a_task_cannot_be_reviewed_or_closed_while_it_is_being_applied() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let (mut server, mut other) = (world.serve(), world.serve());
    let task = begin_slow_apply(&world, &mut server);

    assert_has(&other.status(&task), json!({"delivering": "apply", "deliveries": []}));
    let verdict = json!({"verdict": "request_changes", "evidence": "read", "feedback": "no"});
    assert_says(&other.on("review", &task, verdict).unwrap_err(), &["under way"]);
    assert_says(&other.deliver(&task, "discard").unwrap_err(), &["under way"]);
    other.on("cancel", &task, json!({})).unwrap();
    assert_says(&server.receive(), &["was stopped"]);
    assert_eq!(world.sh("ls"), "");
}
