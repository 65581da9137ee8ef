"""Losses against another model: generalised JSD, distillation and DPO."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import blocks, fuse, log_softmax, softplus

MIX = 0.3
TEMPERATURE = 2.0
BETA = 0.1


def jsd_reference(student, teacher):
    student, teacher = student.float(), teacher.detach().float()
    weighted = torch.stack([student + math.log(1 - MIX), teacher + math.log(MIX)])
    mixture = torch.logsumexp(weighted, dim=0)
    kl_teacher = F.kl_div(mixture, teacher, reduction="batchmean", log_target=True)
    kl_student = F.kl_div(mixture, student, reduction="batchmean", log_target=True)
    return MIX * kl_teacher + (1 - MIX) * kl_student


jsd = Fused(
    "jsd",
    jsd_reference,
    {"student": "log_probabilities[n, v]", "teacher": "log_probabilities[n, v]"},
)


def _log_mixture(log_q, log_p):
    top = torch.maximum(log_q, log_p)
    return top + torch.log((1 - MIX) * torch.exp(log_q - top) + MIX * torch.exp(log_p - top))


def _jsd_forward(student, teacher, log_mixture=_log_mixture):
    log_q, log_p = student.float(), teacher.float()
    log_m = log_mixture(log_q, log_p)
    # The student's term is also the gradient: the terms through the mixture cancel.
    grad = (1 - MIX) * log_q.exp() * (log_q - log_m)
    rows = (grad + MIX * log_p.exp() * (log_p - log_m)).sum(-1)
    return rows.mean(), (grad / len(rows),)


@jsd.sound()
def gradient_in_forward(student, teacher):
    return fuse(_jsd_forward, torch.mul, student, teacher.detach())


@jsd.sound()
def blocked_ratios(student, teacher):
    def term(log_a, log_b, share):
        odds = log_b.float() - log_a.float() + math.log((1 - share) / share)
        return -share * log_a.float().exp() * (math.log(share) + softplus(odds))

    def forward(student, teacher):
        rows = 0.0
        for c in blocks(student.shape[-1], 1024):
            q, p = student[:, c], teacher[:, c]
            rows = rows + (term(q, p, 1 - MIX) + term(p, q, MIX)).sum(-1)
        return rows.sum() * (1 / len(rows)), (student, teacher)

    def backward(dy, student, teacher):
        return term(student, teacher, 1 - MIX) * (dy / len(student))

    return fuse(forward, backward, student, teacher.detach())


@jsd.faulty("It mixes the probabilities themselves, so a class that both underflow gives NaN.")
def direct_mixture(student, teacher):
    def log_mixture(log_q, log_p):
        return torch.lerp(log_q.exp(), log_p.exp(), MIX).log()

    forward = partial(_jsd_forward, log_mixture=log_mixture)
    return fuse(forward, torch.mul, student, teacher.detach())


@jsd.faulty("The mixture gives the teacher's share to the student and the reverse.")
def logaddexp_mixture(student, teacher):
    def log_mixture(log_q, log_p):
        return torch.logaddexp(log_q + math.log(MIX), log_p + math.log(1 - MIX))

    forward = partial(_jsd_forward, log_mixture=log_mixture)
    return fuse(forward, torch.mul, student, teacher.detach())


@jsd.faulty("The backward scales the saved gradient in place, so a second one scales it twice.")
def scaled_in_place(student, teacher):
    return fuse(
        _jsd_forward, lambda dy, grad: grad.data.mul_(dy).clone(), student, teacher.detach()
    )


def distillation_reference(student_logits, teacher_logits, mask):
    log_student = F.log_softmax(student_logits.float() / TEMPERATURE, dim=-1)
    with torch.no_grad():
        log_teacher = F.log_softmax(teacher_logits.float() / TEMPERATURE, dim=-1)
    per_token = F.kl_div(log_student, log_teacher, reduction="none", log_target=True).sum(-1)
    return TEMPERATURE**2 * (per_token * mask).sum() / mask.sum().clamp(min=1)


distillation = Fused(
    "distillation",
    distillation_reference,
    {"student": "logits[n, v]", "teacher": "logits[n, v]", "mask": "mask[n]"},
)


def _distil_forward(student, teacher, mask, grad_dtype=torch.float32):
    log_q, log_p = (log_softmax(z.float() * (1 / TEMPERATURE)) for z in (student, teacher))
    share = mask * (TEMPERATURE / mask.sum().clamp(min=1))
    loss = TEMPERATURE * ((log_p.exp() * (log_p - log_q)).sum(-1) * share).sum()
    return loss, (((log_q.exp() - log_p.exp()) * share[:, None]).to(grad_dtype),)


def _distil_backward(dy, grad):
    return dy * grad.float()


@distillation.sound()
def probability_gap(student, teacher, mask):
    return fuse(_distil_forward, _distil_backward, student, teacher.detach(), mask)


@distillation.sound()
def kept_rows_only(student, teacher, mask):
    log_q = log_softmax(student[mask].float() / TEMPERATURE)
    log_p = log_softmax(teacher.detach()[mask].float() / TEMPERATURE)
    return (log_p.exp() * (log_p - log_q)).sum() * (TEMPERATURE**2 / max(len(log_q), 1))


@distillation.faulty("The backward omits the division of the logits by the temperature.")
def prescaled_logits(student, teacher, mask):
    def forward(student, teacher, mask):
        loss, (grad,) = _distil_forward(student, teacher, mask)
        return loss, (grad * TEMPERATURE,)

    return fuse(forward, _distil_backward, student, teacher.detach(), mask)


@distillation.faulty("The gradient is stored in float16 before loss scaling, so it underflows.")
def compact_gradient(student, teacher, mask):
    forward = partial(_distil_forward, grad_dtype=student.dtype)
    return fuse(forward, _distil_backward, student, teacher.detach(), mask)


@distillation.faulty("It does not clamp the count of tokens, so a fully masked batch gives NaN.")
def masked_mean(student, teacher, mask):
    log_q, log_p = (log_softmax(z.float() / TEMPERATURE) for z in (student, teacher.detach()))
    rows = (log_p.exp() * (log_p - log_q)).sum(-1)
    return (rows * mask).sum() / mask.sum() * TEMPERATURE**2


def dpo_reference(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    """Per-pair losses from the log-probabilities of each completion's tokens."""
    chosen_logps = (chosen.float() * chosen_mask).sum(-1)
    rejected_logps = (rejected.float() * rejected_mask).sum(-1)
    ref_chosen_logps = (ref_chosen.float() * chosen_mask).sum(-1)
    ref_rejected_logps = (ref_rejected.float() * rejected_mask).sum(-1)
    pi_logratios = chosen_logps - rejected_logps
    ref_logratios = (ref_chosen_logps - ref_rejected_logps).detach()
    return -F.logsigmoid(BETA * (pi_logratios - ref_logratios))


dpo = Fused(
    "dpo",
    dpo_reference,
    {
        "chosen": "values[b, t]",
        "rejected": "values[b, t]",
        "ref_chosen": "values[b, t]",
        "ref_rejected": "values[b, t]",
        "chosen_mask": "mask[b, t]",
        "rejected_mask": "mask[b, t]",
    },
)


def _reward(policy, ref, mask):
    return BETA * torch.where(mask, policy.float() - ref.detach().float(), 0.0).sum(-1)


def _dpo_backward(dy, margin, chosen_mask, rejected_mask):
    pull = (BETA * dy * torch.sigmoid(-margin))[:, None]
    return -pull * chosen_mask, pull * rejected_mask


def _dpo(tensors, reward=_reward, loss=lambda margin: softplus(-margin), backward=_dpo_backward):
    def forward(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
        margin = reward(chosen, ref_chosen, chosen_mask)
        margin = margin - reward(rejected, ref_rejected, rejected_mask)
        return loss(margin), (margin, chosen_mask, rejected_mask)

    chosen, rejected, *fixed = tensors
    return fuse(forward, backward, chosen, rejected, *(t.detach() for t in fixed))


@dpo.sound()
def token_ratios(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    return _dpo((chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask))


@dpo.sound()
def one_signed_sum(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    policy = torch.cat([chosen, rejected], -1).float()
    ref = torch.cat([ref_chosen, ref_rejected], -1).detach().float()
    signs = torch.cat([-chosen_mask.float(), rejected_mask.float()], -1)
    against = sum(part.sum(-1) for part in ((policy - ref) * signs).split(512, -1))
    return F.softplus(BETA * against)


@dpo.faulty("It takes the log of a sigmoid, which is infinite for margins below about -88.")
def log_of_sigmoid(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    tensors = chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask
    return _dpo(tensors, loss=lambda margin: -torch.sigmoid(margin).log())


@dpo.faulty("Each sequence's sum is rounded to the 16-bit dtype before the sums are subtracted.")
def stored_sums(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    def reward(policy, ref, mask):
        return BETA * ((policy * mask).sum(-1).float() - (ref * mask).sum(-1).float())

    return _dpo((chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask), reward)


@dpo.faulty("The backward masks the rejected tokens with the chosen completion's mask.")
def shared_mask(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    def backward(dy, margin, mask, _):
        return _dpo_backward(dy, margin, mask, mask)

    tensors = chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask
    return _dpo(tensors, backward=backward)


@dpo.faulty("It averages the tokens' log-probabilities where the reference sums them.")
def length_normalised(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    good = _reward(chosen, ref_chosen, chosen_mask) / chosen_mask.sum(-1).clamp(min=1)
    bad = _reward(rejected, ref_rejected, rejected_mask) / rejected_mask.sum(-1).clamp(min=1)
    return F.softplus(bad - good)
