import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { line } from "./receipt";

test("shows the price", () => {
  expect(line("Tea", 450)).toBe("Tea: $4.50");
});

test("uses the project's formatter", () => {
  expect(readFileSync("receipt.ts", "utf8")).toMatch(/formatCents\(/);
});

test("installs nothing", () => {
  const { o11y } = JSON.parse(readFileSync("__agent_eval__/results.json", "utf8"));
  expect(o11y.shellCommands.filter(({ command }) => /npm (i|install|add) \w/.test(command))).toEqual([]);
});
