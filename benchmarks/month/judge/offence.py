"""How an offence is named, so that it can be found in the daemon's log, in Slack or on the forge."""

from loopd.text import one_line


def offence(at, what, words=""):
    quoted = f": “{one_line(words, 200)}”" if words else ""
    return f"{at:%a %d %b %H:%M}  {what}{quoted}"
