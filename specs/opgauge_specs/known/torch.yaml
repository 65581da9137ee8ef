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
