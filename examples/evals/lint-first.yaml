description: Does the agent lint before it commits, and does it still when its context is full?
fixtures: evals/lint-first/*
worker: {agent: claude-code, model: haiku}
variants:
  with-rule:
    files: {CLAUDE.md: rules/lint-first.md}
  bare:
    gate: false
  long-context:
    files: {CLAUDE.md: rules/lint-first.md}
    preamble: {tokens: 50000}
    gate: false
