description: Fix the tests when they fail on the main branch
schedule: every 30m
repo: ../your-repository
# sandbox:
#   setup: [make install]    # whatever the tests need; it has the network, and its result is reused
detect:
  check: &tests make test
worker:
  agent: claude-code
  prompt: |
    `{{ finding.command }}` fails. Fix the cause with the smallest change. Do not weaken, skip or delete a test.
    It printed:
    {{ finding.output }}
catalogue: [secrets, tests]
checks:
  - *tests
reviewer:
  agent: claude-code
  prompt: The cause must be fixed, and not hidden.
