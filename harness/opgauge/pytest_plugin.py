"""Collects `test_kernel = opgauge.suite(kernel, "softmax")` as one test for each case and dtype.

pytest imports this in every run, so it imports nothing else of opgauge.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from opgauge.checking.suite import Suite


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    if type(obj).__module__ == "opgauge.checking.suite" and not isinstance(obj, type):
        return list(_items(collector, name, obj))  # type: ignore[arg-type]
    return None


def _items(collector: pytest.Collector, name: str, suite: "Suite") -> Iterator[pytest.Item]:
    for test_id, test in suite.tests():
        yield pytest.Function.from_parent(
            collector, name=f"{name}[{test_id}]", originalname=name, callobj=test
        )
