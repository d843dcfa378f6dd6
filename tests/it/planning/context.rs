//! Which files a model sees, and how much of each.

use super::*;

/// The files that are sent at all, apart from dot files.
fn seen(world: &World) -> String {
    let paths = column(&context(world, &[])["files"], "path");
    let mut paths: Vec<&str> =
        paths.as_array().unwrap().iter().map(text).filter(|path| !path.starts_with('.')).collect();
    paths.sort_unstable();
    paths.join(" ")
}

fn project() -> World {
    let files = [
        "top",
        "bin/b",
        "lib/l",
        "src/a",
        "src/generated/g",
        "tests/t",
        "tests/utils/u",
        "src/node_modules/n",
        "x/venv/v",
        "src/c.pyc",
    ];
    let world = World::new().repository(&files.map(|path| (path, "x")));
    world.sh("printf 'out/\\ntop\\n' > .gitignore; mkdir out; echo x > out/o");
    world
}

#[test]
fn the_pattern_files_follow_yellhorns_rules() {
    let world = project();
    for (context, ignore, expected) in [
        ("", "", "bin/b lib/l src/a src/generated/g tests/t tests/utils/u top"),
        ("src/\n!src/generated/", "", "src/a"),
        ("!src/\n!tests/", "", "bin/b lib/l top"),
        ("./\nlib/", "", "lib/l top"),
        ("", "!tests/utils/\ntests/\nsrc/\nbin", "lib/l tests/utils/u top"),
        ("src/", "generated/\n!tests/", "src/a"),
        ("out/\nx/", "!out/\n!venv/", "out/o"),
        ("out/\nlib/", "", "lib/l"),
        ("/*/u\n/src/*/g", "", "src/generated/g"),
    ] {
        world.write(".yellhorncontext", context);
        world.write(".yellhornignore", ignore);
        assert_eq!(seen(&world), expected, "{context:?} with {ignore:?}");
    }
}

#[test]
fn the_pattern_files_read_the_same_however_they_were_saved() {
    let world = project();
    world.write("文档/说明", "x");
    for (context, ignore) in
        as_saved("src/  \n# note\n\n文档/\t\n./ \n").iter().zip(as_saved("generated/ \n"))
    {
        world.write(".yellhorncontext", context);
        world.write(".yellhornignore", ignore);
        assert_eq!(seen(&world), "src/a top 文档/说明");
    }
}

#[test]
fn of_a_repository_ten_times_the_budget_the_relevant_files_go_in_full() {
    let world = World::new();
    let filler =
        |n: usize| format!("def helper_{n}(value):\n{}", "    value = value + 1\n".repeat(100));
    (0..200).for_each(|n| drop(world.write(format!("a/module_{n}.py"), filler(n))));
    world.write("z/auth.py", filler(0) + "def refresh_session(): pass\n");
    world.write("z/orders.py", filler(0) + "# 计算订单的折扣\n");
    for (task, wanted) in [
        ("refreshSession loses state", "z/auth.py"),
        ("修复订单折扣", "z/orders.py"),
        ("tidy orders.py", "z/orders.py"),
    ] {
        let pack = context(&world, &["--task", task, "--budget", "16000"]);
        assert_has(&pack["files"][0], json!({"path": wanted, "level": "full"}));
        assert_says(&pack, &["outline", "\"name\"", "no room"]);
        assert!(pack["tokens"].as_u64().unwrap() <= 16_000);
        assert_eq!(
            pack["files"].as_array().unwrap().len() + pack["omitted"].as_array().unwrap().len(),
            202
        );
    }
    for (mode, level) in
        [("lsp", json!("outline")), ("file_structure", json!("name")), ("none", json!(null))]
    {
        assert_eq!(context(&world, &["--mode", mode])["files"][0]["level"], level);
    }
}

#[test]
fn no_secret_reaches_the_model_or_the_debug_record_and_odd_files_abort_nothing() {
    let (mut world, model) = with_answers(World::new().repository(&[]), &[plan()]);
    world.set("WB_STATE_DIR", world.project.join(".state"));
    for path in ["api/.env", ".npmrc", "id_ed25519", "../outside"] {
        world.write(path, "swordfish");
    }
    world.sh("ln -s ../outside link; printf '!*\\n' > .yellhornignore");
    world.write("client.py", format!("connect('ghp_swordfish{}')", "0".repeat(30)));
    world.write("special.txt", "<|endoftext|>");
    world.write("nul.bin", "a\0b\0\0\0\x01");
    world.write("wide.txt", &as_saved("宽字符")[2]);
    world.write("café.py", b"# caf\xe9\n");
    world.write("min.js", "x=1;".repeat(1_250_000));
    let plan = world.serve().planned(json!({"debug": true}));
    for seen in [prompt(&model, 0), world.read(text(&plan["prompt_path"]))] {
        assert_says(
            &seen,
            &["connect('[redacted]')", "<|endoftext|>", "宽字符", "### café.py\n```\n# café"],
        );
        assert!(!seen.contains("swordfish") && !seen.contains(".state"));
    }
    assert_has(
        &plan["context"]["omitted"],
        json!({"secret": 3, "a link": 1, "binary": 1, "over 1 MiB": 1}),
    );
}

#[test]
fn curating_writes_the_context_file_and_a_repeated_call_picks_the_job_up() {
    let (release, gate) = std::sync::mpsc::channel();
    let answer =
        json!({"directories": ["./app/[id]/", ".", "invented", "src/generated/deep"]}).to_string();
    let model = Mock::start(move |_| gate.recv().map(|()| OPENAI.says(&answer)).unwrap());
    let world = OPENAI.configure(project(), &model);
    world.sh("mkdir -p 'app/[id]' src/generated/deep; touch 'app/[id]/page' src/generated/deep/d; echo lib/ > .yellhorncontext");
    let mut server = world.serve();
    let mut curate = |wait: u32| {
        server.call(
            "curate_context",
            json!({"user_task": "t", "depth_limit": 2, "wait_seconds": wait}),
        )
    };
    assert_eq!(curate(0)["status"], "pending");
    release.send(()).unwrap();
    assert_has(
        &curate(110),
        json!({"status": "ready", "directories_included": 2, "context_file_path": world.project.join(".yellhorncontext")}),
    );
    assert_eq!((seen(&world).as_str(), model.requests().len()), ("app/[id]/page top", 1));
}

#[test]
fn a_failed_or_misdirected_curation_touches_nothing() {
    let (world, _) = with_provider(project(), &OPENAI, vec![Reply::json(401, json!({}))]);
    world.sh("echo mine > .yellhorncontext; ln -s .. up");
    let mut server = world.serve();
    for (path, code) in [
        ("", "unavailable"),
        ("../x", "invalid_argument"),
        ("up/x", "invalid_argument"),
        ("src/a", "invalid_argument"),
    ] {
        let arguments = json!({"user_task": "t", "output_path": path, "wait_seconds": 110});
        assert_eq!(server.try_call("curate_context", arguments).unwrap_err()["code"], code);
    }
    assert_eq!(world.read(".yellhorncontext"), "mine\n");
}

#[test]
fn a_notebook_gives_its_cells_and_a_lock_file_its_name() {
    let (world, model) =
        with_answers(World::new().repository(&[("a", "")]), &[verdict("approved")]);
    let image = "iVBORw0K".repeat(200_000);
    let cells = json!([
        {"cell_type": "code", "source": ["def total():\n", "    plot(销量)"], "outputs": [{"data": {"image/png": image}}]},
        {"cell_type": "markdown", "source": format!("Sales ![](data:image/png;base64,{})", &image[..4000])},
    ]);
    world.write("sales.ipynb", format!("\u{feff}{:#}", json!({"cells": cells})));
    world.write("broken.ipynb", "<<<<<<< HEAD");
    world.write("web/package-lock.json", "\"integrity\": \"sha512\",\n".repeat(60_000));
    world.write("Cargo.lock", "name = \"surprise\"\n");
    let text = packed(&world, &[]);
    assert_says(
        &text,
        &[
            "# %%\ndef total():\n    plot(销量)\n",
            "# Sales",
            "web/: package-lock.json",
            "Cargo.lock",
        ],
    );
    assert!(text.len() < 500, "{text}");
    assert_has(&context(&world, &[])["omitted"], json!([{"reason": "not a valid notebook"}]));

    world.sh("git add -A");
    let mut server = world.serve();
    let plan = server.create(json!({"codebase_reasoning": "none"}));
    server.consult("judge_workplan", &plan, json!({}));
    assert_says(&prompt(&model, 0), &["+name = \"surprise\"", "a lock file changed", "\"[data]\""]);
    assert!(prompt(&model, 0).len() < 6000);
}

#[test]
fn legacy_encodings_are_read_as_what_they_are() {
    let world = World::new();
    let samples = [
        (encoding_rs::GBK, "计算订单的总额，并且把税金加到最后的结果里面。"),
        (encoding_rs::GB18030, "你好"),
        (encoding_rs::BIG5, "計算訂單的總額，並且把稅金加到最後的結果裡面。"),
        (encoding_rs::SHIFT_JIS, "注文の合計を計算して、最後に税金を加えます。"),
        (encoding_rs::EUC_KR, "주문의 합계를 계산하고 세금을 더합니다."),
    ];
    for (encoding, words) in samples {
        world.write(format!("{}.c", encoding.name()), encoding.encode(&format!("// {words}\n")).0);
    }
    assert_says(&packed(&world, &[]), &samples.map(|(_, words)| words));
}

#[test]
fn outlines_are_cached_by_content_without_keys_until_gc() {
    let world = World::new().with("MY_TOKEN", "swordfish of my own");
    let keys = format!("PASSWORD = 'swordfish{}'\nMINE = 'swordfish of my own'", "0".repeat(500));
    world.write("a.py", format!("{keys}\ndef first(): pass\n"));
    let outlines = || packed(&world, &["--mode", "lsp"]);
    assert_says(&outlines(), &["def first():", "[redacted]"]);
    assert!(!world.state_holds("swordfish"));

    let cache = world.root.join("state/outline-cache");
    let entry = cache.read_dir().unwrap().next().unwrap().unwrap().path();
    world.write(&entry, world.read(&entry).replace("first", "from_the_cache"));
    world.sh("mv a.py b.py");
    assert_says(&outlines(), &["### b.py", "def from_the_cache():"]);
    world.write(&entry, "{\"text\": \"torn");
    assert_says(&outlines(), &["def first():"]);
    world.write("b.py", "def second(): pass\n");
    assert_says(&outlines(), &["def second():"]);

    assert!(world.json(&["gc"])["cacheBytes"].as_u64() > Some(0) && cache.exists());
    assert!(world.json(&["gc", "--yes"])["freedBytes"].as_u64() > Some(0) && !cache.exists());
}
