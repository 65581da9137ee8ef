from opgauge import Backend, hookimpl
from opgauge_backends import CUDA_DRIVER

_ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            name,
            "opgauge_backends.tensorflow.adapter:TensorFlow",
            requires=("tensorflow",),
            install="pip install tensorflow",
            device=device,
            mode=mode,
            default=name == "tensorflow",
            environment=_ENVIRONMENT,
            conventions={"ctc_loss": "logits"},
            pinned={"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {},
            driver=CUDA_DRIVER if device == "cuda" else "",
            devices=r"cuda:\d+" if device == "cuda" else "",
        )
        for name, device, mode in (
            ("tensorflow", "cpu", ""),
            ("tensorflow:xla", "cpu", "xla"),
            ("tensorflow:cuda", "cuda", ""),
            ("tensorflow:cuda:xla", "cuda", "xla"),
        )
    ]
