# Copy this to .github/workflows/evals.yml. It fails a pull request under which a rule stops being followed.
name: Evals
on:
  pull_request:
    paths: ["**/AGENTS.md", "**/CLAUDE.md", ".claude/**", "evals/**", "rules/**"]
  schedule:
    - cron: "0 3 * * 1"
permissions:
  contents: read
concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install loopd, a sandbox and the agent
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap socat
          # Ubuntu 24.04 otherwise keeps bubblewrap from making namespaces.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code@2.1.358 vitest@3.2.4
          pipx install "git+$LOOPD_SOURCE"
        env:
          # A repository variable: the URL of your copy of loopd, then @ and a commit.
          LOOPD_SOURCE: ${{ vars.LOOPD_SOURCE }}
      - name: Gate
        run: loopd eval lint-first --gate --markdown "$GITHUB_STEP_SUMMARY" --junit evals.xml
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: evals
          path: evals.xml
