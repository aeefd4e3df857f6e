// In place of the project's own configuration, which the agent could have changed.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const helper = fileURLToPath(new URL("helper.mjs", import.meta.url));
const testsIn = (task) => (task.tasks ? task.tasks.flatMap(testsIn) : [task]);
const groupsIn = (task) => (task.tasks ? [task, ...task.tasks.flatMap(groupsIn)] : []);
const nameOf = (task) => (task.suite?.name && !task.suite.filepath ? `${nameOf(task.suite)} > ` : "") + task.name;
const causes = (errors) => (errors ?? []).map((error) => String(error.message ?? error).slice(0, 1000));

const reporter = {
  onFinished(files = [], unhandled = []) {
    const ran = files.flatMap(testsIn).filter((test) => ["pass", "fail"].includes(test.result?.state));
    const why = (test) => (test.result.state === "pass" ? "" : causes(test.result.errors)[0] || "It failed.");
    const faults = [...files.flatMap(groupsIn).flatMap((group) => causes(group.result?.errors)), ...causes(unhandled)];
    writeFileSync(process.env.LOOPD_OUTPUT, JSON.stringify({ tests: ran.map((test) => [nameOf(test), why(test)]), faults }));
  },
};

export default {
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
