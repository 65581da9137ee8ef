"""The calls that JAX's users would write."""

from opgauge.core.phrasebook import AS_IN_NUMPY, Phrasebook, Usual

_PLAIN = {name: name for name in ("sigmoid", "tanh", "relu", "relu6", "softplus", "silu", "mish")}
_PLAIN |= {"logsigmoid": "log_sigmoid", "selu": "selu", "softsign": "soft_sign"}
_PLAIN |= {"hardtanh": "hard_tanh", "hardsigmoid": "hard_sigmoid", "hardswish": "hard_swish"}
_SPARSE = "optax.softmax_cross_entropy_with_integer_labels(input, target%s)"
_CTC = """\
frame_pads = jnp.arange(log_probs.shape[%d]) >= input_lengths[:, None]
label_pads = jnp.arange(targets.shape[1]) >= target_lengths[:, None]
# Where no alignment exists, optax gives about 1e5 and not inf.
optax.ctc_loss(%s, frame_pads, targets, label_pads{})"""

USUAL = Phrasebook(
    "import jax\nimport jax.numpy as jnp\nimport optax",
    {
        "l1_loss": Usual("jnp.abs(input - target)", unreduced=True),
        "mse_loss": Usual("optax.squared_error(input, target)", unreduced=True),
        "smooth_l1_loss": Usual(
            "optax.huber_loss(input, target{})",
            {"beta": "delta"},
            quirks=("huber",),
            unreduced=True,
            mended=("optax.huber_loss(input, target{}) / beta",),
        ),
        "huber_loss": Usual(
            "optax.huber_loss(input, target{})", {"delta": "delta"}, unreduced=True
        ),
        "binary_cross_entropy_with_logits": Usual(
            "optax.sigmoid_binary_cross_entropy(input, target)", unreduced=True
        ),
        "cross_entropy": Usual(
            _SPARSE % "", quirks=("classes-last",), unreduced=True, mended=(_SPARSE % ", axis=1",)
        ),
        "kl_div": Usual(
            "optax.losses.kl_divergence(input, target)",
            quirks=("row-sums",),
            unreduced=True,
            instead={
                "log_target": Usual(
                    "optax.losses.kl_divergence_with_log_targets(input, target)",
                    defaults={"log_target": True},
                    quirks=("row-sums",),
                    unreduced=True,
                )
            },
        ),
        "triplet_margin_loss": Usual(
            "optax.losses.triplet_margin_loss(anchor, positive, negative{})",
            {"margin": "margin", "p": "norm_degree", "eps": "eps"},
            quirks=("eps-under-root", "signed-powers"),
            unreduced=True,
        ),
        "ctc_loss": Usual(
            _CTC % (1, "log_probs"),
            {"blank": "blank_id"},
            quirks=("batch-major", "logits", "plain-mean"),
            unreduced=True,
            mended=(_CTC % (0, "log_probs.swapaxes(0, 1)"),),
        ),
        **{op: Usual(f"jax.nn.{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual("jax.nn.leaky_relu(input{})", {"negative_slope": "negative_slope"}),
        "prelu": Usual(
            "jax.nn.leaky_relu(input, weight)",
            quirks=("channels-last",),
            mended=("jax.nn.leaky_relu(input, weight.reshape(-1, *[1] * (input.ndim - 2)))",),
        ),
        "elu": Usual("jax.nn.elu(input{})", {"alpha": "alpha"}),
        "celu": Usual("jax.nn.celu(input{})", {"alpha": "alpha"}),
        "gelu": Usual(
            "jax.nn.gelu(input{})",
            {"approximate": lambda form: f"approximate={form == 'tanh'}"},
            defaults={"approximate": "tanh"},
        ),
        **{
            op: Usual(f"jax.nn.{op}(input{{}})", {"dim": "axis"})
            for op in ("softmax", "log_softmax", "glu")
        },
    },
    {name: f"jnp.{name}" for name in (*AS_IN_NUMPY, "any")}
    | {
        name: f"jax.nn.{name}"
        for name in ("log_sigmoid", "log_softmax", "relu", "sigmoid", "softmax", "softplus")
    }
    | {
        "take": "{0}[{1}]",
        "at_least": "jnp.maximum",
        "cast": "{0}",
        "count": "jnp.sum({0})",
        "filled": "jnp.where",
        "gather": "jnp.take_along_axis({0}, {1}, axis=-1)",
        "halves": "jnp.split({0}, 2, axis={axis})",
        "positions": "jnp.arange({0}.shape[-1])",
        "rows": "len({0})",
        "running_count": "jnp.cumsum({0}, axis=-1)",
        "stop": "jax.lax.stop_gradient",
    },
)
