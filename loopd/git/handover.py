"""A proposal as an ordinary clone, for a person to finish."""

from pathlib import Path
from tempfile import TemporaryDirectory

from loopd.git.command import Git
from loopd.git.remote import Remote


def clone(folder: Path, remote: Remote | None, base: str, commit: str, bundle: bytes, branch: str) -> None:
    """`folder` is missing or empty, and stays so on a failure. The mirror must hold `base`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".loopd-checkout-", dir=folder.parent) as scratch:
        made = Path(scratch, "clone")
        made.mkdir()
        git = Git(made)
        object_format = "sha256" if len(commit) == 64 else "sha1"
        git("init", "-q", f"--object-format={object_format}")
        if remote:
            git("remote", "add", "--", "origin", remote.url)
            git("fetch", "-q", "--update-shallow", "--", str(remote.mirror.absolute()), base)
        if bundle:
            file = Path(scratch, "proposal.bundle")
            file.write_bytes(bundle)
            git("bundle", "unbundle", str(file))
        git("checkout", "-q", "-b", branch, commit)
        # File by file, since the folder may be someone's working directory.
        folder.mkdir(exist_ok=True)
        for path in made.iterdir():
            path.rename(folder / path.name)
