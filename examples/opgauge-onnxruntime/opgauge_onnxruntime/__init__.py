from opgauge import Backend, hookimpl


@hookimpl
def opgauge_backends() -> list[Backend]:
    return [
        Backend(
            "onnxruntime",
            "opgauge_onnxruntime.adapter:OnnxRuntime",
            requires=("onnx", "onnxruntime"),
            install="pip install onnx onnxruntime",
            default=False,
        )
    ]
