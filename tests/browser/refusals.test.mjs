// What a browser must not be able to do, whoever has written the page or the text.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";

import { PLAN, press, scenario, sees, until } from "./world.mjs";

scenario("only the link lets a browser in, and its secret does not stay", async (world) => {
  world.repository();
  // The real xdg-open, with a browser that only notes its command line.
  world.env.BROWSER = world.write(
    "../../browser",
    `#!/bin/sh\necho "$1" >'${world.root}/opened'\n`,
  );
  fs.chmodSync(world.env.BROWSER, 0o755);
  await world.startBoard();
  const page = await world.stranger();
  assert.equal((await page.goto(world.origin)).status(), 401);
  await sees(page, "h1", "has not been let in");

  const noted = () => fs.existsSync(`${world.root}/opened`) && world.read("../../opened").trim();
  const opened = await until("xdg-open", noted);
  assert.notEqual(opened, world.link);
  await page.goto(opened);
  await sees(page, "h1", "Inbox");
  assert.equal(page.url(), `${world.origin}/`);
  await page.goBack();
  assert.equal(page.url(), `${world.origin}/`);
  assert.equal(await page.evaluate(() => document.cookie), "");
  assert.equal((await (await world.stranger()).goto(opened)).status(), 401);
  // A name that leads to loopback is still another host.
  assert.equal((await page.goto(world.link.replace("127.0.0.1", "other.localhost"))).status(), 403);
});

scenario("a page on another port can neither read the board nor act through it", async (world) => {
  world.repository();
  world.script({ "": [[{ write: ["new.txt", "new\n"] }, { say: "Done." }]] });
  const task = `/tasks/${world.run("Write a file").taskId}`;
  const page = await world.open();
  let cookie;
  const neighbour = http.createServer((request, response) => {
    cookie = request.headers.cookie;
    response.writeHead(200, { "Content-Type": "text/html" }).end("<p>A worker's own server</p>");
  });
  await once(neighbour.listen(0, "127.0.0.1"), "listening");
  await page.goto(`http://127.0.0.1:${neighbour.address().port}`).finally(() => neighbour.close());
  neighbour.closeAllConnections();
  const [deliver, body] = [`${world.origin}${task}/deliver`, JSON.stringify({ action: "revert" })];

  const outcomes = await page.evaluate(
    async ([origin, deliver, body]) => {
      const attempt = (address, options) =>
        fetch(address, { credentials: "include", ...options }).then(
          (it) => it.status,
          () => "refused",
        );
      return [
        await attempt(origin),
        await attempt(deliver, { method: "POST", mode: "no-cors", body }),
        localStorage.length,
      ];
    },
    [world.origin, deliver, body],
  );
  assert.deepEqual(outcomes, ["refused", "refused", 0]);
  const framed = page.waitForEvent("console", (message) =>
    message.text().includes("frame-ancestors"),
  );
  await page.setContent(`<iframe src="${world.origin}${task}"></iframe>`);
  await framed;
  assert.equal(world.faults.splice(0).length, 1);

  // The browser has handed that server our cookie, which is why it is not enough.
  assert.match(cookie, /board-pass/);
  const replayed = await fetch(deliver, {
    method: "POST",
    body,
    headers: { cookie, origin: world.origin },
  });
  assert.equal(replayed.status, 401);
  assert.equal(world.read("new.txt"), "new\n");
});

scenario("hostile text stays text on every page", async (world) => {
  const attack = `"'><img src=x onerror=alert(1)><script>alert(2)</script>`;
  const markdown = `${attack}\n\n[a](javascript:alert(3)) ![b](https://example.com/b.png) <iframe src=/></iframe>`;
  const name = `"'><img src=x onerror=alert(4)>\u202Etxt.py`;
  const plan = structuredClone(PLAN);
  Object.assign(plan, { summary: markdown, details: markdown });
  Object.assign(plan.steps[0], { title: attack, instructions: markdown });
  world.repository();
  world.script({
    "": [[{ write: [name, `# ${attack}\nadmin = "\u202Eresu"\n`] }, { say: markdown }]],
  });
  const check = `printf '%s\\033]0;title\\007' '<img src=x onerror=alert(5)>'; false`;
  const task = `/tasks/${world.run(markdown, "--check", check, "--criteria", attack).taskId}`;
  world.cli("plan", "import", world.write("../plan.json", JSON.stringify(plan)), "--title", attack);

  const page = await world.open(`${task}/changes`);
  await sees(page, "td.code", 'admin = "U+202Eresu"');
  await press(page, "Comment on line 1");
  await page.keyboard.insertText(attack);
  await page.reload();
  await page.locator("[data-opens=review]").click();
  await sees(page, ".comments", attack);
  await press(page, "Only request changes");
  await sees(page, "#findings", attack);

  const search = `/?${new URLSearchParams({ search: "<img", project: attack })}`;
  const output = ["checks", "result", "log", "prompt"].map((view) => `${task}/output?view=${view}`);
  for (const address of [
    "/",
    search,
    task,
    `${task}/changes`,
    ...output,
    "/plans",
    "/plans/wp-1",
    "/plans/wp-1/edit",
    `/tasks/${encodeURIComponent(attack)}`,
  ]) {
    await page.goto(world.origin + address);
    assert.match(await page.content(), /(&lt;|<)img src=x/, address);
    const live = "main :is(img, script, iframe, [onerror], a[href^='javascript'])";
    assert.equal(await page.locator(live).count(), 0, address);
  }

  // And if some did get through, the policy would still keep it from running.
  const refused = page.waitForEvent("console", (message) => message.text().includes("script-src"));
  await page.evaluate(() =>
    document.body.insertAdjacentHTML("beforeend", "<img src=x onerror=alert(6)>"),
  );
  await refused;
  assert.equal(world.faults.splice(0).length, 1);
});

scenario(
  "a directory outside the allowed roots is refused, and the form keeps its text",
  async (world) => {
    world.repository();
    const page = await world.open("/tasks/new");
    await page.getByLabel("Project directory").fill("~");
    await page.getByLabel("Request").fill("Anything");
    await page.getByLabel("Acceptance criteria").fill("None");
    await press(page, "Start the task");
    await sees(page, "[data-problem]", "outside the allowed roots");
    await page.getByLabel("Project directory").fill("here");
    await press(page, "Start the task");
    await sees(page, "[data-problem]", /“Project directory” .*here cannot be used/);
    assert.equal(await page.getByLabel("Request").inputValue(), "Anything");
    assert.deepEqual(world.cli("list").tasks, []);
  },
);
