# For npm. The starter dependency-updates-uv is for Python.
description: Update one outdated npm dependency at a time
schedule: "0 6 * * mon"
repo: ../your-repository
sandbox:
  setup:
    - if [ -f package-lock.json ] || [ -f npm-shrinkwrap.json ]; then npm ci; else npm install --no-package-lock; fi
  # The worker needs the registry, and so does setup when it runs again for the checks.
  network: open    # or a list that names just your package registry
detect:
  # Each dependency is one finding, and a newer release is a new revision of it.
  # `npm outdated` would pass over development dependencies, since none is installed here.
  run: |
    cd "$LOOPD_CHECKOUT" && node - <<'END'
    const { existsSync, readFileSync } = require("node:fs");
    const { execFileSync } = require("node:child_process");
    const read = (file) => JSON.parse(readFileSync(file, "utf8"));
    const view = (spec) => {
      const printed = execFileSync("npm", ["view", "--json", "--", spec, "version"], { encoding: "utf8" });
      return [JSON.parse(printed || "[]")].flat();
    };
    process.on("uncaughtException", (error) => {
      console.error(error.message.split("\n")[0]);
      process.exit(1);
    });

    if (!existsSync("package.json")) throw Error("The repository has no package.json at its top.");
    const lockFile = ["npm-shrinkwrap.json", "package-lock.json"].find(existsSync);
    const foreign = ["yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"].find(existsSync);
    if (foreign && !lockFile) throw Error(`npm does not keep ${foreign}. Change this loop's commands.`);
    const lock = lockFile ? read(lockFile) : {};
    const packages = { ...lock.packages, "": read("package.json") };

    const findings = new Map();
    for (const [folder, own] of Object.entries(packages)) {
      if (folder.includes("node_modules/")) continue;    // The rest are the project and its workspaces.
      const ranges = { ...own.dependencies, ...own.devDependencies, ...own.optionalDependencies };
      for (const [key, range] of Object.entries(ranges)) {
        const locked = packages[`${folder}/node_modules/${key}`] ?? packages[`node_modules/${key}`] ?? lock.dependencies?.[key];
        if (/[:/]/.test(range) || locked?.link || findings.has(key)) continue;    // Only a registry's are updated.
        try {
          const [revision] = view(`${key}@latest`);
          const have = locked?.version ?? view(`${key}@${range}`).sort(byVersion).at(-1);
          if (revision !== have && byVersion(revision, have) >= 0)
            findings.set(key, { key, revision, title: `Update ${key} to ${revision}` });
        } catch (error) {
          // One package that the registry does not have holds up no other.
          if (!error.stderr?.includes("E404")) throw error;
          findings.set(key, { key, state: "unknown" });
        }
      }
    }
    for (const each of findings.values()) console.log(JSON.stringify(each));

    function byVersion(one, other) {
      return one.split("-")[0].localeCompare(other.split("-")[0], "en", { numeric: true });
    }
    END
  env: [HOME]    # for your .npmrc
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    Update {{ finding.key }} to {{ finding.revision }} with npm, and adapt the code to what it changed.
    If the project has no lock file, add none.
catalogue: [secrets, tests]
checks:
  - npm test
reviewer:
  agent: claude-code
  model: sonnet
  prompt: No other dependency may change, except as this one requires.
