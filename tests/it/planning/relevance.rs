//! What is sent of a codebase that does not fit.

use super::*;

/// A class of 40 methods, each with a body that names it.
fn ledger() -> String {
    let method = |n| {
        format!(
            "    def step_{n}(self):\n{}\n",
            format!("        self.body_of_{n} += 1\n").repeat(25)
        )
    };
    format!("import os\n\nclass Ledger:\n{}", (0..40).map(method).collect::<String>())
}

fn large_project(world: World) -> World {
    write_modules(&world, 100);
    world.write("shop/ledger.py", ledger());
    let filler = "    total = total + 1\n".repeat(50);
    world.write(
        "shop/zeta.py",
        format!("def apply_discount(total):\n{filler}    return 'marker of zeta'\n"),
    );
    world.write(
        "shop/omega.py",
        format!("def ship_parcel(total):\n{filler}    return 'marker of omega'\n"),
    );
    for n in 0..40 {
        world.write(format!("shop/alpha_{n}.py"), format!("def other(total):\n{filler}"));
    }
    world.with("WB_PLAN_BUDGET", "8000")
}

#[test]
fn a_large_file_gives_the_definition_that_matters_inside_its_outline() {
    let world = large_project(World::new());
    let traceback =
        "It fails\n\n  File \"/srv/site-packages/shop/ledger.py\", line 830, in ?\nValueError";
    for task in ["`Ledger.step_30` counts twice", traceback] {
        let pack = context(&world, &["--task", task]);
        assert_has(&pack["files"][0], json!({"path": "shop/ledger.py", "level": "excerpt"}));
        assert!(pack["tokens"].as_u64() <= Some(8000));
        let text = packed(&world, &["--task", task]);
        assert_says(&text, &["### shop/ledger.py (excerpt)", "class Ledger:"]);
        assert_eq!(text.matches("self.body_of_30 +=").count(), 25);
        let source = ledger();
        let lines: Vec<&str> = source.split_inclusive('\n').collect();
        for stretch in pack["files"][0]["lines"].as_array().unwrap() {
            let [first, last] = [0, 1].map(|end| stretch[end].as_u64().unwrap() as usize);
            assert_says(&text, &[&lines[first - 1..last].concat()]);
        }
        let has_signature = |n| text.contains(&format!("def step_{n}(self):"));
        assert!((0..40).all(has_signature) && text.contains("(self): …\n"));
    }
}

#[test]
fn a_key_that_spans_pieces_is_masked_in_an_excerpt() {
    let world = large_project(World::new());
    let data = format!("swordfish{}\n\n", "A1b2".repeat(14)).repeat(40);
    let key = format!("-----BEGIN PRIVATE KEY-----\n{data}-----END PRIVATE KEY-----");
    world.write("shop/ledger.py", format!("KEY = '''\n{key}\n'''\n{}", ledger()));
    let text = packed(&world, &["--task", "swordfish in `step_30`"]);
    assert!(text.contains("ledger.py (excerpt)") && !text.contains("swordfish"));
    assert_eq!(text.matches("self.body_of_30 +=").count(), 25);
}

#[test]
fn the_models_leads_carry_a_chinese_request_to_english_code() {
    let answers = [
        json!({"paths": ["no/such/file.py"], "identifiers": ["applyDiscount"]}),
        plan(),
        json!({"paths": ["./shop/omega.py"]}),
        plan(),
    ];
    let (world, model) = with_answers(large_project(World::new()), &answers);
    assert!(!packed(&world, &["--task", "打折算错了"]).contains("marker of"));
    let mut server = world.serve();
    let made =
        server.planned(json!({"title": "打折算错了", "detailed_description": "满减之后不对。"}));
    assert_has(&made, json!({"warnings": [], "usage": {"calls": [{}, {}], "cost_usd": 0.00848}}));
    assert_says(&prompt(&model, 0), &["打折算错了", "zeta.py"]);
    assert!(!prompt(&model, 0).contains("def "));
    assert_has(&model.requests()[0].body, json!({"tools": null, "reasoning": {"effort": "low"}}));
    assert!(
        prompt(&model, 1).contains("marker of zeta")
            && !prompt(&model, 1).contains("marker of omega")
    );

    let revised =
        server.consult("revise_workplan", &made, json!({"revision_instructions": "发货也要改"}));
    assert_says(&prompt(&model, 3), &["marker of zeta", "marker of omega"]);
    assert!(revised["context"]["tokens"].as_u64() <= Some(8000));
    let cached = |index: usize| {
        let blocks =
            model.requests()[index].body["input"][1]["content"].as_array().unwrap().clone();
        blocks[..blocks.len() - 1].to_vec()
    };
    assert!(
        cached(1) == cached(3) && json!(cached(1)).to_string().len() > prompt(&model, 1).len() / 2
    );
}

#[test]
fn without_leads_the_plan_is_still_made_and_says_so() {
    let refused = Reply::json(403, json!({"error": {"message": "not today"}}));
    for (reply, cause) in [(refused, "not today"), (OPENAI.says("No idea."), "JSON")] {
        let replies = vec![reply, OPENAI.says(&plan().to_string())];
        let (world, model) = with_provider(large_project(World::new()), &OPENAI, replies);
        let made = world.serve().planned(json!({"title": "apply_discount is wrong"}));
        assert_has(&made, json!({"structured": true, "usage": {"calls": [{}, {}]}}));
        assert_says(warning(&made, "no_leads"), &[cause]);
        assert_says(&prompt(&model, 1), &["marker of zeta"]);
    }
}

#[test]
fn a_task_in_a_subfolder_has_its_changed_files_judged_in_full() {
    let world = World::new().repository(&[("app/main.py", "def main():\n    old_body()\n")]);
    let (world, model) =
        with_answers(world.editing(&["echo '    new_body()' >> main.py"]), &[verdict("approved")]);
    let (mut server, cwd) = (world.serve(), world.project.join("app"));
    let plan = server.create(json!({"codebase_reasoning": "none", "cwd": cwd}));
    let task = server.run(json!({"cwd": cwd}));
    server.consult(
        "judge_workplan",
        &plan,
        json!({"task_id": task["taskId"], "codebase_reasoning": "lsp"}),
    );
    assert_says(
        &prompt(&model, 0),
        &["### main.py\n```\ndef main():\n    old_body()\n    new_body()"],
    );
}

#[test]
fn a_file_or_a_line_that_the_request_names_is_sent_though_others_match_better() {
    let world = large_project(World::new());
    world.write("tests/tox.ini", "[tox]\nmarker = ini\n".repeat(60));
    world.write("docs/Makefile", "html:\n\techo marker of make\n".repeat(600));
    let task = "helper_7_7 adds a wrong value\n\nSee tox.ini, docs/Makefile and \
                https://github.com/o/r/blob/main/shop/ledger.py?plain=1#L830-L835";
    assert_says(
        &packed(&world, &["--task", task]),
        &["marker = ini", "marker of make", "body_of_30 +="],
    );
}
