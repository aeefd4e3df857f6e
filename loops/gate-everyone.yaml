# Puts every pull request, by people and by other bots, through the gate, and sets the status loopd/gate.
# Make that status a required check, and give each approver's `forge` login under `people` in loopd.yaml.
description: Ask for approval of sensitive pull requests
schedule: every 1m
repo: https://github.com/example/your-repository
detect: {pull_requests: true}
classifier: {agent: claude-code, model: haiku}    # remove this to go by the rules alone
apply: status
