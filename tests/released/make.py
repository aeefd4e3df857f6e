"""How history.sql was made. It stands for what users have stored: never edit it to make a test pass.

From this checkout, with the Python of a clone at commit 968b087:

    uv run python -m tests.released.make RELEASE/.venv/bin/python
"""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.released.folder import DUMP, lay_out

COMMANDS = [
    ["run", "certificates"],
    ["run", "greet"],
    ["run", "greet"],
    ["lessons", "add", "Name the currency of every amount.", "Name the currency of every amount."],
    ["eval", "rules"],
    ["run", "refunds"],
]
# The log is hash-chained, so the names of the account and the host cannot be replaced afterwards.
ANONYMOUS = """
import os, pwd, types
from loopd.__main__ import main
pwd.getpwuid = lambda uid: types.SimpleNamespace(pw_name="operator", pw_dir="/nonexistent")
os.uname = lambda real=os.uname(): os.uname_result((real[0], "example", *real[2:]))
main()
"""


def readable(blob):
    """A blob that holds text is written as text."""
    try:
        text = bytes.fromhex(blob[1]).decode()
    except UnicodeDecodeError:
        return blob[0]
    quoted = text.replace("'", "''")
    return f"CAST('{quoted}' AS BLOB)"


def make(python, root):
    lay_out(root)
    for command in COMMANDS:
        env = {"PATH": os.defpath, "LANG": "C.UTF-8"}
        subprocess.run([python, "-B", "-c", ANONYMOUS, *command], cwd=root, env=env, check=True)
    with closing(sqlite3.connect(root / ".loopd/loopd.db")) as database:
        dump = "\n".join(database.iterdump())
    dump = re.sub(r"(?<=,)X'([0-9A-F]+)'", readable, dump)
    assert str(root) not in dump
    DUMP.write_text(f"-- Written by loopd at commit 968b087. See make.py.\n{dump}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(sys.argv[1]).absolute(), Path(scratch))
