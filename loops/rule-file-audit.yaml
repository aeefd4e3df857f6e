description: Find rule and hook files that agents will not read
schedule: "0 8 * * mon"
repo: ../your-repository
detect:
  doctor: [claude-code, codex]    # also: gemini, opencode, antigravity, cursor, copilot
