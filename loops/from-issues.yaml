description: Turn each issue that is labelled agent-ready into a pull request
schedule: every 1m
repo: https://github.com/example/your-repository
# sandbox:
#   setup: [make install]    # whatever the tests need; it has the network, and its result is reused
detect:
  issues: agent-ready
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    Do what this asks, with the smallest change that fits the project's conventions. Add a test where it
    changes behaviour, and run the tests. If it could mean two quite different things, ask.
    Your last message is the pull request's description.

    {% if finding.input is defined %}{{ finding.input }}{% else %}# {{ finding.title }}

    {{ finding.text }}{% endif %}
catalogue: [secrets, tests]
# checks:
#   - make test
reviewer:
  agent: claude-code
  model: sonnet
  prompt: The change must do what was asked, and nothing else.
apply: pull-request
