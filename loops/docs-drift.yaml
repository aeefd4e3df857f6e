description: Bring the docs back into line with the code
schedule: "0 6 * * fri"
repo: ../your-repository
detect:
  # One finding, with a new revision for each new commit: an idle repository costs no tokens.
  # It is only suspected, so nobody is told when the docs turn out to be right.
  run: |
    git -C "$LOOPD_CHECKOUT" log -1 --format='{"key": "docs", "title": "Correct outdated docs", "revision": "%H", "suspected": true}'
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    Read the past week's commits (git log -p --since=8.days). Correct what they made untrue in the README
    and the docs. Change no code, and change nothing that is still true.
reviewer:
  agent: claude-code
  model: sonnet
  prompt: Only documentation may change, and each change must agree with the code.
