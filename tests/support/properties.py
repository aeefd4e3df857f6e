"""Property tests try a fifth of their examples, or all of them with --hypothesis-profile=thorough."""

from hypothesis import HealthCheck, settings

_SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", _SEEDED, max_examples=20)
settings.register_profile("thorough", _SEEDED, max_examples=100)
settings.load_profile("quick")


def examples(thorough):
    """For a test that needs more than the usual 100."""
    return settings(max_examples=thorough * settings().max_examples // 100)
