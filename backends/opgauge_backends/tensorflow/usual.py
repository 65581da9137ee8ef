"""The calls that TensorFlow's users would write."""

from opgauge.core.phrasebook import Phrasebook, Usual

_PLAIN = ("sigmoid", "tanh", "relu", "relu6", "softplus", "softsign", "elu", "selu", "silu")
_SPARSE = "tf.nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=input)"
_CTC = """\
# Where no alignment exists, TensorFlow gives a large number and not inf.
tf.nn.ctc_loss(targets, log_probs, target_lengths, input_lengths{})"""

USUAL = Phrasebook(
    "import tensorflow as tf",
    {
        "l1_loss": Usual("tf.abs(input - target)", unreduced=True),
        "mse_loss": Usual("tf.math.squared_difference(input, target)", unreduced=True),
        "binary_cross_entropy_with_logits": Usual(
            "tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=input)", unreduced=True
        ),
        "cross_entropy": Usual(
            _SPARSE,
            quirks=("classes-last",),
            unreduced=True,
            mended=(f"input = moveaxis(input, 1, -1)\n{_SPARSE}",),
        ),
        "poisson_nll_loss": Usual(
            "tf.nn.log_poisson_loss(target, input{})", {"full": "compute_full_loss"}, unreduced=True
        ),
        "ctc_loss": Usual(
            _CTC, {"blank": "blank_index"}, quirks=("logits", "plain-mean"), unreduced=True
        ),
        **{op: Usual(f"tf.nn.{op}(input)") for op in _PLAIN},
        "logsigmoid": Usual("tf.math.log_sigmoid(input)"),
        "hardsigmoid": Usual("tf.keras.backend.hard_sigmoid(input)", quirks=("fifth-slope",)),
        "leaky_relu": Usual(
            "tf.nn.leaky_relu(input{})",
            {"negative_slope": "alpha"},
            defaults={"negative_slope": 0.2},
        ),
        "gelu": Usual(
            "tf.nn.gelu(input{})", {"approximate": lambda form: f"approximate={form == 'tanh'}"}
        ),
        "softmax": Usual("tf.nn.softmax(input{})", {"dim": "axis"}),
        "log_softmax": Usual("tf.nn.log_softmax(input{})", {"dim": "axis"}),
    },
    {name: f"tf.{name}" for name in ("abs", "exp", "maximum", "minimum", "reshape", "sigmoid")}
    | {name: f"tf.{name}" for name in ("sqrt", "square", "tanh", "where")}
    | {name: f"tf.math.{name}" for name in ("expm1", "log", "log1p", "log_sigmoid")}
    | {name: f"tf.nn.{name}" for name in ("log_softmax", "relu", "softmax", "softplus")}
    | {name: f"tf.reduce_{name}" for name in ("any", "mean", "sum")}
    | {
        "clip": "tf.clip_by_value",
        "moveaxis": "tf.experimental.numpy.moveaxis",
        "take": "tf.gather",
        "at_least": "tf.maximum",
        "cast": "tf.cast({0}, {1}.dtype)",
        "count": "tf.reduce_sum(tf.cast({0}, {1}.dtype))",
        "filled": "tf.where({0}, tf.constant({1}, {2}.dtype), {2})",
        "gather": "tf.gather({0}, {1}, batch_dims=-1)",
        "halves": "tf.split({0}, 2, axis={axis})",
        "positions": "tf.range(tf.shape({0})[-1], dtype={1}.dtype)",
        "rows": "tf.cast(tf.shape({0})[0], {0}.dtype)",
        "running_count": "tf.cumsum(tf.cast({0}, tf.int32), axis=-1)",
        "stop": "tf.stop_gradient",
    },
)
