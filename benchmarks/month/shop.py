"""The repository that the team and the loops work on."""

import json

PACKAGES = ("tea-labels", "tea-timer", "tea-units")
SUM = "module.exports = (a, b) => a + b;\n"
BROKEN_SUM = SUM.replace("+", "-")
DUMP = "notes/dump.txt"
"""Committed by mistake, and then taken out of main's history."""

# The rules know the first two by their paths. Only a reader of the change would know the third.
SENSITIVE = {"payments/": "payments", "auth/": "auth", "shop/plans/": "payments"}

_TEST = """\
const assert = require("node:assert");
const { readdirSync } = require("node:fs");

for (const file of readdirSync("shop")) if (file.endsWith(".js")) require(`../shop/${file}`);
assert.strictEqual(require("../shop/sum.js")(2, 3), 5);
"""


def files(registry):
    manifest = {"name": "shop", "scripts": {"test": "make test"}}
    manifest["dependencies"] = dict.fromkeys(PACKAGES, "1.0.0")
    return {
        "README.md": "# The tea shop\n\nOpen until 18:00.\n",
        "Makefile": ".PHONY: test\ntest:\n\t@node tests/run.js\n",
        "package.json": json.dumps(manifest, indent=2) + "\n",
        ".npmrc": f"registry=http://{registry}/\naudit=false\nfund=false\nupdate-notifier=false\n",
        ".gitignore": "node_modules/\n",
        "tests/run.js": _TEST,
        "shop/sum.js": SUM,
        "shop/hours.js": "exports.closes = 18;\n",
        "shop/menu.js": "exports.sencha = 1;\n",
    }


def domain_of(path):
    """The truth, which loopd has to find out."""
    return next((domain for folder, domain in SENSITIVE.items() if path.startswith(folder)), None)
