# For Python with uv. The starter dependency-updates is for npm.
description: Update one outdated Python dependency at a time
schedule: "0 6 * * mon"
repo: ../your-repository
sandbox:
  setup: [uv sync --frozen]
  # The worker needs the index, and so does setup when it runs again for the checks.
  network: open    # or a list that names just your package index
detect:
  # Each direct dependency is one finding, and a newer release is a new revision of it.
  # With --frozen, uv builds nothing, and so runs none of the project's code on this machine.
  run: |
    cd "$LOOPD_CHECKOUT"
    [ -f uv.lock ] || { echo "The repository has no uv.lock. Run uv lock, and commit it." >&2; exit 1; }
    tree=$(UV_SYSTEM_CERTS=1 uv tree --frozen --universal --outdated --depth 1) || exit 1
    echo "$tree" |
      sed -nE 's/^[^ ]+ ([a-z0-9-]+)[[ ].*\(latest: v([^)]+)\).*/{"key": "\1", "revision": "\2", "title": "Update \1 to \2"}/p' |
      sort -u
  env: [HOME]    # for your uv.toml and .netrc
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    Update {{ finding.key }} to {{ finding.revision }} with `uv lock --upgrade-package {{ finding.key }}`, and adapt the code
    to what it changed. Raise its limit in pyproject.toml if that holds it back. Keep the project's Python versions.
catalogue: [secrets, tests]
checks:
  - uv run --locked pytest -q
reviewer:
  agent: claude-code
  model: sonnet
  prompt: No other dependency may change, except as this one requires.
