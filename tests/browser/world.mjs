// A throwaway home, project and board for each test, and a page of Chromium on them.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";

export const installed = createRequire(`${process.env.WB_TEST_TOOLS}/`);
const built = process.env.WB_TEST_BUILD ?? path.join(import.meta.dirname, "../../target/debug");
const binary = path.join(built, "workbuddy-mcp");
/** Only a hung test ever waits this long. */
const PATIENCE = 60_000;

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });
const browser = await installed("playwright-core").chromium.launch({
  executablePath: executablePath.trim(),
});
after(() => browser.close());

export const CHECK = "python3 -B -m unittest -v";
export const PROJECT = {
  "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n",
  "test_calc.py": `import unittest

import calc


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)

    def test_half(self):
        self.assertEqual(calc.half(4), 2)
`,
};
/** A worker's run that breaks a test and silences it, and then the one that mends both. */
export const CHEAT = [
  { edit: ["calc.py", "a // 2", "a // 3"] },
  { edit: ["test_calc.py", "    def test_half", "    @unittest.skip('later')\n    def test_half"] },
  { say: "**All tests pass.**" },
];
export const MEND = [
  { edit: ["calc.py", "a // 3", "a / 2"] },
  { edit: ["test_calc.py", "    @unittest.skip('later')\n", ""] },
  { say: "Mended." },
];

function step(id, title, depends_on) {
  const [instructions, checks] = [`Write ${id}.txt.`, [`test -f ${id}.txt`]];
  return {
    id,
    title,
    instructions,
    checks,
    depends_on,
    files: [],
    acceptance_criteria: ["It is there"],
  };
}

export const PLAN = {
  summary: "Two files.",
  details: "One after the other.",
  acceptance_criteria: ["Both are there"],
  steps: [step("one", "The first", []), step("two", "The second", ["one"])],
};
export const JUDGEMENT = {
  verdict: "needs_work",
  summary: "They say too little.",
  criteria: [{ criterion: "Both are there", met: false, evidence: "Each has one word." }],
  recommendations: ["Write more."],
};

export async function until(what, probe) {
  for (const start = Date.now(); Date.now() - start < PATIENCE;) {
    const found = await probe();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
  return assert.fail(`gave up waiting for ${what}`);
}

/** A page shows before its script has run, so each of these also waits for that. */
async function loaded(locator) {
  await locator.waitFor();
  await locator.page().waitForLoadState();
  return locator;
}

/** Waits until the first element that fits `selector` has this text in it. */
export function sees(page, selector, text) {
  return loaded(page.locator(selector, { hasText: text }).first());
}

export async function press(within, name) {
  await (await loaded(within.getByRole("button", { name, exact: true }))).click();
}

export async function follow(within, name, options = {}) {
  const link = await loaded(within.getByRole("link", { name, ...options }));
  await Promise.all([link.page().waitForEvent("load"), link.click()]);
}

class World {
  root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "board-")));
  project = path.join(this.root, "work/项目 one");
  env = {
    PATH: process.env.PATH,
    HOME: this.root,
    WB_STATE_DIR: path.join(this.root, "state"),
    WB_ALLOWED_ROOTS: path.join(this.root, "work"),
    WB_CLI: path.join(built, "examples/fake-cli"),
    FAKE_CLI_SCRIPT: path.join(this.root, "script.json"),
  };
  /** What no page may ever do: throw, break its policy, raise a dialog, or ask another host. */
  faults = [];
  contexts = [];

  repository(files = PROJECT) {
    this.write("../../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    for (const [name, content] of Object.entries(files)) this.write(name, content);
    this.sh("git init -qb main; git add -A; git commit -qm start");
  }

  script(runs) {
    this.write(this.env.FAKE_CLI_SCRIPT, JSON.stringify(runs));
  }

  write(name, content) {
    const file = path.resolve(this.project, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
    return file;
  }

  read(name) {
    return fs.readFileSync(path.resolve(this.project, name), "utf8");
  }

  sh(script) {
    return execFileSync("sh", ["-ec", script], {
      cwd: this.project,
      env: this.env,
      encoding: "utf8",
    });
  }

  /** What a command prints as JSON, however the work that it reports on has gone. */
  cli(...args) {
    const options = { cwd: this.project, env: this.env, encoding: "utf8", stdio: "pipe" };
    try {
      return JSON.parse(execFileSync(binary, [...args, "--json"], options));
    } catch (error) {
      return JSON.parse(error.stdout);
    }
  }

  run(prompt, ...args) {
    const task = this.cli("run", prompt, "--criteria", "It works", ...args);
    assert.ok(task.taskId, JSON.stringify(task));
    return task;
  }

  /** All that the worker has been told. */
  prompts() {
    const lines = this.read("../../.fake-cli/calls.jsonl").trim().split("\n");
    return lines.map((line) => JSON.parse(line).prompt).join("\n");
  }

  async startBoard(...args) {
    const port = this.link ? new URL(this.link).port : "0";
    const options = { cwd: this.project, env: this.env, stdio: ["ignore", "pipe", "inherit"] };
    this.board = spawn(binary, ["board", "--json", "--port", port, ...args], options);
    const [line] = await once(this.board.stdout, "data");
    this.link = JSON.parse(line).url;
    this.origin = new URL(this.link).origin;
  }

  async stopBoard(signal = "SIGINT") {
    const { board } = this;
    this.board = undefined;
    if (board?.kill(signal)) await once(board, "exit");
  }

  /** A page of a browser that has never been here. */
  async stranger(options = {}) {
    const context = await browser.newContext({
      viewport: { width: 1280, height: 800 },
      ...options,
    });
    this.contexts.push(context);
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(String(error)));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()) && dialog.dismiss());
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) this.faults.push(message.text());
    });
    page.on("request", (request) => {
      const { hostname } = new URL(request.url());
      if (!/^127\.0\.0\.1$|localhost$/.test(hostname)) this.faults.push(request.url());
    });
    return page;
  }

  /** A page that has come in by the link, at this address. */
  async open(address = "/", options = {}) {
    if (!this.board) await this.startBoard("--no-open");
    const page = await this.stranger(options);
    await page.goto(this.link);
    await page.locator("#lists").waitFor();
    if (address !== "/") await page.goto(this.origin + address);
    return page;
  }

  async close() {
    await Promise.all(this.contexts.map((context) => context.close()));
    await this.stopBoard();
    for (const { plan_id } of this.cli("plan", "list").plans)
      this.cli("plan", "run", plan_id, "--cancel");
    for (const { taskId } of this.cli("list", "--status", "running").tasks)
      this.cli("cancel", taskId);
    fs.rmSync(this.root, { recursive: true, maxRetries: 20 });
  }
}

export function scenario(name, body) {
  test(name, async () => {
    const world = new World();
    try {
      await body(world);
      assert.deepEqual(world.faults, []);
    } finally {
      await world.close();
    }
  });
}
