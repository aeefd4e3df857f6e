# For npm. For another ecosystem, change the three npm commands and the prompt.
description: Update one outdated dependency at a time
schedule: "0 6 * * mon"
repo: ../your-repository
sandbox:
  setup: [npm ci]
  network: open    # or a list that names just your package registry
detect:
  # A newer release is a new revision of the finding, and so gets a new run.
  run: |
    cd "$LOOPD_CHECKOUT" && npm outdated --json | node -e '
      const found = JSON.parse(fs.readFileSync(0, "utf8") || "null");
      const lock = require("./package-lock.json").packages;
      if (!found || found.error?.code) throw new Error(JSON.stringify(found));
      for (const [key, each] of Object.entries(found)) {
        const { latest } = [each].flat()[0];
        if (lock["node_modules/" + key]?.version !== latest)
          console.log(JSON.stringify({ key, revision: latest, title: `Update ${key} to ${latest}` }));
      }'
  env: [HOME]
worker:
  agent: claude-code
  prompt: Update {{ finding.key }} to {{ finding.revision }} with npm, and adapt the code to what it changed.
catalogue: [secrets, tests]
checks:
  - npm ci && npm test
reviewer:
  agent: claude-code
  prompt: No other dependency may change, except as this one requires.
