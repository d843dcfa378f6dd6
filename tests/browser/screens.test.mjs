// Every screen in both themes and languages, and narrow: its controls are labelled, its colours can
// be read, and it fits. With WB_TEST_SCREENSHOTS set to a folder, a picture of each goes there.

import assert from "node:assert/strict";

import {
  CHEAT,
  CHECK,
  JUDGEMENT,
  MEND,
  PLAN,
  installed,
  follow,
  press,
  scenario,
  sees,
} from "./world.mjs";

const axe = installed("axe-core").source;
const LOOKS = {
  "light-en": { colorScheme: "light", locale: "en-GB" },
  "dark-en": { colorScheme: "dark", locale: "en-GB" },
  "light-zh": { colorScheme: "light", locale: "zh-CN" },
  "dark-zh": { colorScheme: "dark", locale: "zh-CN" },
  narrow: { colorScheme: "light", locale: "en-GB", viewport: { width: 375, height: 740 } },
};

/** Each screen's address, and what to click there first. */
function screensOf(world) {
  world.repository();
  world.script({
    "Judge a change": [[{ say: JSON.stringify(JUDGEMENT) }]],
    "Write one.txt": [[{ write: ["one.txt", "text\n"] }, { say: "Done." }]],
    Halve: [CHEAT, MEND],
    Sign: [["signed_out"]],
    Break: [[{ edit: ["calc.py", "a + b", "a - b"] }, { say: "All tests pass." }]],
    "": [[{ bash: "ls" }, { await: "never" }]],
  });
  const run = (prompt, ...more) =>
    world.run(prompt, "--worktree", "--check", CHECK, ...more).taskId;
  const first = run("Halve exactly");
  world.cli(
    "review",
    first,
    "request-changes",
    "-e",
    "Read it",
    "--finding",
    "test_calc.py:10: 不要跳过测试",
  );
  const applied = world.cli("continue", first).taskId;
  world.cli("review", applied, "approve", "-e", "Read it");
  const [doubtful, broken, failed] = [
    "Halve 一半，不要取整",
    "Break the sum",
    "Sign the release",
  ].map((it) => run(it));
  const running = run("Write the manual", "--detach");
  world.cli(
    "plan",
    "import",
    world.write("../plan.json", JSON.stringify(PLAN)),
    "--title",
    "Two files",
  );
  world.cli("plan", "run", "wp-1", "--gate", "review");
  world.cli("plan", "judge", "wp-1", "--task", doubtful);
  world.cli("deliver", applied, "apply");
  return {
    inbox: ["/"],
    doubtful: [`/tasks/${doubtful}`],
    broken: [`/tasks/${broken}`],
    running: [`/tasks/${running}`],
    applied: [`/tasks/${applied}`],
    continue: [`/tasks/${failed}`, "#open-continue"],
    unified: [`/tasks/${doubtful}/changes`, "td.new button"],
    split: [`/tasks/${applied}/changes?layout=split&scope=round`],
    review: [`/tasks/${broken}/changes`, "[data-opens=review]"],
    output: [`/tasks/${broken}/output`],
    "new-task": ["/tasks/new", "summary"],
    plans: ["/plans"],
    plan: ["/plans/wp-1"],
    "edit-plan": ["/plans/wp-1/edit"],
    "new-plan": ["/plans/new"],
    usage: ["/usage"],
    "no-match": ["/?search=nothing"],
    "not-found": ["/tasks/ffffffff"],
    "dead-link": ["/?secret=old"],
  };
}

async function faultsOf(page) {
  await page.evaluate(axe);
  const { violations } = await page.evaluate(() =>
    window.axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"] }),
  );
  const faults = violations.flatMap(({ id, nodes }) =>
    nodes.map(({ target }) => `${id}: ${target}`),
  );
  const ids = await page.locator("[id]").evaluateAll((all) => all.map(({ id }) => id));
  faults.push(
    ...ids.filter((id, at) => ids.indexOf(id) !== at).map((id) => `two have the id ${id}`),
  );
  const isTooWide = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  return isTooWide ? [...faults, "it is too wide"] : faults;
}

scenario("every screen is fit to use in every look", async (world) => {
  const [screens, folder] = [screensOf(world), process.env.WB_TEST_SCREENSHOTS];
  for (const [look, options] of Object.entries(LOOKS)) {
    const page = await world.open("/", { ...options, reducedMotion: "reduce" });
    for (const [name, [address, control]] of Object.entries(screens)) {
      await page.goto(world.origin + address);
      if (control) await page.locator(control).first().click();
      assert.equal(
        await page.locator("html").getAttribute("lang"),
        look.endsWith("zh") ? "zh-CN" : "en",
      );
      world.faults.push(...(await faultsOf(page)).map((fault) => `${name}, ${look}: ${fault}`));
      if (!folder) continue;
      await page.evaluate(() => scrollTo(0, 0));
      const fullPage = (await page.locator("dialog[open]").count()) === 0;
      await page.screenshot({ path: `${folder}/${name}-${look}.png`, fullPage, caret: "initial" });
    }
    await page.close();
  }
});

scenario("the theme and the language are switched, and stay so", async (world) => {
  world.repository();
  const page = await world.open("/", { colorScheme: "light" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press(page, "Switch between light and dark");
  const dark = await background();
  assert.notEqual(dark, light);
  await press(page, "中文");
  await follow(page, "用量");
  await sees(page, ".empty", "这段时间没有用量");
  assert.equal(await background(), dark);
  await page.keyboard.press("?");
  await sees(page, "dialog[open]", "键盘快捷键");
});
