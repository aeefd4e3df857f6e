# The agent CLIs, at the versions that the Dockerfile pins, and what a sandbox needs to run them.
apt_install bubblewrap curl ripgrep socat

agent_pins=$(grep -oE '\S+@[0-9]+\.[0-9]+\.[0-9]+' Dockerfile)
if [ "$(cat "$TOOLS/agents/pins" 2>/dev/null)" != "$agent_pins" ]; then
    mkdir -p "$TOOLS/agents"
    npm install --prefix "$TOOLS/agents" --save-exact --no-audit --no-fund $agent_pins
    echo "$agent_pins" >"$TOOLS/agents/pins"
fi

# The Dockerfile pins vitest 3. Checkers must also run on 4, whose vite has another compiler.
if [ ! -x "$TOOLS/vitest4/node_modules/.bin/vitest" ]; then
    mkdir -p "$TOOLS/vitest4"
    npm install --prefix "$TOOLS/vitest4" --save-exact --no-audit --no-fund vitest@4.1.12 vite@8.4.6
fi
