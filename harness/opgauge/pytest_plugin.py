"""Makes `test_kernel = opgauge.suite(kernel, "softmax")` one test for each case and dtype.

pytest imports this in every run, so it imports nothing else of opgauge.
"""

import pytest


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if find_tests := getattr(metafunc.function, "opgauge_tests", None):
        tests = dict(find_tests())
        metafunc.parametrize("opgauge_case", tests.values(), ids=list(tests))
