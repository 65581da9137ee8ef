"""The calls that torch's users would write."""

from opgauge.core.phrasebook import Phrasebook, Usual


def _call(
    name: str, tensors: str, *parameters: str, quirks: tuple[str, ...] = ()
) -> dict[str, Usual]:
    keywords = {parameter: parameter for parameter in parameters}
    return {name: Usual(f"F.{name}({tensors}{{}})", keywords, quirks=quirks)}


_PAIR = "input, target"
USUAL = Phrasebook(
    "import torch\nimport torch.nn.functional as F",
    {
        **_call("l1_loss", _PAIR, "reduction", "weight"),
        **_call("mse_loss", _PAIR, "reduction", "weight"),
        **_call("smooth_l1_loss", _PAIR, "reduction", "beta"),
        **_call("huber_loss", _PAIR, "reduction", "delta", "weight"),
        **_call("binary_cross_entropy", _PAIR, "reduction", "weight", quirks=("log-floor",)),
        **_call("binary_cross_entropy_with_logits", _PAIR, "reduction", "weight", "pos_weight"),
        **_call("nll_loss", _PAIR, "reduction", "weight", "ignore_index"),
        **_call("cross_entropy", _PAIR, "reduction", "weight", "ignore_index", "label_smoothing"),
        **_call("kl_div", _PAIR, "reduction", "log_target"),
        **{
            name: Usual(f"F.{name}(input)")
            for name in ("sigmoid", "tanh", "relu", "logsigmoid", "silu", "mish")
        },
        **_call("leaky_relu", "input", "negative_slope"),
        **_call("prelu", "input, weight"),
        **_call("softplus", "input", "beta"),
        **_call("elu", "input", "alpha"),
        **_call("gelu", "input", "approximate"),
        **_call("softmax", "input", "dim"),
        **_call("log_softmax", "input", "dim"),
    },
    {
        name: f"torch.{name}"
        for name in ("mean", "sum", "clip", "moveaxis", "log", "log1p", "exp", "where")
    }
    | {"stop": "torch.detach"},
)
