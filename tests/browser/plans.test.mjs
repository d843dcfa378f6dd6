// A plan from its form to a judged branch.

import assert from "node:assert/strict";

import { JUDGEMENT, PLAN, follow, press, scenario, sees } from "./world.mjs";

scenario("a plan is written, edited, run and judged", async (world) => {
  world.repository();
  const go = `${world.root}/go`;
  const writes = (name) => [{ write: [name, "text\n"] }, { say: "Done." }];
  world.script({
    "Judge a change": [[{ say: JSON.stringify(JUDGEMENT) }]],
    "Write a workplan": [[{ say: JSON.stringify(PLAN) }]],
    "Write one.txt": [[{ await: go }, ...writes("one.txt")]],
    "Write two.txt": [writes("two.txt")],
  });
  const page = await world.open("/plans");
  await sees(page, ".empty", "No plans yet");
  await follow(page, "New plan");
  await page.getByLabel("Title").fill("Two files");
  await page.getByLabel("What is wanted").fill("One, then the other.");
  await press(page, "Write the plan");
  await sees(page, "#text", "Write two.txt");
  await sees(page, "[data-step=two]", "Not begun");

  const other = await world.open("/plans/wp-1/edit");
  await other
    .locator("textarea")
    .fill((await other.locator("textarea").inputValue()).replace("The first", "Mine"));
  await follow(page, "Edit");
  const text = await page.locator("textarea").inputValue();
  await page.locator("textarea").fill(text.replace("After: `one`", "After: `none`"));
  await press(page, "Save as a new revision");
  await sees(page, "[data-problem]", "which is no step");
  await page.locator("textarea").fill(text.replace("The first", "第一个"));
  await press(page, "Save as a new revision");
  await sees(page, "[data-step=one]", "第一个");
  // A draft of the first revision is kept, and cannot overwrite the second.
  await other.reload();
  await press(other, "Save as a new revision");
  await sees(other, "[data-problem]", "has got revision 2 meanwhile");
  assert.match(await other.locator("textarea").inputValue(), /Mine/);
  await other.getByLabel("Save my text in its place").waitFor();
  await follow(page, "Revision 1");
  await sees(page, "#text", "The first");
  assert.equal(await page.getByRole("button", { name: "Run the plan" }).count(), 0);
  await page.goBack();

  await press(page, "Run the plan…");
  await page.getByLabel("What passes a step").selectOption("review");
  await press(page.locator("dialog[open]"), "Run the plan");
  await sees(page, "[data-step=one]", "Running");
  world.write(go, "");
  for (const step of ["one", "two"]) {
    await sees(page, `[data-step=${step}]`, "Needs review");
    await other.goto(
      `${world.origin}${await page.locator(`[data-step=${step}]`).getAttribute("href")}/changes`,
    );
    await press(other, "Finish the review");
    await press(other, "Approve");
    await sees(page, `[data-step=${step}]`, "On the branch");
  }
  await sees(page, "#verdict", /Checks passed.*workbuddy\/wp-1/);
  assert.equal(world.sh("git show workbuddy/wp-1:two.txt"), "text\n");

  await press(page, "Judge the branch…");
  await press(page.locator("dialog[open]"), "Judge the branch");
  await sees(page, "#judgements", /Needs work.*not met.*Both are there/s);
  await follow(page, "Inbox");
  await sees(page, "#waiting", "The judge did not approve it");

  await other.goto(`${world.origin}/plans/wp-1/edit`);
  await other.getByLabel("Save my text in its place").check();
  await press(other, "Save as a new revision");
  await sees(other, "#text", /Revision 3.*Mine/s);

  await follow(page, "Usage");
  const { usage } = world.cli("usage");
  for (const [kind, series] of [
    ["task", "tasks"],
    ["planning", "planning"],
  ]) {
    const { inputTokens, outputTokens } = usage.find((row) => row.kind === kind);
    const titles = await page.locator(`rect.${series} title`).allTextContents();
    const drawn = titles.reduce(
      (sum, title) => sum + Number(title.split(": ")[1].replaceAll(",", "")),
      0,
    );
    assert.equal(drawn, inputTokens + outputTokens);
  }
});
