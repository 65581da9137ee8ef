"""The textbook's number for one row of the results, at little cost even for a long input."""

from functools import partial

import mpmath
import numpy as np
from mpmath import mpf

import textbook
from textbook import precise
from textbook_ctc import ctc_number

BY_CONVENTION = {
    ("kl_div", "clip=1e-7"): textbook.clipped_kl_div,
    ("selu", "five-decimals"): partial(textbook.selu, alpha="1.67326", scale="1.0507"),
    ("triplet_margin_loss", "eps-in-sum"): partial(textbook.triplet_margin_loss, inside=True),
    ("cosine_embedding_loss", "eps=1e-12"): partial(textbook.cosine_embedding_loss, eps=1e-12),
}


def number(trial, row):
    """The element of the value, or of a gradient, that a row of the results names.

    Long inputs are cheap: only what bears on the element is evaluated, and equal values once.
    """
    if row.op == "ctc_loss":
        return ctc_number(trial, row)
    plain = getattr(textbook, row.op)
    formula = partial(BY_CONVENTION.get((row.op, row.convention), plain), **trial.case.params)
    name = row.quantity.partition(":")[2]
    upstream = trial.upstreams[row.upstream]["value"] if name else None
    cut = _one_line if row.op in ("softmax", "log_softmax", "softmin") else _distinct_terms
    function, tensors, position, upstream = cut(trial, formula, row.element, upstream)
    value = function(**tensors)
    if not name:
        return float(np.ravel(value)[position])
    x = tensors[name].flat[position]
    if row.convention == "log-floor":  # torch's slope, which is not the derivative of its value
        slope = (x - tensors["target"].flat[position]) / max(
            x * (1 - x), mpf(np.float32(1e-12).item())
        )
        mean = trial.case.params.get("reduction", "mean") == "mean"
        return float(slope * np.ravel(upstream)[0] / (trial.lead.size if mean else 1))
    if mpmath.isinf(x):
        return 0.0
    step = max(abs(x), 1) * mpf(2) ** -80
    tensors[name].flat[position] = x + step
    return float(np.sum((function(**tensors) - value) * upstream) / step)


def _classes(rows, apart):
    """The first of each class of equal rows, and each row's class. Class 0 is `apart` alone."""
    others = np.arange(len(rows)) != apart
    keys = np.column_stack([others, rows.astype(np.float64)])
    return np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]


def _one_line(trial, formula, element, upstream):
    """The line of a softmax that holds the element."""
    index, dim = list(np.unravel_index(element, trial.lead.shape)), trial.case.params.get("dim", -1)
    place, index[dim] = index[dim], slice(None)
    line = trial.lead[tuple(index)]
    firsts, classes = _classes(line, place)
    if upstream is not None:
        # A masked class's slope is the limit of a very low one's, which can be differenced.
        line = np.where(line == -np.inf, -1e9, line.astype(np.float64))
        summed = np.full(len(firsts), mpf(0))
        np.add.at(summed, classes, precise(upstream[tuple(index)]))
        upstream = summed
    function = partial(formula, dim=0, counts=np.bincount(classes).astype(object))
    return function, {"input": precise(line[firsts])}, 0, upstream


def _distinct_terms(trial, formula, element, upstream):
    """The terms that matter, of an activation or of a loss. A term is an element or a sample."""
    tensors, params, lead = trial.tensors, trial.case.params, trial.lead
    op = trial.op
    has_rows = bool(trial.mixed_axes)
    reduction = params.get("reduction", op.defaults.get("reduction", "none"))
    is_plain = tensors.keys() <= set(op.required) and reduction != "batchmean"
    is_plain &= lead.ndim == 2 if has_rows else all(a.shape == lead.shape for a in tensors.values())
    is_plain &= not any(np.any(tensors[k] == value) for k, value in op.ignored(params).items())
    if not is_plain:
        upstream = None if upstream is None else precise(upstream)
        return formula, {k: precise(a) for k, a in tensors.items()}, element, upstream
    terms = tensors if has_rows else {k: a.ravel() for k, a in tensors.items()}
    size, values = len(terms[op.lead]), trial.truths()[op.quantities[0]][0].value.size
    width = terms[op.lead].size // size if upstream is not None else max(1, values // size)
    term, position = divmod(element, width)
    if reduction == "none" or upstream is not None:
        chosen, counts = [term], np.array([1], object)
    else:
        rows = np.column_stack([a.astype(np.float64) for a in terms.values()])
        chosen, classes = _classes(rows, term)
        counts = np.bincount(classes).astype(object)
    if upstream is not None:
        upstream = precise(upstream.reshape(size, -1)[term] if upstream.ndim else upstream)

    def function(**tensors):
        if reduction == "none":
            return formula(**tensors)
        total = np.sum(formula(**tensors, reduction="none") * counts)
        return total / (size if reduction == "mean" else 1)

    return function, {k: precise(a[chosen]) for k, a in terms.items()}, position, upstream
