"""The only way for a test to skip: it names an ability that the machine lacks."""

import os

import pytest


def lacks(ability):
    """Skips the test. `ability` ends the sentence "This machine lacks ...".

    Call it only after a check of the ability itself, which does not involve the product: a crash
    of pagein must fail a test, and never skip it.
    """
    pytest.skip(f"this machine lacks {ability}")


def needs(is_there, ability):
    """A mark that skips a test unless `is_there`. See lacks()."""
    return pytest.mark.skipif(not is_there, reason=f"this machine lacks {ability}")


def lacks_package(problem):
    """Skips a test whose package is not installed, or in CI fails it."""
    if os.environ.get("CI"):
        pytest.fail(problem)
    lacks(f"a package: {problem}")
