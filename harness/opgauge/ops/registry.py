"""The ops that the installed plugins offer."""

import copyreg

from opgauge.core import plugins
from opgauge.core.errors import choose
from opgauge.ops.op import Op


def all_ops() -> dict[str, Op]:
    return {op.name: op for op in plugins.offered("opgauge_ops")}


def find_op(name: object) -> Op:
    return all_ops()[choose("op", name, all_ops())]


# Another machine has the same plugins, so an op's name is all that is sent there.
copyreg.pickle(Op, lambda op: (find_op, (op.name,)))
