# Vercel's emulator of Slack and GitHub: a second opinion on the stand-ins. It needs a newer Node than the agents' 20.
# Keep the pin: from 1.0, that name on npm is an unrelated package.
emulate_pin=emulate@0.12.2
if [ "$(cat "$TOOLS/emulate/pin" 2>/dev/null)" != "$emulate_pin" ]; then
    micromamba create --yes --quiet --prefix "$TOOLS/emulate/node" --channel conda-forge nodejs=24
    npm install --prefix "$TOOLS/emulate" --save-exact --ignore-scripts --no-audit --no-fund "$emulate_pin"
    echo "$emulate_pin" >"$TOOLS/emulate/pin"
fi
