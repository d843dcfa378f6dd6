// From a doubtful task to the user's files.

import assert from "node:assert/strict";

import { CHEAT, CHECK, MEND, PROJECT, follow, press, scenario, sees, until } from "./world.mjs";

function file(page, path) {
  return page.locator(`.file[data-path="${path}"]`);
}

async function comment(page, path, button, text) {
  await press(file(page, path), button);
  await page.keyboard.type(text);
}

async function finish(page, verdict) {
  if (!(await page.locator("#review").isVisible()))
    await page.locator("[data-opens=review]").click();
  await press(page, verdict);
}

scenario("comments become findings, and the mended work is applied and undone", async (world) => {
  world.repository();
  world.script({ "": [CHEAT, MEND] });
  world.run("Halve exactly", "--worktree", "--check", CHECK);
  const page = await world.open();

  await sees(page, "#waiting", "The checks pass, with doubts");
  await follow(page, "Halve exactly");
  await sees(page, "#verdict h2", "Doubtful");
  await sees(page, "#tests-newly_skipped", "test_half");
  await sees(page, "#claim", /not verified.*All tests pass/);
  await follow(page, "Review the changes");
  await comment(page, "test_calc.py", "Comment on line 10", "不要跳过 this test");
  await page.getByLabel("Optional: a command").fill("! grep -q skip test_calc.py");
  await comment(page, "calc.py", "Comment on removed line 6", "This was nearly right");
  await page.locator("[data-opens=review]").click();
  await page.getByLabel("Summary").fill("Two things.");

  await page.reload();
  assert.equal(
    await file(page, "test_calc.py").locator("tr textarea").inputValue(),
    "不要跳过 this test",
  );
  await finish(page, "Request changes and continue");
  await sees(page, ".title", "round 2 of 3");
  await sees(page, "#verdict h2", "Checks passed");
  for (const part of [
    "Two things.",
    "test_calc.py:10",
    "不要跳过",
    "@unittest.skip('later')",
    "return a // 2",
  ]) {
    assert.ok(world.prompts().includes(part), part);
  }
  const second = new URL(page.url()).pathname.split("/")[2];
  const findings = world
    .cli("show", second)
    .findings.map(({ path, line, status }) => [path, line ?? null, status]);
  assert.deepEqual(findings, [
    ["test_calc.py", 10, "fixed"],
    ["calc.py", null, "open"],
  ]);

  await follow(page, "Review the changes");
  await sees(page, ".choices [aria-current]", "Since the last review");
  await sees(page, "td.code.old", "a // 3");
  await follow(page, "All rounds");
  await sees(page, "td.code.old", "a // 2");
  assert.equal(await page.locator(".file").count(), 1);
  await page.locator("[data-opens=review]").click();
  await page.getByLabel("F2 is fixed").check();
  await finish(page, "Approve");

  await press(page, "Apply to the checkout");
  await sees(page, "#receipt", "Applied");
  assert.match(world.read("calc.py"), /a \/ 2/);
  await press(page, "Undo the apply");
  await sees(page, "#receipt", "Undone");
  assert.equal(world.read("calc.py"), PROJECT["calc.py"]);
  await press(page, "Commit to a branch");
  await sees(page, ".notice", "On a branch");
  assert.match(
    world.sh("git show $(git for-each-ref --format='%(refname)' refs/heads/workbuddy):calc.py"),
    /a \/ 2/,
  );
  await follow(page, "Inbox");
  await sees(page, "#history", /Halve exactly.*Committed/);
  assert.equal(await page.locator(".rows a").count(), 1);
});

scenario(
  "a review of files that have changed since is refused, and loses no draft",
  async (world) => {
    world.repository();
    world.script({ "": [[{ edit: ["calc.py", "a // 2", "a / 2"] }, { say: "Done." }]] });
    const task = world.run("Halve exactly", "--worktree", "--check", CHECK);
    const page = await world.open(`/tasks/${task.taskId}/changes`);
    await comment(page, "calc.py", "Comment on line 6", "Fine");

    world.write(`${task.worktree}/calc.py`, `import os\n${world.read(`${task.worktree}/calc.py`)}`);
    await finish(page, "Approve");
    await sees(page, "#review [data-problem]", /changed since you were shown them: calc\.py/);
    assert.equal(world.cli("show", task.taskId).review ?? null, null);
    assert.equal(await page.locator("td.code", { hasText: "import os" }).count(), 0);
    // Asking again does not help, though the page has heard of the change by now.
    await page.locator("#changed-meanwhile").waitFor();
    await Promise.all([page.waitForResponse((it) => it.status() === 409), finish(page, "Approve")]);

    await page.reload();
    await sees(page, "#verdict", /Not proved.*Edited since the checks ran calc\.py/);
    await sees(page, "td.code.new", "import os");
    await sees(page, ".drafts .comment-box", "return a / 2");
    await follow(page, "This round");
    await sees(page, "#changes .notice", /also covers edits.*calc\.py/);
    await press(page, "Check again");
    await sees(page, "#verdict h2", "Checks passed");
    await finish(page, "Approve");
    await sees(page, ".title", "Approved");
    // Its line has moved, so the finding quotes it, and points at no other.
    const [finding] = world.cli("show", task.taskId).findings;
    assert.equal(finding.line ?? null, null);
    assert.match(finding.text, /^Fine\n.*line 6.*return a \/ 2$/);
  },
);

scenario(
  "an open review hears of new evidence, and its drafts outlast tabs and rounds",
  async (world) => {
    world.repository();
    world.script({ "": [[{ write: ["new.py", "x = 1\n"] }, { say: "Done." }]] });
    const { taskId } = world.run("Add a file", "--worktree", "--check", CHECK);
    const page = await world.open(`/tasks/${taskId}/changes`);
    await comment(page, "new.py", "Comment on line 1", "Name it");
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await tab.getByLabel("Your comment", { exact: true }).fill("Name it better");
    const box = page.getByLabel("Your comment", { exact: true });
    await until("the other tab's text", async () => (await box.inputValue()) === "Name it better");
    await tab.close();

    await page.locator("[data-opens=review]").click();
    await page.getByLabel("Summary").fill("Nearly");
    world.cli("check", taskId, "--check", "false");
    await sees(page, "#reminder", "Checks failed");
    const findings = ["--finding", "calc.py:2: A hole", "--finding", "new.py:1: Too small"];
    world.cli("review", taskId, "request-changes", "-e", "Read it", ...findings);
    await sees(page, "#reminder", "F1 is fixed calc.py:2 A hole");

    const next = world.cli("continue", taskId, "--drop-check", "false");
    await page.goto(`${world.origin}/tasks/${next.taskId}/changes?scope=total`);
    await sees(page, "#findings", "A hole");
    await sees(page, "tr .entry", "Too small");
    await finish(page, "Only request changes");
    await sees(page, "#findings", /F3.*new\.py:1.*Name it better/);
    assert.equal(world.cli("show", next.taskId).review.feedback, "Nearly");
  },
);

scenario("failed checks need a reason, and a conflict changes nothing", async (world) => {
  world.repository();
  world.script({
    "": [[{ write: ["calc.py", "def add(a, b):\n    return 0\n"] }, { say: "All pass." }]],
  });
  const task = world.run("Break it", "--worktree", "--check", CHECK);
  const page = await world.open(`/tasks/${task.taskId}`);
  await sees(page, "#verdict h2", "Checks failed");
  await sees(page, "#evidence pre", "FAILED");
  assert.equal(await page.getByRole("button", { name: "Apply to the checkout" }).count(), 0);
  await follow(page, "Output", { exact: true });
  await sees(page, "pre.log", "AssertionError");

  await follow(page, "Changes", { exact: true });
  await finish(page, "Approve");
  await sees(page, "#review [data-problem]", "give a reason to approve it anyway");
  await page.getByLabel("A reason to approve").fill("It is a sketch");
  await finish(page, "Approve");
  await sees(page, "#verdict", /Checks failed.*in spite of the evidence It is a sketch/);
  world.write("calc.py", "def add(a, b):\n    return b + a\n");
  await press(page, "Apply to the checkout");
  await sees(page, "#summary .notice.bad", "calc.py");
  assert.equal(world.read("calc.py"), "def add(a, b):\n    return b + a\n");
});

scenario("a diff hides no change, and gives the rest on request", async (world) => {
  const numbered = (count) =>
    Array.from({ length: count }, (_, at) => `value_${at + 1} = ${at + 1}\n`).join("");
  world.repository({
    "a/long.py": numbered(200),
    "a/endings.txt": "one\r\ntwo\r\n",
    "a/tool.sh": "echo\n",
    "a/old name.txt": numbered(9),
    "a/picture.bin": "\0a",
    "a/中文.txt": Buffer.from("c9cfb4abcaa7b0dc0a", "hex"),
  });
  const edits = `cd a; sed -i 's/^value_100 = 100/value_100 = "new"/' long.py; printf 'one\\r\\ntwo\\n' >endings.txt
    chmod +x tool.sh; mv 'old name.txt' 'new name.txt'; printf '\\0ab' >picture.bin; ln -s /etc/passwd link
    printf '\\311\\317\\264\\253\\263\\311\\271\\246\\n' >中文.txt
    cd ..; mkdir z; for n in $(seq 100 220); do echo "file $n" >z/$n.txt; done; seq 1000 >z/last.txt`;
  world.script({ "": [[{ bash: edits }, { say: "Done." }]] });
  const page = await world.open(`/tasks/${world.run("Edit").taskId}/changes`);

  for (const [path, text] of [
    ["a/endings.txt", "twoCRLF"],
    ["a/tool.sh", "now executable"],
    ["a/new name.txt", "a/old name.txt →"],
    ["a/picture.bin", "2 bytes before, and 3 now"],
    ["a/link", /symbolic link.*\/etc\/passwd/],
    ["a/中文.txt", "上传成功"],
  ]) {
    await sees(page, `.file[data-path="${path}"]`, text);
  }
  await sees(page, ".totals", "+1,125 −3");
  const long = file(page, "a/long.py");
  assert.deepEqual(await long.locator("mark").allTextContents(), ["100", '"new"']);
  assert.equal(await long.locator("mark.string").count(), 1);
  await press(long, "↑ Previous 20");
  await long.getByText("value_77 = 77").waitFor();
  assert.equal(await long.getByText("value_76 = 76").count(), 0);
  await press(long, "Show 76 unchanged lines");
  await long.getByText("value_1 = 1", { exact: true }).waitFor();

  await page.getByRole("link", { name: "190.txt" }).click();
  await sees(page, ".tree [aria-current]", "190.txt");
  await file(page, "z/189.txt").locator("table").waitFor({ state: "attached" });
  await follow(page, "Split");
  await page.waitForURL(/layout=split/);
  await sees(page, ".tree [aria-current]", "190.txt");
  await page.keyboard.press("v");
  await sees(page, ".tree a.viewed", "190.txt");
  await page.getByRole("link", { name: "last.txt" }).click();
  await comment(page, "z/last.txt", "Comment on line 1", "At the top");
  await until("the last line", async () => {
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    return file(page, "z/last.txt").locator("[data-line='1000']").count();
  });
  assert.equal(await file(page, "z/last.txt").locator("td.code.new").count(), 1000);

  await sees(page, ".split tr", 'value_100 = 100100value_100 = "new"');
  await page.getByLabel("Filter the files").fill("LONG");
  assert.equal(await page.locator(".file:visible").count(), 1);
  await long.getByLabel("Viewed").check();
  await page.reload();
  await sees(page, ".totals", "2 / 129 files viewed");
  assert.equal(await long.locator("table").isVisible(), false);
});

scenario("a review can be made with the keyboard alone", async (world) => {
  world.repository();
  world.script({ "": [CHEAT] });
  const task = world.run("Halve exactly", "--check", CHECK);
  const page = await world.open();
  const keys = async (...names) => {
    await page.waitForLoadState();
    for (const name of names) await page.keyboard.press(name);
  };
  await keys("j", "Enter");
  await page.waitForURL(/tasks/);
  await keys("r");
  await page.waitForURL(/changes/);
  await keys("n", "ArrowDown", "Enter");
  await page.keyboard.type("just two");
  await keys("Control+Enter", "j", "v", "r");
  await sees(page, ".totals", "1 / 2");
  // Past the comment's Remove button and the fields that are folded away.
  await keys("Tab", "Tab", "Tab", "Enter");
  await sees(page, ".title", "Changes requested");
  const [{ path, line, text }] = world.cli("show", task.taskId).findings;
  assert.deepEqual([path, line, text], ["calc.py", 6, "just two"]);
  await keys("g", "i");
  await sees(page, "#waiting", "Your review has not been sent");
});
