//! A git command goes on when the supervisor that started it is killed.

use super::*;

/// Holds a `worktree remove` back until its worktree is in place again, or for two seconds.
const SLOW_GIT: &str = r#"#!/bin/sh
PATH=$REAL_PATH
case "$*" in *"worktree remove"*)
    if rm "$HOME/be-slow" 2>/dev/null; then
        for root; do :; done
        echo $$ > "$HOME/git.pid"
        end=$(($(date +%s) + 3))
        until [ -e "$root" ] || [ "$(date +%s)" -ge $end ]; do sleep 0.02; done
    fi
esac
exec git "$@"
"#;

#[test]
fn the_git_of_a_killed_discard_does_not_remove_the_worktree_that_was_put_back() {
    let world = World::new().repository(&[]).editing(&["echo work > made"]);
    let (git, path) = (world.executable("bin/git", SLOW_GIT), std::env::var("PATH").unwrap());
    let slow_path = format!("{}:{path}", git.parent().unwrap().display());
    let world = world.with("REAL_PATH", path).with("PATH", slow_path);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));

    world.write(world.root.join("home/be-slow"), "");
    let arguments = json!({"taskId": task["taskId"], "action": "discard"});
    server.send("tools/call", json!({"name": "workbuddy_deliver", "arguments": arguments}));
    let git = world.pid_in("../../home/git.pid");
    kill(world.supervisor("delivery"), SIGKILL);
    assert_says(&server.receive(), &["Nothing was changed"]);
    until("git to end", || (!is_alive(git)).then_some(()));

    assert_eq!(world.read(worktree(&task).join("made")), "work\n");
    let status = format!("git -C '{}' status --porcelain", worktree(&task).display());
    assert_eq!(world.sh(&status), "?? made\n");
}
