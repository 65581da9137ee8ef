from opgauge import Backend, hookimpl
from opgauge_backends import CUDA_DRIVER

ENVIRONMENT = {
    "JAX_COMPILATION_CACHE_DIR": "{cache}/jax",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
CACHE_VARIABLES = ("XLA_FLAGS",)
ON_CPU = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "-1"}


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            name,
            "opgauge_backends.jax.adapter:Jax",
            requires=("jax",),
            install="pip install jax optax",
            device=device,
            mode=mode,
            default=name == "jax",
            environment=ENVIRONMENT,
            pinned=ON_CPU if device == "cpu" else {},
            cache_variables=CACHE_VARIABLES,
            conventions={"ctc_loss": "logits", "triplet_margin_loss": "eps-in-sum"},
            driver=CUDA_DRIVER if device == "cuda" else "",
            devices=r"cuda:\d+" if device == "cuda" else "",
        )
        for name, device, mode in (
            ("jax", "cpu", ""),
            ("jax:eager", "cpu", "eager"),
            ("jax:cuda", "cuda", ""),
            ("jax:cuda:eager", "cuda", "eager"),
        )
    ]
