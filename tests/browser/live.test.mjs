// Work that is under way, and a board that comes and goes.

import assert from "node:assert/strict";

import { follow, press, scenario, sees } from "./world.mjs";

scenario("a task from the form is watched, steered, cancelled and continued", async (world) => {
  world.repository();
  const go = `${world.root}/go`;
  const first = [
    { bash: "echo one" },
    { await: go },
    { bash: "echo two" },
    "listen",
    { bash: "echo three" },
    { await: "never" },
  ];
  world.script({ "": [first, [{ write: ["new.txt", "new\n"] }, { say: "Done." }]] });
  const [inbox, page] = [await world.open(), await world.open()];
  await sees(inbox, ".empty", "No tasks yet");

  await follow(page, "Start a task");
  await page.getByLabel("Request").fill("写一个 file\n\nWith care.");
  await page.getByLabel("Acceptance criteria").fill("It is there\n\nIt is new");
  await page.getByLabel("Checks").fill("test -f new.txt");
  await page.reload();
  await press(page, "Start the task");
  await sees(page, "#steps", "echo one");
  assert.deepEqual(await page.locator("#request li").allTextContents(), [
    "It is there",
    "It is new",
  ]);
  await sees(inbox, "#running", "写一个 file");

  // An update takes away neither the focus nor what has been typed.
  await page.getByLabel("Tell the worker").pressSequentially("Keep it");
  world.write(go, "");
  await sees(page, "#steps", "echo two");
  await page.keyboard.type(" short");
  await page.keyboard.press("Control+Enter");
  await sees(page, ".entry", /Arrived.*Keep it short/);
  assert.equal(await page.getByLabel("Tell the worker").inputValue(), "");

  await page.getByLabel("Tell the worker").fill("Never sent");
  await press(page, "Cancel…");
  await press(page.locator("dialog[open]"), "Cancel");
  await sees(page, ".title", "Cancelled");
  await sees(page, "#steer", "ended before this was sent");
  assert.equal(await page.getByLabel("Tell the worker").inputValue(), "Never sent");
  await sees(inbox, "#history", "Cancelled");
  await press(page, "Continue…");
  await press(page.locator("dialog[open]"), "Continue");
  await sees(page, "#verdict h2", "Checks passed");
  assert.equal(await page.locator("#steer").isVisible(), false);
  await sees(inbox, "#waiting", "Ready for your review");
  assert.equal(await inbox.locator(".rows a").count(), 1);

  await page.goBack();
  await sees(page, "#verdict", "This round is over");
  await page.goBack();
  assert.equal(await page.getByLabel("Request").inputValue(), "");
});

scenario("the inbox is searched and filtered at addresses of its own", async (world) => {
  world.repository();
  world.script({ "": [[{ say: "Which one?" }]] });
  world.run("Retry uploads\n\n失败时重试 100%");
  world.run("Rename things");
  const page = await world.open();
  await page.getByRole("searchbox").fill("重试 100%");
  await page.getByText("Rename things").waitFor({ state: "detached" });
  await follow(page, "Retry uploads");
  await sees(page, "#verdict", "asks a question");
  await page.goBack();
  assert.equal(await page.getByRole("searchbox").inputValue(), "重试 100%");
  assert.equal(await page.locator(".rows a").count(), 1);
  await page.getByRole("searchbox").fill("nothing");
  await sees(page, ".empty", "Nothing matches");

  await page.goto(world.origin);
  await follow(page.locator("#projects"), "项目 one");
  await follow(page, "Rename things");
  await press(page, "Dismiss…");
  await press(page.locator("dialog[open]"), "Dismiss");
  await sees(page, "#history", "Rename things");
  await page.goto(`${world.origin}/tasks/ffffffff`);
  await sees(page, ".notice", "Look for it in the inbox");
});

scenario("a page outlives its board, and so does a task", async (world) => {
  world.repository();
  const go = `${world.root}/go`;
  world.script({
    "": [[{ bash: "echo one" }, { await: go }, { write: ["new.txt", "new\n"] }, { say: "Done." }]],
  });
  const page = await world.open("/tasks/new");
  await page.getByLabel("Request").fill("Write a file");
  await page.getByLabel("Acceptance criteria").fill("It is there");
  await press(page, "Start the task");
  await follow(page, "Changes", { exact: true });
  await sees(page, ".empty", "No diff yet");
  const [id, firstLink] = [new URL(page.url()).pathname.split("/")[2], world.link];

  await world.stopBoard();
  await sees(page, "#connection p:visible", "does not answer");
  world.write(go, "");
  world.cli("wait", id);
  assert.equal(world.cli("show", id).status, "succeeded");
  await world.startBoard("--no-open");
  await sees(page, "td.code.new", "new");
  await world.stopBoard("SIGKILL");
  await press(page, "Finish the review");
  await page.getByLabel("Summary").fill("Good");
  await press(page, "Approve");
  await sees(page, "#review [data-problem]", "did not answer");
  await world.startBoard("--no-open");
  await press(page, "Approve");
  await sees(page, ".title", "Approved");
  assert.equal(world.cli("show", id).review.feedback, "Good");
  assert.equal((await (await world.stranger()).goto(firstLink)).status(), 401);

  await world.stopBoard();
  await world.startBoard("--no-open", "--sign-out");
  await sees(page, "#connection p:visible", "has no pass");
  await (await page.context().newPage()).goto(world.link);
  await page.bringToFront();
  await page.locator("#connection p:visible").waitFor({ state: "detached" });
});
