//! A far side that sends what ours never would.

use super::*;

fn frame(letter: u8, body: &[u8]) -> Vec<u8> {
    [&[letter][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

fn message(json: Value) -> Vec<u8> {
    frame(b'm', json.to_string().as_bytes())
}

/// It plays its part until it is asked for the worker's files, and then sends `parcel`.
fn run_against(world: &World, parcel: Vec<u8>) -> Value {
    let before = [
        json!({"version": env!("CARGO_PKG_VERSION")}),
        json!({"Done": {"is_ready": false, "has_bash": true, "known": ["--all"]}}),
        json!({"Done": {"setup": null, "warnings": []}}),
        json!({"Done": false}),
        json!({"News": {"Event": {"Answered": "done"}}}),
        json!({"Done": {"has_begun": true, "leftovers": 0, "diagnosis": null}}),
    ];
    let parts = [b"\0workbuddy-mcp runner\0".into(), before.map(message).concat(), parcel];
    let stream = [parts.concat(), message(json!({"Done": {}}))].concat();
    world.write(host(world, "one").join("stream"), stream);
    world.serve().run(far(json!({})))
}

fn forging_world() -> World {
    let world = far_world(&[("a", "kept\n")], &[]);
    fs::remove_file(host(&world, "one").join("bin/workbuddy-mcp")).unwrap();
    world.executable("hosts/one/bin/workbuddy-mcp", "#!/bin/sh\ncat stream; cat > /dev/null");
    world
}

/// `script` prints a tree's id. It has `blob TEXT`, and `tree MODE ID NAME`, which checks nothing.
fn parcel_of(world: &World, script: &str, manifest: Value) -> Vec<u8> {
    let tools = r#"git init -q --bare ../forge; cd ../forge
        blob() { printf %s "$1" | git hash-object -w --stdin; }
        entry() {
            printf '%s %s\0' "$1" "$3"
            for pair in $(echo "$2" | sed 's/../& /g'); do printf "\\$(printf %o "0x$pair")"; done
        }
        store() { git hash-object -w -t tree --literally --stdin; }
        tree() { entry "$@" | store; }"#;
    let pack = "git cat-file --batch-all-objects --batch-check='%(objectname)' |
        git pack-objects -q --stdout > ../pack";
    let tree = world.sh(&format!("{tools}\n{script}\n{pack}"));
    let pack = fs::read(world.root.join("work/pack")).unwrap();
    let manifest = merged(json!({"stamps": [], "modes": [], "repositories": []}), manifest);
    let label = json!({"tree": tree.trim(), "manifest": manifest, "sizes": [pack.len()]});
    [message(json!({"Parcel": label})), frame(b'd', &pack)].concat()
}

#[test]
fn an_honest_parcel_from_the_same_forge_is_taken() {
    let world = forging_world();
    let task = run_against(&world, parcel_of(&world, "tree 100644 $(blob new) a", json!({})));
    assert_eq!((text(&task["status"]), changed(&task)), ("succeeded", json!(["a"])));
}

#[test]
fn no_path_leaves_the_worktree_and_the_limits_hold() {
    let (file, none) = ("$(tree 100644 $(blob x) out)", json!({}));
    let mode_of = |path: &str, mode| json!({"modes": [[{"Unix": path.as_bytes()}, mode]]});
    let huge = "head -c 17000000 /dev/zero | git hash-object -w --stdin";
    let through_link = format!("{{ entry 120000 $(blob ..) up; entry 40000 {file} up; }} | store");
    for (script, manifest, expected) in [
        (format!("tree 40000 {file} .."), &none, "no path inside"),
        ("tree 100644 $(blob x) ../out".into(), &none, "no path inside"),
        (format!("tree 40000 {file} .GIT"), &none, "no path inside"),
        (through_link, &none, "behind a link"),
        (format!("tree 100644 $({huge}) big"), &none, "over 16 MiB"),
        (format!("tree 100644 {:040} a", 1), &none, "on the host one"),
        ("echo --output=../out".into(), &none, "label does not match"),
        ("tree 100755 $(blob x) a".into(), &mode_of("a", 0o4755), "run as its owner"),
        ("tree 100644 $(blob x) a".into(), &mode_of("../out", 0o777), "no path inside"),
    ] {
        let world = forging_world();
        let task = run_against(&world, parcel_of(&world, &script, manifest.clone()));
        assert_eq!(task["failure"]["kind"], "runner", "{script}: {task:#}");
        assert_says(&task["failure"]["message"], &[expected]);
        assert_eq!(changed(&task), json!([]));
        assert!(!worktree(&task).with_file_name("out").exists());
    }
}

#[test]
fn a_parcel_that_is_too_large_or_a_stream_that_makes_no_sense_ends_the_link() {
    let manifest = json!({"stamps": [], "modes": [], "repositories": []});
    let label = json!({"tree": "", "manifest": manifest, "sizes": [5u64 << 30]});
    let task = run_against(&forging_world(), message(json!({"Parcel": label})));
    assert_says(&task["failure"], &["4 GiB"]);
    for (stream, expected) in [
        (b"m\xff\xff\xff\xff".into(), "over the limit of 128 MiB"),
        (frame(b'm', b"null"), "not understood"),
        (frame(b'd', b"x"), "a file came unannounced"),
    ] {
        let task = run_against(&forging_world(), stream);
        assert_ne!(task["status"], "succeeded");
        assert_says(&task, &[expected]);
    }
}

#[test]
fn a_small_pack_of_deltas_takes_no_more_room_here_than_it_had_on_the_link() {
    let world = forging_world();
    let script = "head -c 300000 /dev/urandom > noise
        for n in 1 2 3 4 5 6 7 8 9; do { cat noise; echo $n; } | git hash-object -w --stdin; done >/dev/null
        tree 100644 $(blob new) a";
    assert_eq!(run_against(&world, parcel_of(&world, script, json!({})))["status"], "succeeded");
    let kilobytes = world.sh("du -sk ../../state/snapshots | cut -f1");
    assert!(kilobytes.trim().parse::<u32>().unwrap() < 1500, "{kilobytes}");
}
