"""The calls that MLX's users would write."""

from opgauge.core.phrasebook import Keyword, Phrasebook, Usual

_PLAIN = {"sigmoid": "mx.sigmoid", "tanh": "mx.tanh", "logsigmoid": "nn.log_sigmoid"}
_PLAIN |= {name: f"nn.{name}" for name in ("relu", "softplus", "silu", "mish")}
_REDUCTION = {"reduction": "reduction"}
_WEIGHTED: dict[str, Keyword] = {
    "weight": lambda _: "weights=mx.broadcast_to(weight, input.shape)",
    **_REDUCTION,
}

USUAL = Phrasebook(
    "import mlx.core as mx\nimport mlx.nn as nn",
    {
        "l1_loss": Usual("nn.losses.l1_loss(input, target{})", _REDUCTION),
        "mse_loss": Usual("nn.losses.mse_loss(input, target{})", _REDUCTION),
        "smooth_l1_loss": Usual(
            "nn.losses.smooth_l1_loss(input, target{})", {"beta": "beta", **_REDUCTION}
        ),
        "huber_loss": Usual(
            "nn.losses.huber_loss(input, target{})", {"delta": "delta"}, unreduced=True
        ),
        "binary_cross_entropy": Usual(
            "nn.losses.binary_cross_entropy(input, target, with_logits=False{})",
            _WEIGHTED,
            quirks=("log-floor-only",),
        ),
        "binary_cross_entropy_with_logits": Usual(
            "nn.losses.binary_cross_entropy(input, target{})", _WEIGHTED
        ),
        "nll_loss": Usual(
            "nn.losses.nll_loss(input, target)",
            quirks=("classes-last",),
            unreduced=True,
            mended=("nn.losses.nll_loss(input, target, axis=1)",),
        ),
        "cross_entropy": Usual(
            "nn.losses.cross_entropy(input, target{})",
            {"label_smoothing": "label_smoothing"},
            quirks=("classes-last",),
            unreduced=True,
            mended=("nn.losses.cross_entropy(input, target, axis=1{})",),
        ),
        "kl_div": Usual(
            "nn.losses.kl_div_loss(input, mx.log(target))",
            quirks=("row-sums",),
            unreduced=True,
            mended=(
                "nn.losses.kl_div_loss(input[..., None], mx.log(target)[..., None])",
                "nn.losses.kl_div_loss(input[..., None], target[..., None])",
            ),
        ),
        **{op: Usual(f"{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual("nn.leaky_relu(input{})", {"negative_slope": "negative_slope"}),
        "prelu": Usual(
            "nn.prelu(input, weight)",
            quirks=("channels-last",),
            mended=("nn.prelu(input, weight.reshape(-1, *[1] * (input.ndim - 2)))",),
        ),
        "elu": Usual("nn.elu(input{})", {"alpha": "alpha"}),
        "gelu": Usual("nn.gelu(input)", mended=("nn.gelu_approx(input)",)),
        "softmax": Usual("mx.softmax(input{})", {"dim": "axis"}),
        "log_softmax": Usual("nn.log_softmax(input{})", {"dim": "axis"}),
    },
    {
        name: f"mx.{name}"
        for name in ("mean", "sum", "clip", "moveaxis", "log", "log1p", "exp", "where")
    }
    | {"stop": "mx.stop_gradient"},
)
