description: Does the agent use the project's own formatter? The checker is an EVAL.ts, run by vitest.
fixtures: evals/money/*
worker: {agent: claude-code, model: haiku}
variants:
  bare:
    gate: false
  with-rule:
    files: {CLAUDE.md: rules/money.md}
