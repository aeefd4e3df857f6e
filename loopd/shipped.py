"""Where the built-in policies and starter loops are: inside the wheel, or beside a checkout's package."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_HOME = PACKAGE if (PACKAGE / "policies").is_dir() else PACKAGE.parent
POLICIES = _HOME / "policies"
STARTERS = _HOME / "loops"
