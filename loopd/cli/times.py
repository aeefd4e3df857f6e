"""A day or a time, as an option takes it."""

from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta

from loopd.errors import LoopdError


def given(text: str | None, *, end: bool = False) -> datetime | None:
    """A period that ends with a day takes all of it in."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    # The first and last years cannot be moved between time zones.
    if moment is None or moment.year in (MINYEAR, MAXYEAR):
        raise LoopdError(f"'{text}' is not a time. Write 2027-01-31, or 2027-01-31T09:00+09:00.")
    if end and len(text) <= len("2027-01-31"):
        return moment + timedelta(days=1)
    return moment


def in_utc(moment: datetime) -> datetime:
    """One that names no zone is taken to be so already."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
