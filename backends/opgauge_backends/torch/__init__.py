from opgauge import Backend, hookimpl
from opgauge_backends import CUDA_DRIVER

_CONVENTIONS = {
    "binary_cross_entropy": "log-floor",
    "cosine_embedding_loss": "eps=1e-12",
    "ctc_loss": "softmax-gradient",
    "gaussian_nll_loss": "unclamped-gradient",
    "softplus": "threshold",
}


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            name,
            "opgauge_backends.torch.adapter:Torch",
            requires=("torch",),
            install="pip install torch",
            device=device,
            mode=mode,
            default=name in ("torch", "torch:cuda"),
            driver=CUDA_DRIVER if device == "cuda" else "",
            devices=r"[a-z]+(:\d+)?" if device == "cuda" else "",
            environment={"TORCHINDUCTOR_CACHE_DIR": "{cache}/inductor"},
            cache_variables=("ATEN_CPU_CAPABILITY",),
            conventions=_CONVENTIONS,
        )
        for name, device, mode in (
            ("torch", "cpu", ""),
            ("torch:cuda", "cuda", ""),
            ("torch:mps", "mps", ""),
            ("torch:compile", "cpu", "compile"),
            ("torch:cuda:compile", "cuda", "compile"),
        )
    ]
