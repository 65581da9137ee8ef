"""The ops that the installed plugins offer."""

import copyreg
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from opgauge.core import plugins
from opgauge.core.errors import choose
from opgauge.ops.op import Op


@cache
def all_ops() -> Mapping[str, Op]:
    ops = {op.name: op for op in plugins.offered("opgauge_ops")}
    for owner, name, convention in plugins.offered("opgauge_conventions"):
        # Its op may be of a plugin that is not installed. A name that is taken keeps its meaning.
        if (op := ops.get(owner)) and name not in op.conventions:
            uncut = replace(convention, whole_axes=list)  # it may mix any of them
            ops[owner] = replace(op, conventions={**op.conventions, name: uncut})
    return ops


def find_op(name: object) -> Op:
    ops = all_ops()
    return ops.get(str(name)) or ops[choose("op", name, ops)]


# Another machine has the same plugins, so an op's name is all that is sent there.
copyreg.pickle(Op, lambda op: (find_op, (op.name,)))
