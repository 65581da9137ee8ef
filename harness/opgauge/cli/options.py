"""The options that several commands share."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from opgauge.core.errors import UsageError

DEFAULT_OUT = Path("opgauge-results")
Many = list[str] | None

Specs = Annotated[
    list[Path] | None,
    Argument(help="Spec files or folders; the shipped ones if none.", show_default=False),
]
Ops = Annotated[Many, Option("--op", help="Only this op. Filters repeat.")]
Backends = Annotated[Many, Option("--backend", help="FRAMEWORK[:DEVICE][:MODE][@PYTHON].")]
Dtypes = Annotated[Many, Option("--dtype", help="float16, bfloat16, float32 or float64.")]
Cases = Annotated[Many, Option("--case", help="A case's name; * stands for any text.")]
Framework = Annotated[str, Option(help="The function's framework, or any backend's name.")]
Params = Annotated[
    Many, Option("--param", help="NAME=VALUE, such as reduction=sum or weight=[1,2].")
]
Reference = Annotated[str | None, Option(help="MODULE:FUNCTION, in plain torch, to hold it to.")]
Inputs = Annotated[
    Many, Option("--input", help="Each of the reference's tensors in turn, as NAME=KIND[AXES].")
]
Sizes = Annotated[Many, Option("--size", help="AXIS=LENGTHS, such as h=64,4096.")]
Out = Annotated[Path, Option(help="The folder for the results.")]
Folder = Annotated[Path, Argument(help="A folder of results.")]
Seed = Annotated[int, Option(min=0, help="Seeds the generated inputs.")]
Profile = Annotated[str, Option(help="default, or full for every case in every dtype.")]
Strict = Annotated[bool, Option(help="Fail on loose results too.")]
Reach = Annotated[str, Option(help="extreme fails on NaN and exceptions at any input, too.")]
Baseline = Annotated[Path | None, Option(help="Fail only on what is worse than this baseline.")]
Resume = Annotated[bool, Option(help="Finish the run that was stopped in --out.")]
Shard = Annotated[str | None, Option(help="I/N: do one of N parts, for `opgauge merge`.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")]
Timeout = Annotated[float, Option(min=0.01, max=1e6, help="Seconds after which one case has hung.")]


def parsed_params(params: Many) -> dict[str, Any]:
    parsed = {}
    for param in params or ():
        name, equals, text = param.partition("=")
        if not equals:
            raise UsageError(f"--param {param!r} should be NAME=VALUE")
        try:
            parsed[name.strip()] = json.loads(text)
        except ValueError:
            parsed[name.strip()] = text
    return parsed


def parsed_axes(inputs: Many, sizes: Many) -> dict[str, Any]:
    """The `inputs` and `sizes` of a reference."""
    lengths = {}
    for axis, text in _pairs("--size", sizes, "h=64,4096").items():
        try:
            lengths[axis] = [int(length) for length in text.split(",")]
        except ValueError:
            raise UsageError(f"--size {axis}={text} should be like h=64,4096") from None
    return {
        "inputs": _pairs("--input", inputs, "'x=values[n, h]'") or None,
        "sizes": lengths or None,
    }


def _pairs(flag: str, given: Many, example: str) -> dict[str, str]:
    pairs = {}
    for each in given or ():
        name, equals, text = map(str.strip, each.partition("="))
        if not equals:
            raise UsageError(f"{flag} {each!r} should be like {example}")
        if name in pairs:
            raise UsageError(f"{flag} names {name} twice")
        pairs[name] = text
    return pairs


def parsed_threshold(text: str) -> float:
    """A share, from `0.05` or `5%`."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise UsageError(f"--threshold {text!r} should be like 0.05 or 5%") from None
    if not math.isfinite(number):
        raise UsageError(f"--threshold {text!r} should be like 0.05 or 5%")
    if number >= 1 and not text.endswith("%"):
        raise UsageError(f"--threshold {text} is ambiguous; write {text}% or {number * 100:g}%")
    return number / 100 if text.endswith("%") else number
