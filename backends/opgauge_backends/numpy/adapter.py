import numpy as np
import scipy

from opgauge import Adapter
from opgauge_backends.numpy import ops as calls


class NumPy(Adapter):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED

    def versions(self) -> dict[str, str]:
        return {"numpy": np.__version__, "scipy": scipy.__version__}
