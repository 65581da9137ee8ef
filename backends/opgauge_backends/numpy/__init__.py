from opgauge import Backend, hookimpl


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [Backend("numpy", "opgauge_backends.numpy.adapter:NumPy", requires=("numpy", "scipy"))]
