# Faults of jax. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  report: "google-deepmind/optax#896"
  rows:
  - {op: cross_entropy, backend: [jax, jax:eager], dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: soft-targets/masked, budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "A class that has no mass in either distribution gives 0·inf, so the divergence is NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  report: "google-deepmind/optax#1786"
  rows:
  - {op: kl_div, backend: [jax, jax:eager], dtype: float32, quantity: value, case: kl-zero-target-masked, budget_used: .inf, failed: 1}
  - {op: kl_div, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: [log-target/sparse, values/masked], budget_used: .inf, failed: 1266}
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: cross_entropy, backend: [jax, jax:eager], dtype: float16, quantity: value, case: vocabulary/flat, budget_used: .inf, failed: 1}
  - {op: log_softmax, backend: [jax, jax:eager], dtype: float16, quantity: value, case: [log-softmax-fp16-vocab, vocabulary/flat], budget_used: .inf, failed: 131075}
  - {op: softmax, backend: [jax, jax:eager], dtype: float16, quantity: value, case: vocabulary/flat, budget_used: 19}
- reason: "The gradient sums the upstream, or the exponentials, in float16, which overflows on a long row."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  report: "jax-ml/jax#40409"
  rows:
  - {op: log_softmax, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: [log-softmax-fp16-grad, log-softmax-fp16-vocab, masked-vocabulary, vocabulary/flat, vocabulary/near-flat, vocabulary/tail], budget_used: .inf, failed: 131075}
- reason: "The gradient divides by the square of the row's sum, which float16 cannot hold."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: softmax, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: [blocks/flat, blocks/near-flat, blocks/offset-down, vocabulary/near-flat], budget_used: 21}
- reason: "optax rounds logsumexp to the 16-bit dtype before it subtracts the label's logit, which cancels."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: cross_entropy, backend: [jax, jax:eager], dtype: float16, quantity: value, case: [blocks/flat, blocks/offset-down, blocks/ramp, errors, rows], budget_used: 1.4e+02}
  - {op: cross_entropy, backend: [jax, jax:eager], dtype: bfloat16, quantity: value, case: [blocks/flat, blocks/offset-down, blocks/ramp, errors, rows], budget_used: 29}
- reason: "XLA's float64 log1p is off by about 100 ulps near -0.414."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: binary_cross_entropy, backend: [jax, jax:eager], dtype: float64, quantity: value, case: [layouts, long-elements, shapes, values, weights], budget_used: 2.7}
  - {op: binary_cross_entropy, backend: [jax, jax:eager], dtype: float64, quantity: grad:target, case: target-gradient, budget_used: 1.7}
- reason: "XLA computes 1/(1 + exp(-x)) in float16, where exp overflows, so the tail below -11.09 is 0."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: sigmoid, backend: jax, dtype: float16, quantity: grad:input, case: sweep, budget_used: 54}
  - {op: sigmoid, backend: jax, dtype: float16, quantity: value, case: sweep, budget_used: 1.1e+02}
  - {op: sigmoid, backend: [jax, jax:eager], dtype: float16, quantity: [value, grad:input], case: [every-value, values/exp-limits, values/magnitudes, values/saturating], budget_used: 1.1e+02}
  - {op: silu, backend: jax, dtype: float16, quantity: grad:input, case: sweep, budget_used: 17}
  - {op: silu, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: [values/exp-limits, values/saturating], budget_used: 25}
  - {op: silu, backend: [jax, jax:eager], dtype: float16, quantity: value, case: [values/exp-limits, values/magnitudes, values/saturating], budget_used: 36}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: gelu, backend: jax, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: gelu, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, gelu-inf], budget_used: .inf, failed: 1}
  - {op: gelu, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: mish, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: jax, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: silu, backend: [jax, jax:eager], dtype: [float16, float32, float64], quantity: value, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 473}
  - {op: silu, backend: jax, dtype: float16, quantity: value, case: sweep, budget_used: .inf, failed: 473}
  - {op: silu, backend: [jax, jax:eager], dtype: bfloat16, quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: silu, backend: [jax, jax:eager], dtype: bfloat16, quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 315}
  - {op: silu, backend: jax, dtype: [bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: gelu, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: [every-value, shapes/special, values/magnitudes, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: tanh-form/magnitudes, budget_used: .inf, failed: 616}
  - {op: gelu, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32], quantity: grad:input, case: tanh-form/special, budget_used: .inf, failed: 382}
  - {op: gelu, backend: [jax, jax:eager], dtype: [bfloat16, float32], quantity: grad:input, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: [jax, jax:eager], dtype: [bfloat16, float32], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 4}
  - {op: gelu, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: [every-value, values/special], budget_used: .inf, failed: 36}
  - {op: gelu, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: [shapes/special, tanh-form/special], budget_used: .inf, failed: 382}
  - {op: gelu, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 1}
  - {op: mish, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 422}
  - {op: mish, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 14}
  - {op: mish, backend: [jax, jax:eager], dtype: [bfloat16, float32], quantity: grad:input, case: every-value, budget_used: .inf, failed: 52}
  - {op: mish, backend: [jax, jax:eager], dtype: [bfloat16, float32, float64], quantity: grad:input, case: [shapes/special, values/special], budget_used: .inf, failed: 206}
  - {op: mish, backend: [jax, jax:eager], dtype: [bfloat16, float32, float64], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 3}
  - {op: mish, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: every-value, budget_used: .inf, failed: 8}
  - {op: silu, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: every-value, budget_used: .inf, failed: 732}
  - {op: silu, backend: [jax, jax:eager], dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [shapes/special, values/special], budget_used: .inf, failed: 220}
  - {op: silu, backend: [jax, jax:eager], dtype: float16, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 28}
  - {op: silu, backend: [jax, jax:eager], dtype: [bfloat16, float32], quantity: grad:input, case: every-value, budget_used: .inf, failed: 58}
  - {op: silu, backend: [jax, jax:eager], dtype: [bfloat16, float32], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 6}
  - {op: silu, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: every-value, budget_used: .inf, failed: 8}
  - {op: silu, backend: [jax, jax:eager], dtype: float64, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 1}
- reason: "-1e5 stands for log 0, so a target that has no alignment gets a loss near 100,000, not infinity."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: hard/impossible, budget_used: .inf, failed: 3}
  - {op: ctc_loss, backend: jax, dtype: float32, quantity: value, case: no-path, budget_used: .inf, failed: 1}
- reason: "The labels' logits are picked by a one-hot product, so one class at -inf makes the CTC loss NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: hard/masked, budget_used: .inf, failed: 700}
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: hard/masked, budget_used: .inf, failed: 5}
- reason: "Masks of the dtype's minimum add up to -inf along a path and meet a 0, so the CTC loss is NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: ctc_loss, backend: jax, dtype: [bfloat16, float32, float64], quantity: grad:log_probs, case: rare/finite-masks, budget_used: .inf, failed: 280}
  - {op: ctc_loss, backend: jax, dtype: [bfloat16, float32, float64], quantity: value, case: rare/finite-masks, budget_used: .inf, failed: 2}
- reason: "optax clamps a CTC loss that rounds below 0, which zeroes the gradient of a confident sequence."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32], quantity: grad:log_probs, case: hard/confident, budget_used: 1600}
  - {op: ctc_loss, backend: jax, dtype: [bfloat16, float32], quantity: grad:log_probs, case: long/confident, budget_used: 25}
- reason: "Frames past a sequence's length are multiplied by 0, so NaN or -inf there makes its loss NaN."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: rare/nan-padding, budget_used: .inf, failed: 560}
  - {op: ctc_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: rare/nan-padding, budget_used: .inf, failed: 4}
- reason: "optax takes no absolute value before the power, so only an even norm_degree gives a norm."
  versions: {jax: "0.10.2", optax: "0.2.9"}
  rows:
  - {op: triplet_margin_loss, backend: jax, dtype: bfloat16, quantity: grad:anchor, case: [norms/near/p=1, norms/normal/p=1], budget_used: 32}
  - {op: triplet_margin_loss, backend: jax, dtype: float16, quantity: grad:anchor, case: [norms/near/p=1, norms/normal/p=1], budget_used: 2.6e+02}
  - {op: triplet_margin_loss, backend: jax, dtype: float32, quantity: grad:anchor, case: [norms/near/p=1, norms/normal/p=1], budget_used: 3.5e+05}
  - {op: triplet_margin_loss, backend: jax, dtype: float64, quantity: grad:anchor, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.9e+14}
  - {op: triplet_margin_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:anchor, case: [fractional-norm/near, norms/near/p=3, norms/normal/p=3], budget_used: .inf, failed: 2479}
  - {op: triplet_margin_loss, backend: jax, dtype: [bfloat16, float32], quantity: grad:negative, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.9e+37}
  - {op: triplet_margin_loss, backend: jax, dtype: float16, quantity: grad:negative, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.9e+06}
  - {op: triplet_margin_loss, backend: jax, dtype: float64, quantity: grad:negative, case: [norms/near/p=1, norms/normal/p=1], budget_used: 9.7e+306}
  - {op: triplet_margin_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:negative, case: [fractional-norm/near, norms/near/p=3, norms/normal/p=3], budget_used: .inf, failed: 2479}
  - {op: triplet_margin_loss, backend: jax, dtype: [bfloat16, float32], quantity: grad:positive, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.9e+37}
  - {op: triplet_margin_loss, backend: jax, dtype: float16, quantity: grad:positive, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.9e+06}
  - {op: triplet_margin_loss, backend: jax, dtype: float64, quantity: grad:positive, case: [norms/near/p=1, norms/normal/p=1], budget_used: 9.7e+306}
  - {op: triplet_margin_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:positive, case: [fractional-norm/near, norms/near/p=3, norms/normal/p=3], budget_used: .inf, failed: 2479}
  - {op: triplet_margin_loss, backend: jax, dtype: [bfloat16, float32], quantity: value, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.6e+37}
  - {op: triplet_margin_loss, backend: jax, dtype: float16, quantity: value, case: [norms/near/p=1, norms/normal/p=1], budget_used: 1.6e+06}
  - {op: triplet_margin_loss, backend: jax, dtype: float64, quantity: value, case: [norms/near/p=1, norms/normal/p=1], budget_used: 8.2e+306}
  - {op: triplet_margin_loss, backend: jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [fractional-norm/near, norms/near/p=3, norms/normal/p=3], budget_used: .inf, failed: 37}
- reason: "The gradient of softsign squares 1 + |x|, which overflows: from 256 in float16, it is 1/|x| and not 1/x²."
  versions: {jax: "0.10.2"}
  rows:
  - {op: softsign, backend: jax, dtype: float16, quantity: grad:input, case: [every-value, values/magnitudes], budget_used: 72}
- reason: "Softsign is inf/inf at an infinite input, which is NaN, and not the limit ±1."
  versions: {jax: "0.10.2"}
  rows:
  - {op: softsign, backend: jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: jax, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {jax: "0.10.2"}
  rows:
  - {op: hardswish, backend: jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 191}
  - {op: hardswish, backend: jax, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
- reason: "XLA computes 1/(1 + exp(-x)) in float16, where exp overflows, so the tail below -11.09 is 0."
  versions: {jax: "0.10.2"}
  rows:
  - {op: glu, backend: jax, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 30}
  - {op: glu, backend: jax, dtype: float16, quantity: value, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 40}
