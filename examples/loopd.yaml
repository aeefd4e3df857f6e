# Try a suite:  loopd -C examples eval lint-first --smoke
# It needs ANTHROPIC_API_KEY, and bubblewrap with Claude Code on the PATH.
sandbox: bubblewrap
