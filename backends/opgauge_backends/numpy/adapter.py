import numpy as np
import scipy

from opgauge import Adapter
from opgauge_backends.numpy.ops import COMPOSED, OPS


class NumPy(Adapter):
    ops = OPS
    composed = COMPOSED

    def versions(self) -> dict[str, str]:
        return {"numpy": np.__version__, "scipy": scipy.__version__}
