"""Plotly figures as plain data. The page draws each when it comes into view."""

import math
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from opgauge import Results
from opgauge.core.arrays import Array, parse_shape
from opgauge.core.formats import FORMATS

Figure = dict[str, Any]
Choices = dict[str, list[Figure]]
"""Rows of figures, of which the reader picks one by its label."""

# Okabe and Ito's palette, which holds up for colour-blind readers; shapes and dashes say the same.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_BINS = 90
_LEAST_ULPS, _MOST_ULPS = 0.1, 1e8
_TICKS = (1e-300, 1e-30, 1e-4, 1, 100, 1e30, 1e300)
_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "prelu")
_LOSS_CURVES = {"l1_loss": "L1", "mse_loss": "L2", "smooth_l1_loss": "smooth L1"}
_SURFACES = {"binary_cross_entropy_with_logits": "Cross-entropy", "mse_loss": "Quadratic cost"}


def _short(values: Any, digits: int = 3) -> list[float | None]:
    return [
        float(f"{x:.{digits}g}") if abs(x) < 1e308 else None
        for x in np.asarray(values, float).tolist()
    ]


def _figure(title: str, traces: list[Figure], x: Figure, y: Figure) -> Figure:
    return {"title": title, "data": traces, "layout": {"xaxis": x, "yaxis": y}}


def _axis(title: str, **more: Any) -> Figure:
    return {"title": {"text": title}, **more}


class _InputAxis:
    """Every magnitude of both signs on one axis, with the most room around 1."""

    def __init__(self, dtype: str) -> None:
        self.format = FORMATS[dtype]
        self.origin = math.asinh(-math.log10(self.format.smallest_subnormal)) + 0.2

    def position(self, x: Any) -> Array:
        size = np.clip(np.abs(x), self.format.smallest_subnormal, self.format.max)
        return np.sign(x) * (np.arcsinh(np.log10(size)) + self.origin)

    @property
    def layout(self) -> Figure:
        sizes = [size for size in _TICKS if self.format.smallest_normal < size < self.format.max]
        sizes = sizes[1:] if sizes[0] < 1e-10 else sizes  # it would crowd the tick at 0
        ticks = [*(-size for size in sizes), 0, *sizes]
        labels = [f"{tick:g}".replace("e+", "e").replace("0.0001", "1e-4") for tick in ticks]
        return _axis("input", tickvals=_short(self.position(ticks)), ticktext=labels, zeroline=True)


class Plots:
    def __init__(self, results: Results) -> None:
        self.results, self.samples = results, results.table("samples")
        self.any = bool(len(self.samples) or len(results.timings) or len(results.sweeps))
        tables = (results.frame, results.timings, results.sweeps)
        self.backends = list(
            dict.fromkeys(name for table in tables for name in table["backend"].unique())
        )

    def _style(self, name: str, position: int | None = None) -> Figure:
        index = self.backends.index(name) if position is None else position
        colour = _COLOURS[index % len(_COLOURS)]
        return {
            "name": escape(name),  # Plotly reads tags in its labels
            "marker": {
                "color": colour,
                "symbol": _SYMBOLS[index % len(_SYMBOLS)] + "-open",
                "size": 6,
            },
            "line": {"color": colour, "dash": _DASHES[index % len(_DASHES)], "width": 1.8},
        }

    def _ulps(
        self, title: str, dtype: str, points: dict[str, tuple[Array, Array]], mode: str
    ) -> Figure:
        """The largest error in each bin of the inputs."""
        axis, traces = _InputAxis(dtype), []
        for backend, (inputs, ulps) in points.items():
            kept = ~np.isnan(inputs)
            inputs, ulps = inputs[kept], np.clip(ulps[kept], _LEAST_ULPS, _MOST_ULPS)
            positions = axis.position(inputs)
            bins = np.round(positions / axis.origin * _BINS / 4)
            order = np.lexsort((-ulps, bins))
            worst = order[np.unique(bins[order], return_index=True)[1]]
            traces.append(
                {
                    **self._style(backend),
                    "mode": mode,
                    "x": _short(positions[worst]),
                    "y": _short(ulps[worst], 2),
                    "text": [f"{x:.3g}" for x in inputs[worst].tolist()],
                    "hovertemplate": "%{y} ulps at %{text}",
                }
            )
        return _figure(
            title, traces, axis.layout, _axis("error in ulps", type="log", exponentformat="power")
        )

    def errors(self, op: str) -> Choices:
        own = self.samples[(self.samples["op"] == op) & (self.samples["case"] != "surface")]
        found: dict[tuple[str, str], dict[str, list[Any]]] = {}
        for row in own.itertuples():
            if not np.isnan(row.input).all():
                found.setdefault((row.dtype, row.quantity), {}).setdefault(row.backend, []).append(
                    row
                )
        choices: Choices = {}
        for (dtype, quantity), backends in found.items():
            points = {
                backend: (
                    np.concatenate([r.input for r in rows]),
                    np.concatenate([r.ulps for r in rows]),
                )
                for backend, rows in backends.items()
            }
            choices.setdefault(dtype, []).append(self._ulps(quantity, dtype, points, "markers"))
        return {dtype: choices[dtype] for dtype in FORMATS if dtype in choices}

    def binades(self, op: str) -> Choices:
        binades, choices = self.results.table("binades"), Choices()
        for (dtype, quantity), rows in binades[binades["op"] == op].groupby(
            ["dtype", "quantity"], sort=False
        ):
            points = {
                backend: (own["input"].to_numpy(), own["max_ulps"].to_numpy())
                for backend, own in rows.groupby("backend", sort=False)
            }
            choices.setdefault(dtype, []).append(
                self._ulps(quantity, dtype, points, "lines+markers")
            )
        return choices

    def speed(self, op: str) -> Choices:
        timed = self.results.timings.query("op == @op and status == 'timed'")
        timed = timed.assign(elements=[math.prod(parse_shape(shape)) for shape in timed["shape"]])
        return {
            f"{dtype}, {which}": [self._against_size(rows), self._against_accuracy(rows)]
            for (dtype, which), rows in timed.groupby(["dtype", "pass"], sort=False)
        }

    def _against_size(self, rows: pd.DataFrame) -> Figure:
        traces = [
            {
                **self._style(backend),
                "mode": "lines+markers",
                "x": own["elements"].tolist(),
                "y": _short(own["seconds"]),
                "error_y": {
                    "array": _short(own["high"] - own["seconds"]),
                    "arrayminus": _short(own["seconds"] - own["low"]),
                    "thickness": 1,
                },
            }
            for backend, own in rows.sort_values("elements", kind="stable").groupby(
                "backend", sort=False
            )
        ]

        def ticks(column: str) -> int | str:
            """At each power of ten, and at 2 and 5 too if those would be few."""
            return 1 if rows[column].max() > 100 * rows[column].min() else "D2"

        seconds = _axis(
            "median call", type="log", tickformat="~s", ticksuffix="s", dtick=ticks("seconds")
        )
        return _figure(
            "Time against size, with 95% intervals",
            traces,
            _axis("elements", type="log", tickformat="~s", dtick=ticks("elements")),
            seconds,
        )

    def _against_accuracy(self, rows: pd.DataFrame) -> Figure:
        largest = rows[rows["elements"] == rows["elements"].max()].drop_duplicates("backend")
        traces = []
        for row in largest.itertuples():
            style = self._style(row.backend)
            style["marker"] |= {"size": 12, **({"symbol": "x"} if not row.rank else {})}
            used = min(max(row.budget_used, 1e-3), 1e3)
            traces.append(
                {
                    **style,
                    "mode": "markers",
                    "x": _short([row.seconds]),
                    "y": _short([used]),
                    "text": row.verdict,
                }
            )
        x = _axis("median call", rangemode="tozero", tickformat="~s", ticksuffix="s")
        figure = _figure(
            f"Speed against accuracy, at {largest['shape'].iloc[0]}",
            traces,
            x,
            _axis("share of the error budget", type="log", dtick=1),
        )
        edge = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1}
        figure["layout"]["shapes"] = [
            edge
            | {
                "line": {"color": "#888", "dash": "dot"},
                "label": {"text": "the edge of the budget", "textposition": "end"},
            }
        ]
        figure["layout"]["yaxis"]["range"] = [-3.3, 3.3]
        return figure

    def _observed(self, op: str, case: str, quantity: str = "value") -> Any:
        """One backend's float32 outputs; the same backend wherever it can be."""
        rows = self.samples.query(
            "op == @op and case == @case and quantity == @quantity and dtype == 'float32'"
        )
        return min(
            rows.itertuples(),
            key=lambda row: (row.backend != "torch", row.backend == "numpy"),
            default=None,
        )

    def _curves(self, title: str, x: str, names: dict[str, str], quantity: str) -> list[Figure]:
        rows = {
            label: row
            for op, label in names.items()
            if (row := self._observed(op, "curve", quantity))
        }
        traces = [
            {
                **self._style(label, i),
                "mode": "lines",
                "x": _short(row.input),
                "y": _short(np.divide(row.got, row.upstream)),
            }
            for i, (label, row) in enumerate(rows.items())
        ]
        by = ", ".join(dict.fromkeys(row.backend for row in rows.values()))
        return [_figure(f"{title}, from {by}", traces, _axis(x), _axis(""))] if traces else []

    def examples(self) -> list[Figure]:
        activations = {op: op for op in _ACTIVATIONS}
        figures = self._curves("Activations", "x", activations, "value")
        figures += self._curves("Their gradients", "x", activations, "grad:input")
        figures += self._curves("Regression losses", "error", _LOSS_CURVES, "value")
        figures += self._curves("Their gradients", "error", _LOSS_CURVES, "grad:input")
        for op, title in _SURFACES.items():
            row = self._observed(op, "surface")
            if row and len(row.got) == 25 * 25 * 4:
                costs, weights = (
                    np.reshape(row.got, (25, 25, -1)).mean(-1).T,
                    _short(np.linspace(-4, 4, 25)),
                )
                trace: Figure = {
                    "type": "contour",
                    "x": weights,
                    "y": weights,
                    "z": [_short(line) for line in costs],
                }
                trace |= {"colorscale": "Viridis", "ncontours": 16}
                heading = f"{title} of a network with one tanh unit, from {row.backend}"
                figures.append(
                    _figure(heading, [trace], _axis("first weight"), _axis("second weight"))
                )
        return figures
