// In place of the project's own configuration, which the agent could have changed.
import { writeFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

const helper = fileURLToPath(new URL("helper.mjs", import.meta.url));
const testsIn = (task) => (task.tasks ? task.tasks.flatMap(testsIn) : [task]);
const groupsIn = (task) => (task.tasks ? [task, ...task.tasks.flatMap(groupsIn)] : []);
const nameOf = (task) => (task.suite?.name && !task.suite.filepath ? `${nameOf(task.suite)} > ` : "") + task.name;
const causes = (errors) => (errors ?? []).map((error) => String(error.message ?? error).slice(0, 1000));

// Each vite words a compiler's error in its own way. But a file that went in and never came out had one.
const uncompiled = new Set();
const pathOf = (id) => relative(process.cwd(), id.split("?")[0]);
const isChecker = (id) => !id.includes("/node_modules/") && /(^|\/)EVAL\./.test(pathOf(id));
const plugins = [
  {
    name: "loopd:before-compiling",
    enforce: "pre",
    transform(code, id) {
      if (isChecker(id)) uncompiled.add(pathOf(id));
    },
  },
  {
    name: "loopd:after-compiling",
    enforce: "post",
    transform(code, id) {
      if (!isChecker(id)) return;
      this.parse(code); // Plain JavaScript has met no compiler yet.
      uncompiled.delete(pathOf(id));
    },
  },
];

function report(files = [], unhandled = []) {
  const ran = files.flatMap(testsIn).filter((test) => ["pass", "fail"].includes(test.result?.state));
  const why = (test) => (test.result.state === "pass" ? "" : causes(test.result.errors)[0] || "It failed.");
  const tests = ran.map((test) => [nameOf(test), why(test)]);
  const faults = [...files.flatMap(groupsIn).flatMap((group) => causes(group.result?.errors)), ...causes(unhandled)];
  writeFileSync(process.env.LOOPD_OUTPUT, JSON.stringify({ tests, faults, uncompiled: [...uncompiled] }));
}

// vitest 2 calls the first, vitest 4 the second, and vitest 3 both.
const reporter = {
  onFinished: report,
  onTestRunEnd: (modules, unhandled) => report(modules.map((module) => module.task), unhandled),
};

export default {
  plugins,
  cacheDir: `${process.env.TMPDIR}/vite`,
  css: { postcss: {} },
  resolve: { alias: { "@vercel/agent-eval/eval": helper } },
  test: {
    include: [process.env.LOOPD_CHECKER],
    setupFiles: [helper],
    reporters: [reporter],
    testTimeout: 900_000,
    hookTimeout: 900_000,
    cache: false,
  },
};
