# Faults of torch. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {torch: "2.13.0"}
  rows:
  - {op: cross_entropy, backend: torch, dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: soft-targets/masked, budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#49844"
  rows:
  - {op: binary_cross_entropy_with_logits, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "A class that has no mass in either distribution gives 0·inf, so the divergence is NaN."
  versions: {torch: "2.13.0"}
  rows:
  - {op: kl_div, backend: torch, dtype: float32, quantity: value, case: kl-zero-target-masked, budget_used: .inf, failed: 1}
  - {op: kl_div, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [log-target/sparse, values/masked], budget_used: .inf, failed: 1266}
- reason: "An ignored row in which every class is masked gets NaN gradients, not 0."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#11551"
  rows:
  - {op: cross_entropy, backend: torch, dtype: float32, quantity: grad:input, case: ce-ignored-row-inf-grad, budget_used: .inf, failed: 2}
  - {op: cross_entropy, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: padding, budget_used: .inf, failed: 804}
- reason: "The backward pass raises for a rank-4 input that is not contiguous."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#175084"
  rows:
  - {op: nll_loss, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [layouts, nll-permuted-4d-grad], verdict: error, budget_used: .inf}
- reason: "A mean in float16 holds the sum and the count in float16, which overflow past 65,504."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#85791"
  rows:
  - {op: cross_entropy, backend: torch, dtype: float16, quantity: grad:input, case: [batch/constant, batch/last-rows], budget_used: 58}
  - {op: cross_entropy, backend: torch, dtype: float16, quantity: value, case: [batch/constant, ce-fp16-mean-overflow], budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: torch, dtype: float16, quantity: value, case: batch/last-rows, budget_used: 36}
- reason: "A mean in float16 holds the sum and the count in float16, which overflow past 65,504."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#29429"
  rows:
  - {op: nll_loss, backend: torch, dtype: float16, quantity: grad:input, case: [batch/constant, batch/last-rows, batch/normal], budget_used: 90}
  - {op: nll_loss, backend: torch, dtype: float16, quantity: value, case: batch/constant, budget_used: .inf, failed: 1}
  - {op: nll_loss, backend: torch, dtype: float16, quantity: value, case: [batch/last-rows, batch/normal], budget_used: 90}
- reason: "Label smoothing sums the log-probabilities in float16, which overflows."
  versions: {torch: "2.13.0"}
  rows:
  - {op: cross_entropy, backend: torch, dtype: float16, quantity: value, case: [smoothing-vocabulary, smoothing/magnitudes], budget_used: .inf, failed: 1}
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {torch: "2.13.0"}
  rows:
  - {op: cross_entropy, backend: torch, dtype: float16, quantity: value, case: vocabulary/flat, budget_used: .inf, failed: 1}
  - {op: log_softmax, backend: torch, dtype: float16, quantity: value, case: [log-softmax-fp16-vocab, vocabulary/flat], budget_used: .inf, failed: 131075}
- reason: "exp(x) - 1 cancels just below zero."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#189803"
  rows:
  - {op: elu, backend: torch:compile, dtype: float32, quantity: value, case: [layouts, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.5e+05}
- reason: "With AVX-512, oneDNN's GELU overflows above half of the largest float, and is NaN at +inf."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#192318"
  rows:
  - {op: gelu, backend: torch, dtype: bfloat16, quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: gelu, backend: torch, dtype: bfloat16, quantity: value, case: shapes/special, budget_used: .inf, failed: 632}
  - {op: gelu, backend: torch, dtype: bfloat16, quantity: value, case: sweep, budget_used: .inf, failed: 122}
  - {op: gelu, backend: torch, dtype: bfloat16, quantity: value, case: values/magnitudes, budget_used: .inf, failed: 9}
  - {op: gelu, backend: [torch, torch:compile], dtype: float32, quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: gelu, backend: [torch, torch:compile], dtype: float32, quantity: value, case: [gelu-huge-finite, gelu-inf], budget_used: .inf, failed: 2}
  - {op: gelu, backend: [torch, torch:compile], dtype: float32, quantity: value, case: shapes/special, budget_used: .inf, failed: 632}
  - {op: gelu, backend: torch, dtype: float32, quantity: value, case: sweep, budget_used: .inf, failed: 8388578}
  - {op: gelu, backend: [torch, torch:compile], dtype: float32, quantity: value, case: values/magnitudes, budget_used: .inf, failed: 8}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {torch: "2.13.0"}
  report: "pytorch/pytorch#192318"
  rows:
  - {op: gelu, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: gelu, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: gelu, backend: torch, dtype: [float16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {torch: "2.13.0"}
  rows:
  - {op: mish, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: mish, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: torch, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: silu, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: silu, backend: torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 316}
  - {op: silu, backend: torch, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {torch: "2.13.0"}
  rows:
  - {op: gelu, backend: torch, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [shapes/special, tanh-form/magnitudes], budget_used: .inf, failed: 608}
  - {op: gelu, backend: torch, dtype: [bfloat16, float32, float64], quantity: grad:input, case: tanh-form/special, budget_used: .inf, failed: 382}
- reason: "Not a fault: torch's softplus needs a threshold within exp's range, and a compiled call cannot refuse another."
  versions: {torch: "2.13.0"}
  rows:
  - {op: softplus, backend: torch:compile, dtype: [float16, float64], quantity: [value, grad:input], case: high-threshold, budget_used: .inf, failed: 136}
  - {op: softplus, backend: torch:compile, dtype: [bfloat16, float32], quantity: [value, grad:input], case: high-threshold, budget_used: .inf, failed: 265}
  - {op: softplus, backend: torch:compile, dtype: float32, quantity: [value, grad:input], case: softplus-high-threshold, budget_used: .inf, failed: 1}
- reason: "In float16 the gradient's floor of 1e-12 is 0, and the quotient overflows before the mean divides it."
  versions: {torch: "2.13.0"}
  rows:
  - {op: binary_cross_entropy, backend: torch, dtype: float16, quantity: grad:input, case: [values/certain, values/subnormal], budget_used: .inf, failed: 1280}
- reason: "The CTC gradient is NaN, not 0, at a log-probability of -inf."
  versions: {torch: "2.13.0"}
  rows:
  - {op: ctc_loss, backend: torch, dtype: [float32, float64], quantity: grad:log_probs, case: [concatenated/masked, hard/masked], budget_used: .inf, failed: 177}
- reason: "eps is rounded to float16, where 1e-8 is 0, so a rate of 0 gives NaN or an infinity."
  versions: {torch: "2.13.0"}
  rows:
  - {op: poisson_nll_loss, backend: torch, dtype: float16, quantity: grad:input, case: rates/zero-rates/eps=1e-07, budget_used: 69}
  - {op: poisson_nll_loss, backend: torch, dtype: float16, quantity: grad:input, case: rates/zero-rates/eps=1e-08, budget_used: .inf, failed: 523}
  - {op: poisson_nll_loss, backend: torch, dtype: float16, quantity: value, case: rates/zero-rates/eps=1e-07, budget_used: 7}
  - {op: poisson_nll_loss, backend: torch, dtype: float16, quantity: value, case: rates/zero-rates/eps=1e-08, budget_used: .inf, failed: 1268}
- reason: "The squared error and its quotient by the variance are held in float16, and overflow on the way to a finite result."
  versions: {torch: "2.13.0"}
  rows:
  - {op: gaussian_nll_loss, backend: torch, dtype: float16, quantity: grad:input, case: values/clamped, budget_used: .inf, failed: 1700}
  - {op: gaussian_nll_loss, backend: torch, dtype: float16, quantity: grad:var, case: [values/clamped, values/large-variances], budget_used: .inf, failed: 1434}
  - {op: gaussian_nll_loss, backend: torch, dtype: float16, quantity: value, case: values/large-variances, budget_used: .inf, failed: 1}
- reason: "exp(-t·x) overflows for a confident mistake, so the loss is infinite and its gradient NaN, from 88.7, or 11.1 in float16."
  versions: {torch: "2.13.0"}
  rows:
  - {op: soft_margin_loss, backend: torch, dtype: bfloat16, quantity: grad:input, case: [long/tail, values/exp-limits, values/magnitudes], budget_used: .inf, failed: 548}
  - {op: soft_margin_loss, backend: torch, dtype: float16, quantity: grad:input, case: [errors, long/tail, values/exp-limits, values/magnitudes, values/saturating], budget_used: .inf, failed: 708}
  - {op: soft_margin_loss, backend: torch, dtype: float32, quantity: grad:input, case: [confidently-wrong, values/exp-limits, values/magnitudes], budget_used: .inf, failed: 515}
  - {op: soft_margin_loss, backend: torch, dtype: float64, quantity: grad:input, case: [values/exp-limits, values/magnitudes], budget_used: .inf, failed: 608}
  - {op: soft_margin_loss, backend: torch, dtype: bfloat16, quantity: value, case: [long/tail, values/exp-limits, values/magnitudes], budget_used: .inf, failed: 548}
  - {op: soft_margin_loss, backend: torch, dtype: float16, quantity: value, case: [errors, long/tail, values/exp-limits, values/magnitudes, values/saturating], budget_used: .inf, failed: 708}
  - {op: soft_margin_loss, backend: torch, dtype: float32, quantity: value, case: [confidently-wrong, values/exp-limits, values/magnitudes], budget_used: .inf, failed: 515}
  - {op: soft_margin_loss, backend: torch, dtype: float64, quantity: value, case: [values/exp-limits, values/magnitudes], budget_used: .inf, failed: 608}
- reason: "A row's losses are summed in float16, which overflows before the mean over the classes divides it."
  versions: {torch: "2.13.0"}
  rows:
  - {op: multilabel_soft_margin_loss, backend: torch, dtype: float16, quantity: value, case: vocabulary/constant, budget_used: .inf, failed: 1}
- reason: "A NaN score fails the comparison with 0, so its hinges are left out and the loss is a number."
  versions: {torch: "2.13.0"}
  rows:
  - {op: multi_margin_loss, backend: torch, dtype: [float32, float64], quantity: value, case: rows/nan, budget_used: .inf, failed: 13}
  - {op: multilabel_margin_loss, backend: torch, dtype: [float32, float64], quantity: value, case: rows/nan, budget_used: .inf, failed: 11}
- reason: "The squared lengths are multiplied in float16, so two rows longer than 16 get a cosine of 0, and small gradients underflow."
  versions: {torch: "2.13.0"}
  rows:
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: "grad:input1", case: [layouts, margins/normal/margin=-0.5, margins/normal/margin=0.3, reduced/reduction=mean, rows/lengths, rows/normal, rows/orthogonal, rows/parallel, rows/tail, shapes, together/reduction=mean, together/reduction=none, wide-rows/one-sign, wide-rows/tail], budget_used: 2.5e+02}
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: "grad:input2", case: [layouts, margins/normal/margin=-0.5, margins/normal/margin=0.3, reduced/reduction=mean, rows/lengths, rows/normal, rows/orthogonal, rows/parallel, rows/tail, shapes, together/reduction=mean, together/reduction=none, wide-rows/one-sign, wide-rows/tail], budget_used: 2.6e+02}
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: value, case: [rows/lengths, rows/tail, shapes, wide-rows/one-sign, wide-rows/tail], budget_used: 1.3e+02}
- reason: "The 1e-12 that guards a squared length is 0 in float16, so a tiny row or a row of zeros gives NaN."
  versions: {torch: "2.13.0"}
  rows:
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: "grad:input1", case: [rows/tiny, rows/zero-rows], budget_used: .inf, failed: 2479}
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: "grad:input2", case: [rows/tiny, rows/zero-rows], budget_used: .inf, failed: 2478}
  - {op: cosine_embedding_loss, backend: torch, dtype: float16, quantity: value, case: [rows/tiny, rows/zero-rows], budget_used: .inf, failed: 32}
- reason: "Softsign is inf/inf at an infinite input, which is NaN, and not the limit ±1."
  versions: {torch: "2.13.0"}
  rows:
  - {op: softsign, backend: torch, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: torch, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
- reason: "torch's backward pass rounds its constant, 1/6 or alpha, to float32, also for float64 input."
  versions: {torch: "2.13.0"}
  rows:
  - {op: celu, backend: torch, dtype: float64, quantity: grad:input, case: [alphas/near-zero/alpha=0.3, alphas/normal/alpha=0.3, alphas/special/alpha=0.3], budget_used: 1.2e+07}
  - {op: hardsigmoid, backend: torch, dtype: float64, quantity: grad:input, case: [every-value, layouts, long, shapes, values/kinks, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 8.4e+06}
- reason: "Hardswish multiplies before it divides by 6, which overflows above a sixth of the largest float."
  versions: {torch: "2.13.0"}
  rows:
  - {op: hardswish, backend: torch, dtype: [bfloat16, float32, float64], quantity: value, case: [every-value, values/magnitudes], budget_used: .inf, failed: 342}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {torch: "2.13.0"}
  rows:
  - {op: hardswish, backend: torch, dtype: [bfloat16, float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
  - {op: hardswish, backend: torch, dtype: float16, quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 191}
