description: Fix the tests when they fail on the main branch
schedule: every 30m
repo: ../your-repository
# sandbox:
#   setup: [make install]    # whatever the tests need; it has the network, and its result is reused
detect:
  # make fails alike for a red test and for a missing Makefile. Exit 127 says that there is no answer.
  check: |
    make --question test; [ $? = 1 ] || { echo "make has no test to run. Put your own command in this loop."; exit 127; }
    make test
worker:
  agent: claude-code
  model: sonnet
  prompt: |
    The tests fail. Fix the cause with the smallest change. Do not weaken, skip or delete a test.
    They printed:
    {{ finding.output }}
catalogue: [secrets, tests]
checks:
  - make test
reviewer:
  agent: claude-code
  model: sonnet
  prompt: The cause must be fixed, and not hidden.
