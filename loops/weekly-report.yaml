description: What changed this week
schedule: "0 16 * * fri"
repo: ../your-repository
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    Summarise the past week's commits (git log --stat --since=7.days) for the team in under 200 words:
    what shipped, what is risky, and what is unfinished. Mark guesses as guesses. Change no file.
apply: report
