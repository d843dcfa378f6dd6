//! A new user's first minutes, with binaries that `cargo install` made.

use super::{model::*, *};
use crate::setup::diagnosis;

#[test]
#[ignore = "needs the real programs"]
fn after_install_the_hosts_work_with_no_hand_edit() {
    for root in env::split_paths(
        &env::var_os("WB_TEST_INSTALLS").expect("WB_TEST_INSTALLS, as .ci/run sets it"),
    ) {
        assert_eq!(
            fs::read_dir(root.join("bin")).unwrap().count(),
            1,
            "only the product is installed"
        );
        let (world, _) = with_codebuddy(vec![write("hello.txt", "hello\n"), say("done")]);
        let world =
            world.with("WB_STATE_DIR", "").with("WB_ALLOWED_ROOTS", "").with("MOCK_KEY", "dummy");
        hosts::configure_codex(&world, &start(hosts::reviewer(world.project.clone())), "");
        let run = |program: PathBuf, args: &[&str]| {
            stdout(&world.program(program).args(args).output().unwrap())
        };

        run(root.join("bin/workbuddy-mcp"), &["install", "codex", "--approve"]);
        assert_says(
            &run(tool("codex"), &["exec", "--skip-git-repo-check", "delegate"]),
            &["\"verdict\":\"approve\""],
        );
        assert_eq!(world.read("hello.txt"), "hello\n");

        run(root.join("bin/workbuddy-mcp"), &["install", "claude"]);
        let call = Step::Tool("mcp__workbuddy__workbuddy_status".into(), json!({}));
        let mut claude = world.program(tool("claude"));
        claude
            .env("ANTHROPIC_BASE_URL", start(vec![call, say("done")]).url)
            .env("ANTHROPIC_API_KEY", "dummy");
        claude.args([
            "-p",
            "list the tasks",
            "--verbose",
            "--output-format",
            "stream-json",
            "--allowedTools",
            "mcp__workbuddy",
        ]);
        let said =
            stdout(&claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").output().unwrap());
        // It sees the tasks that Codex has just run.
        assert_says(&said, &["\"name\":\"workbuddy\",\"status\":\"connected\"", "写 hello.txt"]);
    }
}

#[test]
#[ignore = "needs the real programs"]
fn doctor_names_a_signed_out_cli_a_read_only_state_directory_and_a_missing_node() {
    let world = World::new().with("WB_CLI", tool("codebuddy"));
    // In a mount namespace of its own, since permissions do not bind root and Node may be anywhere.
    let doctor = |mounts: &str, args: &str| {
        let mut command = world.program("unshare");
        command.args([
            "--mount",
            "sh",
            "-ec",
            &format!("{mounts}; exec \"$0\" doctor {args} \"$@\""),
            BINARY,
        ]);
        command
    };
    assert_says(&diagnosis(doctor("true", "--live")), &["Authentication required", "/login"]);
    let read_only = "mount --bind -o ro \"$WB_STATE_DIR\" \"$WB_STATE_DIR\"";
    assert_says(&diagnosis(doctor(read_only, "")), &["\"state\"", "Read-only"]);

    let launcher = world.write("../launcher", "#!/usr/bin/env node\n");
    let hide_node =
        "for node in $(which -a node /usr/local/bin/node); do mount --bind /dev/null $node; done";
    let mut without_node = doctor(hide_node, "");
    without_node.env("WB_CLI", launcher);
    assert_says(&diagnosis(without_node), &["needs Node", "Install Node 22"]);
}
