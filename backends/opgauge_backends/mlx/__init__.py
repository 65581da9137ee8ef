import sys

from opgauge import Backend, hookimpl


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            name,
            "opgauge_backends.mlx.adapter:Mlx",
            requires=("mlx",),
            install="pip install mlx" if sys.platform == "darwin" else "pip install 'mlx[cpu]'",
            device=device,
            default=False,
            environment={"MLX_CPU_CACHE_DIR": "{cache}/mlx"},
            conventions={
                "binary_cross_entropy": "log-floor-only",
                "selu": "five-decimals",
                "triplet_margin_loss": "eps-in-sum",
            },
        )
        for name, device in (("mlx", "cpu"), ("mlx:gpu", "gpu"))
    ]
