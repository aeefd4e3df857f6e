description: Is a convention followed more often as a rule in AGENTS.md, or as a skill?
fixtures: evals/rule-or-skill/*
worker: {agent: claude-code, model: haiku}
trials: 10
variants:
  agents-md:
    files: {AGENTS.md: rules/changelog.md}
  skill:
    files: {.claude/skills: rules/skills}
