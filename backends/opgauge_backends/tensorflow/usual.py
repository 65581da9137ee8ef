"""The calls that TensorFlow's users would write."""

from opgauge.core.phrasebook import Phrasebook, Usual

_SPARSE = "tf.nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=%s)"

USUAL = Phrasebook(
    "import tensorflow as tf",
    {
        "l1_loss": Usual("tf.abs(input - target)", unreduced=True),
        "mse_loss": Usual("tf.math.squared_difference(input, target)", unreduced=True),
        "binary_cross_entropy_with_logits": Usual(
            "tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=input)", unreduced=True
        ),
        "cross_entropy": Usual(
            _SPARSE % "input",
            quirks=("classes-last",),
            unreduced=True,
            mended=(_SPARSE % "tf.experimental.numpy.moveaxis(input, 1, -1)",),
        ),
        **{
            op: Usual(f"tf.nn.{op}(input)")
            for op in ("sigmoid", "tanh", "relu", "softplus", "elu", "silu")
        },
        "logsigmoid": Usual("tf.math.log_sigmoid(input)"),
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
    {
        "mean": "tf.reduce_mean",
        "sum": "tf.reduce_sum",
        "clip": "tf.clip_by_value",
        "moveaxis": "tf.experimental.numpy.moveaxis",
        "log": "tf.math.log",
        "log1p": "tf.math.log1p",
        "exp": "tf.exp",
        "where": "tf.where",
        "stop": "tf.stop_gradient",
    },
)
