"""The calls that Keras's users would write."""

from opgauge.core.phrasebook import Phrasebook, Usual


def _loss(name: str, *quirks: str, fixed: str = "", **keywords: str) -> Usual:
    loss = f"keras.losses.{name}({fixed}{{}})"
    each_alone = f"{loss}(target[..., None], input[..., None])"
    keywords = {"reduction": "reduction", **keywords}
    return Usual(f"{loss}(target, input)", keywords, quirks=quirks, mended=(each_alone,))


_PLAIN = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "relu", "logsigmoid": "log_sigmoid"}
_PLAIN |= {"softplus": "softplus", "silu": "silu", "mish": "mish"}
_SPARSE = "keras.losses.SparseCategoricalCrossentropy(from_logits=True%s{})(target, %s{weight})"

USUAL = Phrasebook(
    "import keras",
    {
        "l1_loss": _loss("MeanAbsoluteError", "last-axis-mean"),
        "mse_loss": _loss("MeanSquaredError", "last-axis-mean"),
        "smooth_l1_loss": _loss("Huber", "huber", "last-axis-mean", beta="delta"),
        "huber_loss": _loss("Huber", "last-axis-mean", delta="delta"),
        "binary_cross_entropy": _loss("BinaryCrossentropy", "clipped", "last-axis-mean"),
        "binary_cross_entropy_with_logits": _loss(
            "BinaryCrossentropy", "last-axis-mean", fixed="from_logits=True"
        ),
        "cross_entropy": Usual(
            _SPARSE % ("", "input"),
            {
                "reduction": "reduction",
                "ignore_index": "ignore_class",
                "weight": lambda _: "sample_weight=keras.ops.take(weight, target)",
            },
            quirks=("classes-last", "batch-mean"),
            mended=tuple(
                _SPARSE % (options, "keras.ops.moveaxis(input, 1, -1)")
                for options in ("", ", reduction='mean_with_sample_weight'")
            ),
        ),
        "kl_div": Usual(
            "keras.losses.KLDivergence({})(target, keras.ops.exp(input))",
            {"reduction": "reduction"},
            quirks=("clipped-logs", "row-sums"),
        ),
        **{op: Usual(f"keras.activations.{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual(
            "keras.activations.leaky_relu(input{})",
            {"negative_slope": "negative_slope"},
            defaults={"negative_slope": 0.2},
        ),
        "elu": Usual("keras.activations.elu(input{})", {"alpha": "alpha"}),
        "gelu": Usual(
            "keras.activations.gelu(input{})",
            {"approximate": lambda form: f"approximate={form == 'tanh'}"},
        ),
        "softmax": Usual("keras.activations.softmax(input{})", {"dim": "axis"}),
        "log_softmax": Usual("keras.activations.log_softmax(input{})", {"dim": "axis"}),
    },
    {
        name: f"keras.ops.{name}"
        for name in ("mean", "sum", "clip", "moveaxis", "log", "log1p", "exp", "where")
    }
    | {"stop": "keras.ops.stop_gradient"},
)
