from opgauge import Backend, hookimpl

_ENVIRONMENT = {
    "JAX_COMPILATION_CACHE_DIR": "{cache}/jax",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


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
            environment=_ENVIRONMENT | ({"JAX_PLATFORMS": "cpu"} if device == "cpu" else {}),
            cache_variables=("XLA_FLAGS",),
        )
        for name, device, mode in (
            ("jax", "cpu", ""),
            ("jax:eager", "cpu", "eager"),
            ("jax:cuda", "cuda", ""),
            ("jax:cuda:eager", "cuda", "eager"),
        )
    ]
