from opgauge import Backend, hookimpl
from opgauge_backends.jax import CACHE_VARIABLES, ENVIRONMENT, ON_CPU


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            name,
            f"opgauge_backends.keras.on_{beneath}:Keras",
            requires=("keras", beneath),
            install=f"pip install keras {beneath}",
            default=name == "keras",
            environment={"TF_CPP_MIN_LOG_LEVEL": "2"} | (ENVIRONMENT if beneath == "jax" else {}),
            # Keras would take any GPU that it sees.
            pinned={"KERAS_BACKEND": beneath, "KERAS_TORCH_DEVICE": "cpu", **ON_CPU},
            cache_variables=CACHE_VARIABLES,
            conventions={
                "binary_cross_entropy": "clip=1e-7",
                "kl_div": "clip=1e-7",
                "ctc_loss": "logits",
            },
        )
        for name, beneath in (
            ("keras", "tensorflow"),
            ("keras:jax", "jax"),
            ("keras:torch", "torch"),
        )
    ]
