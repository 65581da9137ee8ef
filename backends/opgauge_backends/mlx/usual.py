"""The calls that MLX's users would write."""

from opgauge.core.phrasebook import AS_IN_NUMPY, Keyword, Phrasebook, Usual

_PLAIN = {"sigmoid": "mx.sigmoid", "tanh": "mx.tanh", "logsigmoid": "nn.log_sigmoid"}
_PLAIN |= {name: f"nn.{name}" for name in ("relu", "relu6", "softplus", "softsign", "silu")}
_PLAIN |= {"mish": "nn.mish", "hardswish": "nn.hardswish"}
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
            "nn.losses.smooth_l1_loss(input, target{})",
            {"beta": "beta", **_REDUCTION},
            quirks=("nan-at-beta-0",),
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
            quirks=("row-sums", "nan-at-zero"),
            unreduced=True,
            instead={
                "log_target": Usual(
                    "nn.losses.kl_div_loss(input, target)",
                    defaults={"log_target": True},
                    quirks=("row-sums",),
                    unreduced=True,
                )
            },
        ),
        "gaussian_nll_loss": Usual(
            "nn.losses.gaussian_nll_loss(input, target, var{})",
            {"full": "full", "eps": "eps", **_REDUCTION},
        ),
        "margin_ranking_loss": Usual(
            "nn.losses.margin_ranking_loss(input1, input2, target{})",
            {"margin": "margin"},
            unreduced=True,
        ),
        "triplet_margin_loss": Usual(
            "nn.losses.triplet_loss(anchor, positive, negative{})",
            {"margin": "margin", "p": "p", "eps": "eps"},
            quirks=("eps-under-root",),
            unreduced=True,
        ),
        **{op: Usual(f"{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual("nn.leaky_relu(input{})", {"negative_slope": "negative_slope"}),
        "prelu": Usual(
            "nn.prelu(input, weight)",
            quirks=("channels-last",),
            mended=("nn.prelu(input, weight.reshape(-1, *[1] * (input.ndim - 2)))",),
        ),
        "elu": Usual("nn.elu(input{})", {"alpha": "alpha"}, quirks=("exp-overflows",)),
        "selu": Usual("nn.selu(input)", quirks=("exp-overflows",)),
        "celu": Usual("nn.celu(input{})", {"alpha": "alpha"}, quirks=("slope-at-zero",)),
        "gelu": Usual(
            "nn.gelu(input)",
            instead={"approximate": Usual("nn.gelu_approx(input)", {}, {"approximate": "tanh"})},
        ),
        "hardtanh": Usual("nn.hard_tanh(input{})", {"min_val": "min_val", "max_val": "max_val"}),
        "softshrink": Usual("nn.softshrink(input{})", {"lambd": "lambd"}),
        "hardshrink": Usual("nn.hard_shrink(input{})", {"lambd": "lambd"}),
        "softmax": Usual("mx.softmax(input{})", {"dim": "axis"}),
        **{
            op: Usual(f"nn.{op}(input{{}})", {"dim": "axis"})
            for op in ("log_softmax", "softmin", "glu")
        },
    },
    {name: f"mx.{name}" for name in (*AS_IN_NUMPY, "any", "sigmoid", "softmax")}
    | {name: f"nn.{name}" for name in ("log_sigmoid", "log_softmax", "relu", "softplus")}
    | {
        "take": "{0}[{1}]",
        "at_least": "mx.maximum",
        "cast": "{0}",
        "count": "mx.sum({0})",
        "filled": "mx.where",
        "gather": "mx.take_along_axis({0}, {1}, axis=-1)",
        "halves": "mx.split({0}, 2, axis={axis})",
        "positions": "mx.arange({0}.shape[-1])",
        "rows": "len({0})",
        "running_count": "mx.cumsum({0}, axis=-1)",
        "stop": "mx.stop_gradient",
    },
)
