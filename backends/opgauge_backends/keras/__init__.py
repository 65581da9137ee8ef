from opgauge import Backend, hookimpl


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            "keras",
            "opgauge_backends.keras.adapter:Keras",
            requires=("keras", "tensorflow"),
            install="pip install tensorflow",
            environment={"TF_CPP_MIN_LOG_LEVEL": "2", "CUDA_VISIBLE_DEVICES": "-1"},
            conventions={"binary_cross_entropy": "clip=1e-7", "kl_div": "clip=1e-7"},
        )
    ]
