"""The calls that JAX's users would write."""

from opgauge.core.phrasebook import Phrasebook, Usual

_PLAIN = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "relu", "logsigmoid": "log_sigmoid"}
_PLAIN |= {"softplus": "softplus", "silu": "silu", "mish": "mish"}

USUAL = Phrasebook(
    "import jax\nimport jax.numpy as jnp\nimport optax",
    {
        "l1_loss": Usual("jnp.abs(input - target)", unreduced=True),
        "mse_loss": Usual("optax.losses.squared_error(input, target)", unreduced=True),
        "smooth_l1_loss": Usual(
            "optax.losses.huber_loss(input, target{})",
            {"beta": "delta"},
            quirks=("huber",),
            unreduced=True,
        ),
        "huber_loss": Usual(
            "optax.losses.huber_loss(input, target{})", {"delta": "delta"}, unreduced=True
        ),
        "binary_cross_entropy_with_logits": Usual(
            "optax.losses.sigmoid_binary_cross_entropy(input, target)", unreduced=True
        ),
        "cross_entropy": Usual(
            "optax.losses.softmax_cross_entropy_with_integer_labels(input, target)",
            quirks=("classes-last",),
            unreduced=True,
            mended=(
                "optax.losses.softmax_cross_entropy_with_integer_labels(input, target, axis=1)",
            ),
        ),
        "kl_div": Usual(
            "optax.losses.kl_divergence(input, target)",
            quirks=("row-sums",),
            unreduced=True,
            mended=("optax.losses.kl_divergence(input[..., None], target[..., None])",),
        ),
        **{op: Usual(f"jax.nn.{name}(input)") for op, name in _PLAIN.items()},
        "leaky_relu": Usual("jax.nn.leaky_relu(input{})", {"negative_slope": "negative_slope"}),
        "prelu": Usual(
            "jax.nn.leaky_relu(input, weight)",
            quirks=("channels-last",),
            mended=("jax.nn.leaky_relu(input, weight.reshape(-1, *[1] * (input.ndim - 2)))",),
        ),
        "elu": Usual("jax.nn.elu(input{})", {"alpha": "alpha"}),
        "gelu": Usual(
            "jax.nn.gelu(input{})",
            {"approximate": lambda form: f"approximate={form == 'tanh'}"},
            defaults={"approximate": "tanh"},
        ),
        "softmax": Usual("jax.nn.softmax(input{})", {"dim": "axis"}),
        "log_softmax": Usual("jax.nn.log_softmax(input{})", {"dim": "axis"}),
    },
    {
        name: f"jnp.{name}"
        for name in ("mean", "sum", "clip", "moveaxis", "log", "log1p", "exp", "where")
    }
    | {"stop": "jax.lax.stop_gradient"},
)
