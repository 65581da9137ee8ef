"""The calls that torch's users would write."""

from opgauge.core.phrasebook import AS_IN_NUMPY, Phrasebook, Usual


def _call(
    name: str, tensors: str, *parameters: str, quirks: tuple[str, ...] = ()
) -> dict[str, Usual]:
    keywords = {parameter: parameter for parameter in parameters}
    return {name: Usual(f"F.{name}({tensors}{{}})", keywords, quirks=quirks)}


def _loss(
    name: str, *parameters: str, tensors: str = "input, target", quirks: tuple[str, ...] = ()
) -> dict[str, Usual]:
    return _call(name, tensors, "reduction", *parameters, quirks=quirks)


_PLAIN = ("sigmoid", "tanh", "relu", "logsigmoid", "silu", "mish", "relu6", "hardsigmoid")
_TWO_INPUTS = "input1, input2, target"
_SEQUENCES = "log_probs, targets, input_lengths, target_lengths"

USUAL = Phrasebook(
    "import torch\nimport torch.nn.functional as F",
    {
        **_loss("l1_loss", "weight"),
        **_loss("mse_loss", "weight"),
        **_loss("smooth_l1_loss", "beta"),
        **_loss("huber_loss", "delta", "weight"),
        **_loss("binary_cross_entropy", "weight", quirks=("log-floor",)),
        **_loss("binary_cross_entropy_with_logits", "weight", "pos_weight"),
        **_loss("nll_loss", "weight", "ignore_index"),
        **_loss("cross_entropy", "weight", "ignore_index", "label_smoothing"),
        **_loss("kl_div", "log_target"),
        **_loss("poisson_nll_loss", "log_input", "full", "eps"),
        **_loss(
            "gaussian_nll_loss",
            "full",
            "eps",
            tensors="input, target, var",
            quirks=("unclamped-gradient",),
        ),
        **_loss("soft_margin_loss", quirks=("exp-overflows",)),
        **_loss("multilabel_soft_margin_loss", "weight"),
        **_loss("hinge_embedding_loss", "margin"),
        **_loss("margin_ranking_loss", "margin", tensors=_TWO_INPUTS),
        **_loss("cosine_embedding_loss", "margin", tensors=_TWO_INPUTS),
        **_loss(
            "triplet_margin_loss",
            "margin",
            "p",
            "eps",
            "swap",
            tensors="anchor, positive, negative",
        ),
        **_loss("multi_margin_loss", "p", "margin", "weight"),
        **_loss("multilabel_margin_loss"),
        **_loss("ctc_loss", "blank", "zero_infinity", tensors=_SEQUENCES),
        **{
            name: Usual(f"F.{name}(input)")
            for name in (*_PLAIN, "hardswish", "selu", "softsign", "tanhshrink")
        },
        **_call("leaky_relu", "input", "negative_slope"),
        **_call("prelu", "input, weight"),
        **_call("softplus", "input", "beta", "threshold"),
        **_call("elu", "input", "alpha"),
        **_call("celu", "input", "alpha"),
        **_call("gelu", "input", "approximate"),
        **_call("hardtanh", "input", "min_val", "max_val"),
        **_call("softshrink", "input", "lambd"),
        **_call("hardshrink", "input", "lambd"),
        **_call("threshold", "input, threshold, value"),
        **_call("softmax", "input", "dim"),
        **_call("log_softmax", "input", "dim"),
        **_call("softmin", "input", "dim"),
        **_call("glu", "input", "dim"),
    },
    {name: f"torch.{name}" for name in (*AS_IN_NUMPY, "any", "sigmoid")}
    | {name: f"F.{name}" for name in ("log_softmax", "relu", "softmax", "softplus")}
    | {
        "log_sigmoid": "F.logsigmoid",
        "take": "{0}[{1}]",
        "at_least": "torch.clamp({0}, min={1})",
        "cast": "{0}.to({1}.dtype)",
        "count": "torch.sum({0})",
        "filled": "torch.where",
        "gather": "torch.gather({0}, -1, {1})",
        "halves": "torch.chunk({0}, 2, dim={axis})",
        "positions": "torch.arange({0}.shape[-1], device={1}.device)",
        "rows": "len({0})",
        "running_count": "torch.cumsum({0}, dim=-1)",
        "stop": "{0}.detach()",
    },
    axis="dim",
)
