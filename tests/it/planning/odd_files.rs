//! Files that a model could lose sight of, see garbled, or see when it should not.

use super::*;

const CHINESE: &str = "计算订单的折扣，并且返回总价";

fn in_gbk(text: &str) -> Vec<u8> {
    encoding_rs::GBK.encode(text).0.into_owned()
}

/// One file's part of a diff. `name` is written as it is given, after `a/` and `b/`.
fn section(quote: &str, name: &str, added: &[u8]) -> Vec<u8> {
    let (old, new) = (format!("{quote}a/{name}{quote}"), format!("{quote}b/{name}{quote}"));
    let header = format!("diff --git {old} {new}\n--- {old}\n+++ {new}\n@@ -0,0 +1 @@\n+");
    [header.as_bytes(), added, b"\n"].concat()
}

/// Returns the judgement and its prompt. A script stands in for `gh`, which passes a diff's bytes
/// on as they come.
fn judge_pull_request(world: World, diff: &[u8]) -> (Value, String) {
    let (world, model) = with_answers(world, &[verdict("approved")]);
    let gh = world.executable(
        "bin/gh",
        r#"#!/bin/sh
printf 'HTTP/1.1 200 OK\r\n\r\n'
case "$*" in
    *github.diff*) cat "$0.diff" ;;
    *) echo '{"base": {"ref": "main", "sha": "aa"}, "head": {"sha": "bb"}}' ;;
esac
"#,
    );
    world.write(gh.with_extension("diff"), diff);
    let path = format!("{}:{}", gh.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let world = world.with("PATH", path).with("GH_HOST", "github.localhost");
    let mut server = world.serve();
    let plan = server.create(json!({"codebase_reasoning": "none"}));
    let pull_request = json!({"pr_url": "http://github.localhost/acme/app/pull/7"});
    let judgement = server.consult("judge_workplan", &plan, pull_request);
    (judgement, prompt(&model, 0))
}

#[test]
fn each_file_of_a_pull_request_is_read_in_its_own_encoding() {
    let diff = [section("", "旧.c", &in_gbk(CHINESE)), section("", "new.c", "新的折扣".as_bytes())];
    let (_, seen) = judge_pull_request(World::new(), &diff.concat());
    assert_says(&seen, &["+++ b/旧.c", &format!("+{CHINESE}"), "+新的折扣"]);
}

#[test]
fn an_ignored_file_is_withheld_even_if_git_has_quoted_its_name() {
    let world = World::new();
    world.write(".yellhornignore", "私密/\n");
    let diff = [
        section("\"", r#"\347\247\201\345\257\206/\"a\""#, b"swordfish"),
        section("\"", r"\345\205\254/b", b"shown"),
    ];
    let (judgement, seen) = judge_pull_request(world, &diff.concat());
    assert!(!seen.contains("swordfish") && seen.contains("+shown"), "{seen}");
    assert_says(warning(&judgement, "not_judged"), &["私密/"]);
}

#[test]
fn a_submodule_that_is_not_checked_out_is_named_as_left_out() {
    let world = World::new().repository(&[("kept", "x"), ("deleted", "x")]);
    world.sh("git update-index --add --cacheinfo \"160000,$(git rev-parse HEAD),lib\"; mkdir lib");
    world.sh("rm deleted; echo out/ > .gitignore; echo '!out/' > .yellhornignore; mkdir -p out/a");
    assert_eq!(
        context(&world, &[])["omitted"],
        json!([{"path": "lib", "reason": "a submodule that is not checked out"}])
    );
}

#[test]
fn a_notebook_may_hold_the_numbers_that_only_python_writes() {
    let world = World::new();
    let cell = r#""cell_type": "code", "source": ["fill(\"NaN\\\\\", -Infinity)"]"#;
    let outputs = r#""outputs": [{"data": {"y": [NaN, Infinity, -Infinity]}}]"#;
    world.write("plot.ipynb", format!(r#"{{"cells": [{{{cell}, {outputs}}}]}}"#));
    assert_says(&packed(&world, &[]), &["# %%\nfill(\"NaN\\\\\", -Infinity)\n"]);
}

#[test]
fn a_planning_workers_copy_has_none_of_our_own_keys() {
    const KEY: &str = "swordfish-of-no-known-shape";
    let steps = json!([[{"raw": "rev client.py >&2"}, {"say": plan().to_string()}]]);
    let world = World::new().worker(steps).with("SHOP_TOKEN", KEY);
    world.write("client.py", format!("connect('{KEY}')\n"));
    world.serve().planned(json!({}));
    // It comes backwards, since the log itself would mask it.
    assert_eq!(world.sh("rev ../../state/jobs/*/stderr.log"), "connect('[redacted]')\n");
}

#[test]
fn an_ignored_file_in_a_legacy_encoding_is_known_by_its_chinese_name() {
    let world = World::new().repository(&[(".yellhornignore", "私密/\n"), ("私密/a", "old\n")]);
    let (world, model) = with_answers(world, &[verdict("approved")]);
    let secret = [b"swordfish ", &in_gbk(&CHINESE.repeat(5))[..], b"\n"].concat();
    let source = world.write(world.root.join("secret"), secret);
    let world = world.editing(&[&format!("cp '{}' 私密/a", source.display())]);
    let mut server = world.serve();
    let plan = server.create(json!({"codebase_reasoning": "none"}));
    let task = server.run(json!({}));
    server.consult("judge_workplan", &plan, json!({"task_id": task["taskId"]}));
    server.consult("judge_workplan", &plan, json!({}));
    assert_eq!([0, 1].map(|index| prompt(&model, index).contains("swordfish")), [false, false]);
}
