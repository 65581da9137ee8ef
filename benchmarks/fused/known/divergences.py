"""Jensen-Shannon divergence and distillation KL with a temperature."""

from functools import partial

import torch
import torch.nn.functional as F

from fused.known.common import LN2, LOG2E, lane_sum, online_stats, run, running_sum, softmax_stats
from fused.registry import Fused

TEMPERATURE = 2.0


def jsd_reference(log_p, log_q):
    log_p, log_q = log_p.float(), log_q.float()
    log_m = torch.logaddexp(log_p, log_q) - LN2
    from_p = F.kl_div(log_m, log_p, reduction="none", log_target=True)
    from_q = F.kl_div(log_m, log_q, reduction="none", log_target=True)
    return 0.5 * (from_p + from_q).sum(-1)


def distillation_reference(student, teacher):
    log_q = F.log_softmax(student.float() / TEMPERATURE, -1)
    log_p = F.log_softmax(teacher.detach().float() / TEMPERATURE, -1)
    return F.kl_div(log_q, log_p, reduction="batchmean", log_target=True) * TEMPERATURE**2


jsd = Fused(
    "jsd", jsd_reference, {"log_p": "log_probabilities[n, v]", "log_q": "log_probabilities[n, v]"}
)
distillation = Fused(
    "distillation_kl",
    distillation_reference,
    {"student": "logits[n, v]", "teacher": "logits[n, v]"},
)


def _halves(log_p, log_q):
    """Each side's terms of the divergence, which are also its gradient."""
    gap = log_p - log_q
    return (
        0.5 * log_p.exp() * (LN2 + F.logsigmoid(gap)),
        0.5 * log_q.exp() * (LN2 + F.logsigmoid(-gap)),
    )


def _jsd(log_p, log_q, halves=_halves, total=lambda terms: terms.sum(-1)):
    def forward(log_p, log_q):
        from_p, from_q = halves(log_p.float(), log_q.float())
        return total(from_p + from_q), (from_p, from_q)

    def backward(grad, from_p, from_q):
        return grad[:, None] * from_p, grad[:, None] * from_q

    return run(forward, backward, log_p, log_q)


@jsd.sound()
def from_the_gap(log_p, log_q):
    return _jsd(log_p, log_q)


@jsd.sound()
def shifted_mixture(log_p, log_q):
    def halves(log_p, log_q):
        top = torch.maximum(log_p, log_q)
        p, q = log_p - top, log_q - top
        mixture = (0.5 * (p * LOG2E).exp2() + 0.5 * (q * LOG2E).exp2()).log2() * LN2
        return 0.5 * log_p.exp() * (p - mixture), 0.5 * log_q.exp() * (q - mixture)

    return _jsd(log_p, log_q, halves, partial(running_sum, dtype=torch.float32, steps=8))


@jsd.faulty("The mixture is formed from probabilities, giving NaN where both underflow to 0.")
def mixture_underflows(log_p, log_q):
    def halves(log_p, log_q):
        p, q = log_p.exp(), log_q.exp()
        log_m = (0.5 * (p + q)).log()
        return 0.5 * p * (log_p - log_m), 0.5 * q * (log_q - log_m)

    return _jsd(log_p, log_q, halves)


@jsd.faulty("Each row's total is accumulated in the inputs' 16-bit dtype.")
def narrow_total(log_p, log_q):
    return _jsd(log_p, log_q, total=lambda terms: running_sum(terms, log_p.dtype).float())


@jsd.faulty("The backward pass scales every row by the first row's upstream gradient.")
def first_upstream(log_p, log_q):
    def forward(log_p, log_q):
        from_p, from_q = _halves(log_p.float(), log_q.float())
        return (from_p + from_q).sum(-1), (from_p, from_q)

    return run(forward, lambda grad, p, q: (grad[0] * p, grad[0] * q), log_p, log_q)


def _log_softmax(logits, stats=softmax_stats):
    scaled = logits.float() * (1 / TEMPERATURE)
    top, log_sum = stats(scaled)
    return scaled - top - log_sum


def _kl_terms(log_p, log_q):
    return log_p.exp() * (log_p - log_q)


def _distill(student, teacher, terms=_kl_terms, factor=TEMPERATURE):
    def forward(student, teacher):
        log_q, log_p = _log_softmax(student), _log_softmax(teacher)
        loss = lane_sum(terms(log_p, log_q)).mean() * TEMPERATURE**2
        return loss, ((log_q.exp() - log_p.exp()) * (factor / len(student)),)

    return run(forward, lambda grad, slope: (grad * slope,), student, teacher.detach())


@distillation.sound()
def gradient_in_forward(student, teacher):
    return _distill(student, teacher)


@distillation.sound()
def online_and_recomputed(student, teacher):
    log_softmax = partial(_log_softmax, stats=lambda x: online_stats(x.split(1024, -1)))

    def forward(student, teacher):
        rows = _kl_terms(log_softmax(teacher), log_softmax(student)).sum(-1)
        return (rows * (TEMPERATURE**2 / len(rows))).sum(), (student, teacher)

    def backward(grad, student, teacher):
        gap = log_softmax(student).exp() - log_softmax(teacher).exp()
        return (gap * (grad * TEMPERATURE / len(student)),)

    return run(forward, backward, student, teacher.detach())


@distillation.sound()
def teacher_probabilities(student, teacher):
    p = F.softmax(teacher.detach().float() / TEMPERATURE, -1)
    terms = torch.xlogy(p, p) - p * F.log_softmax(student.float() / TEMPERATURE, -1)
    return terms.sum(-1).mean() * TEMPERATURE**2


@distillation.faulty("The gradient misses the 1 / T that comes from scaling the logits.")
def temperature_not_chained(student, teacher):
    return _distill(student, teacher, factor=TEMPERATURE**2)


@distillation.faulty("Student probabilities are floored at 1e-8 before the log, capping the loss.")
def floored_student(student, teacher):
    def terms(log_p, log_q):
        return _kl_terms(log_p, log_q.exp().clamp(min=1e-8).log())

    return _distill(student, teacher, terms)
