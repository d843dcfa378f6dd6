// Drives the server given as the first argument with the official TypeScript client.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "sdk-client", version: "1" });
client.onerror = (error) => {
  console.error(error);
  process.exitCode = 1;
};
const env = /** @type {Record<string, string>} */ (process.env);
await client.connect(new StdioClientTransport({ command: process.argv[2], env }));

/**
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @param {boolean} isError
 * @returns {Promise<any>}
 */
async function call(name, args, isError) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(result.isError, isError);
  return result.structuredContent;
}

const { tools } = await client.listTools();
console.log(tools.map((tool) => tool.name).join(" "));
const task = { prompt: "p", cwd: process.cwd(), acceptanceCriteria: ["c"] };
const { taskId } = await call("workbuddy_start", task, false);
console.log((await call("workbuddy_status", { taskId, waitSeconds: 50 }, false)).status);
console.log((await call("workbuddy_start", { ...task, maxTurns: 0 }, true)).error.code);
await client.close();
