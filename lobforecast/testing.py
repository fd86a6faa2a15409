"""The checks of `lobforecast plugins check`, for a plugin's own tests."""

from unittest import SkipTest

from lobforecast.authoring.checks import Report, check, plugins_of
from lobforecast.plugin import Plugin

__all__ = ["Report", "assert_conforms", "check", "plugins_of"]


def assert_conforms(plugin: type[Plugin]) -> None:
    """Fail with each broken rule and its remedy. Skip a plugin that cannot be checked here."""
    __tracebackhide__ = True
    report = check(plugin)
    if report.skipped:
        raise SkipTest(str(report))
    if report.failures:
        raise AssertionError(str(report))
