"""Makes `test_kernel = opgauge.suite(...)` a test for each case, and keeps one baseline for all.

pytest imports this in every run, so it imports nothing else of opgauge until that is needed.
"""

from collections.abc import Generator
from typing import Any

import pytest

DEFAULT_BASELINE = "opgauge-tests.yaml"


def pytest_addoption(parser: pytest.Parser) -> None:
    which = f"The baseline of all opgauge tests; {DEFAULT_BASELINE} in the root folder if none."
    group = parser.getgroup("opgauge")
    group.addoption("--opgauge-baseline", metavar="FILE", help=which)
    group.addoption("--opgauge-update", action="store_true", help="Accept what they now find.")
    parser.addini("opgauge_baseline", which)


def pytest_configure(config: pytest.Config) -> None:
    path, is_updating = config.rootpath / DEFAULT_BASELINE, config.getoption("opgauge_update")
    if named := config.getoption("opgauge_baseline"):
        path = config.invocation_params.dir / named
    elif named := config.getini("opgauge_baseline"):
        path = config.rootpath / named
    if named or is_updating or path.exists():
        from opgauge.core.errors import OpgaugeError
        from opgauge.results.gate import library

        try:
            keeper = _Keeper(library, library.Library(path, is_updating))
        except OpgaugeError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(keeper, "opgauge-baseline")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if find_tests := getattr(metafunc.function, "opgauge_tests", None):
        keeper = metafunc.config.pluginmanager.get_plugin("opgauge-baseline")
        shelf = keeper and next(keeper.library.shelves(metafunc.definition.nodeid))
        tests = dict(find_tests(shelf))
        metafunc.parametrize("opgauge_case", tests.values(), ids=list(tests))


class _Keeper:
    """Updates travel with the tests' reports, so that one process writes them, even under xdist."""

    def __init__(self, module: Any, library: Any) -> None:
        self._module, self.library = module, library
        self._updates: list[Any] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        outer, self._module.current = self._module.current, self.library.shelves(item.nodeid)
        try:
            return (yield)
        finally:
            self._module.current = outer

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.opgauge_updates, self.library.updates = self.library.updates, []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._updates += getattr(report, "opgauge_updates", ())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from opgauge.core.errors import OpgaugeError

        if self._updates and not hasattr(session.config, "workerinput"):
            try:
                self.library.write(self._updates)
            except OpgaugeError as error:
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if tests := {update["test"] for update in self._updates}:
            terminalreporter.line(
                f"opgauge: wrote {len(tests)} of the tests in {self.library.path}"
            )
