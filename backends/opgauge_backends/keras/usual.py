"""The calls that Keras's users would write."""

from dataclasses import replace

from opgauge.core.phrasebook import AS_IN_NUMPY, Behind, Keyword, Phrasebook, Usual


def _loss(name: str, *quirks: str, fixed: str = "", **keywords: Keyword) -> Usual:
    call = f"keras.losses.{name}({fixed}{{}})(target, input)"
    return Usual(call, {"reduction": "reduction", **keywords}, quirks=quirks)


def _sparse(fixed: str, scores: str) -> Usual:
    loss = f"keras.losses.SparseCategoricalCrossentropy({fixed}{{}})(target, {scores}{{weight}})"

    def weighing(labels: str) -> Usual:
        keywords: dict[str, Keyword] = {
            "reduction": "reduction",
            "ignore_index": "ignore_class",
            "label_smoothing": "label_smoothing",
            "weight": lambda _: f"sample_weight=ops.take(weight, {labels})",
        }
        return Usual(
            loss,
            keywords,
            defaults={"ignore_index": None},
            quirks=("classes-last", "batch-mean", "row-weights"),
            mended=(f"input = ops.moveaxis(input, 1, -1)\n{loss}",),
        )

    ignoring = weighing("ops.where(target == ignore_index, 0, target)")
    return replace(weighing("target"), instead={"ignore_index": ignoring})


_PLAIN = {name: name for name in ("sigmoid", "tanh", "relu", "relu6", "softplus", "softsign")}
_PLAIN |= {"silu": "silu", "mish": "mish", "selu": "selu", "logsigmoid": "log_sigmoid"}
_PLAIN |= {"hardtanh": "hard_tanh", "hardsigmoid": "hard_sigmoid", "hardswish": "hard_swish"}
_PLAIN |= {"tanhshrink": "tanh_shrink"}
_SIGMOID, _SOFTMAX = "keras.activations.sigmoid", "keras.activations.softmax"
_BINARY = "keras.losses.BinaryCrossentropy({})"
_CTC = """\
# Where no alignment exists, Keras gives a large number and not inf.
ops.ctc_loss(targets, log_probs, target_lengths, input_lengths{})"""

USUAL = Phrasebook(
    "import keras\nfrom keras import ops",
    {
        "l1_loss": _loss("MeanAbsoluteError", "last-axis-mean"),
        "mse_loss": _loss("MeanSquaredError", "last-axis-mean"),
        "smooth_l1_loss": _loss("Huber", "huber", "last-axis-mean", beta="delta"),
        "huber_loss": _loss("Huber", "last-axis-mean", delta="delta"),
        "binary_cross_entropy": replace(
            _loss("BinaryCrossentropy", "clipped", "last-axis-mean"),
            behind=Behind(
                _SIGMOID,
                "binary_cross_entropy_with_logits",
                Usual(
                    f"{_BINARY}(target, {_SIGMOID}(input))",
                    {"reduction": "reduction"},
                    quirks=("last-axis-mean",),
                    mended=(f"{_BINARY}(target[..., None], {_SIGMOID}(input[..., None]))",),
                ),
            ),
        ),
        "binary_cross_entropy_with_logits": _loss(
            "BinaryCrossentropy", "last-axis-mean", fixed="from_logits=True"
        ),
        "multilabel_soft_margin_loss": _loss("BinaryCrossentropy", fixed="from_logits=True"),
        "cross_entropy": replace(
            _sparse("from_logits=True", "input"),
            behind=Behind(_SOFTMAX, "cross_entropy", _sparse("", f"{_SOFTMAX}(input)")),
        ),
        "kl_div": Usual(
            "keras.losses.KLDivergence({})(target, ops.exp(input))",
            {"reduction": "reduction"},
            quirks=("clipped-logs", "row-sums"),
        ),
        "poisson_nll_loss": replace(
            _loss("Poisson", "last-axis-mean"), defaults={"log_input": False, "eps": 1e-7}
        ),
        "ctc_loss": Usual(
            _CTC,
            {"blank": "mask_index"},
            quirks=("batch-major", "logits", "plain-mean"),
            unreduced=True,
            mended=(f"log_probs = ops.swapaxes(log_probs, 0, 1)\n{_CTC}",),
        ),
        **{op: Usual(f"keras.activations.{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual(
            "keras.activations.leaky_relu(input{})",
            {"negative_slope": "negative_slope"},
            defaults={"negative_slope": 0.2},
        ),
        "elu": Usual("keras.activations.elu(input{})", {"alpha": "alpha"}),
        "celu": Usual(
            "keras.activations.celu(input{})", {"alpha": "alpha"}, quirks=("slope-at-zero",)
        ),
        "gelu": Usual(
            "keras.activations.gelu(input{})",
            {"approximate": lambda form: f"approximate={form == 'tanh'}"},
        ),
        "softshrink": Usual("keras.activations.soft_shrink(input{})", {"lambd": "threshold"}),
        "hardshrink": Usual("keras.activations.hard_shrink(input{})", {"lambd": "threshold"}),
        "threshold": Usual("keras.activations.threshold(input, threshold, value)"),
        **{
            op: Usual(f"keras.activations.{op}(input{{}})", {"dim": "axis"})
            for op in ("softmax", "log_softmax", "glu")
        },
    },
    {
        name: f"ops.{name}"
        for name in (
            *(*AS_IN_NUMPY, "any"),
            *("log_sigmoid", "log_softmax", "relu", "sigmoid", "softmax", "softplus"),
        )
    }
    | {
        "at_least": "ops.maximum",
        "cast": "ops.cast({0}, {1}.dtype)",
        "count": "ops.sum(ops.cast({0}, {1}.dtype))",
        "filled": "ops.where",
        "gather": "ops.take_along_axis({0}, {1}, axis=-1)",
        "halves": "ops.split({0}, 2, axis={axis})",
        "positions": "ops.arange(ops.shape({0})[-1], dtype={1}.dtype)",
        "rows": "ops.cast(ops.shape({0})[0], {0}.dtype)",
        "running_count": "ops.cumsum({0}, axis=-1)",
        "stop": "ops.stop_gradient",
    },
)
