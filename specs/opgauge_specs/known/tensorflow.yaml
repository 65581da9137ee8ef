# Faults of tensorflow. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: cross_entropy, backend: tensorflow, dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: tensorflow, dtype: [float16, bfloat16, float32, float64], quantity: value, case: soft-targets/masked, budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "Not a fault: TensorFlow requires targets that sum to 1, and a compiled call cannot refuse others."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: cross_entropy, backend: tensorflow:xla, dtype: float16, quantity: grad:input, case: soft-targets-unnormalised, budget_used: 63}
  - {op: cross_entropy, backend: tensorflow:xla, dtype: bfloat16, quantity: grad:input, case: soft-targets-unnormalised, budget_used: 7.9}
  - {op: cross_entropy, backend: tensorflow:xla, dtype: float32, quantity: grad:input, case: soft-targets-unnormalised, budget_used: 1.1e+04}
  - {op: cross_entropy, backend: tensorflow:xla, dtype: float64, quantity: grad:input, case: soft-targets-unnormalised, budget_used: 5.9e+12}
- reason: "A mean in float16 holds the sum and the count in float16, which overflow past 65,504."
  versions: {tensorflow: "2.22.1"}
  report: "tensorflow/tensorflow#56890"
  rows:
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [long-random, long/constant, long/tail], budget_used: 60}
  - {op: binary_cross_entropy_with_logits, backend: tensorflow, dtype: float16, quantity: value, case: [long-random, long/constant, values/magnitudes], budget_used: .inf, failed: 1}
  - {op: binary_cross_entropy_with_logits, backend: tensorflow, dtype: float16, quantity: value, case: long/tail, budget_used: 31}
  - {op: cross_entropy, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [batch/constant, batch/last-rows], budget_used: 58}
  - {op: cross_entropy, backend: tensorflow, dtype: float16, quantity: value, case: [batch/constant, ce-fp16-mean-overflow], budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: tensorflow, dtype: float16, quantity: value, case: batch/last-rows, budget_used: 36}
  - {op: mse_loss, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [long-random, long/constant, long/tail, mse-fp16-mean], budget_used: 1.2e+02}
  - {op: mse_loss, backend: tensorflow, dtype: float16, quantity: value, case: [long-random, long/constant, mse-fp16-mean, values/huge, values/magnitudes], budget_used: .inf, failed: 1}
  - {op: mse_loss, backend: tensorflow, dtype: float16, quantity: value, case: long/tail, budget_used: 1.3e+02}
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: log_softmax, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: value, case: [log-softmax-fp16-vocab, vocabulary/flat], budget_used: .inf, failed: 131075}
  - {op: softmax, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: value, case: vocabulary/flat, budget_used: 19}
- reason: "With oneDNN, the softmax of a row that holds a NaN is 0 at most other classes, not NaN."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: softmax, backend: tensorflow, dtype: [bfloat16, float32], quantity: value, case: spoilt-rows/nan, budget_used: .inf, failed: 858}
- reason: "The gradient sums the upstream, or the exponentials, in float16, which overflows on a long row."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: log_softmax, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [log-softmax-fp16-grad, log-softmax-fp16-vocab, masked-vocabulary, vocabulary/flat, vocabulary/near-flat, vocabulary/tail], budget_used: .inf, failed: 131075}
- reason: "XLA computes 1/(1 + exp(-x)) in float16, where exp overflows, so the tail below -11.09 is 0."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: sigmoid, backend: tensorflow:xla, dtype: float16, quantity: [value, grad:input], case: [every-value, values/exp-limits, values/magnitudes, values/saturating], budget_used: 1.1e+02}
  - {op: silu, backend: tensorflow:xla, dtype: float16, quantity: grad:input, case: [every-value, values/exp-limits, values/magnitudes, values/saturating], budget_used: 24}
  - {op: silu, backend: tensorflow:xla, dtype: float16, quantity: value, case: [values/exp-limits, values/magnitudes, values/saturating], budget_used: 36}
- reason: "The gradient of softplus divides by 1 + exp(-x) in float16, which overflows, so the tail below -11.09 is 0."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: softplus, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [every-value, high-threshold, values/exp-limits, values/magnitudes, values/saturating], budget_used: 29}
  - {op: softplus, backend: tensorflow, dtype: float16, quantity: grad:input, case: sweep, budget_used: 18}
- reason: "The logarithm of a subnormal is neither right nor that of 0: the last elements of a tensor get about -104."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: binary_cross_entropy, backend: tensorflow, dtype: [bfloat16, float32], quantity: value, case: values/subnormal, budget_used: .inf, failed: 6}
- reason: "With pos_weight, the gradient at a logit of 0 is 0, although the loss is smooth there."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: pos-weight/zero, budget_used: 2.8e+02}
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: bfloat16, quantity: grad:input, case: [pos-weight/magnitudes, pos-weight/zero], budget_used: 34}
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: float32, quantity: grad:input, case: [pos-weight/magnitudes, pos-weight/zero], budget_used: 2.8e+05}
  - {op: binary_cross_entropy_with_logits, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: grad:input, case: [pos-weight/magnitudes, pos-weight/zero], budget_used: 1.5e+14}
- reason: "TensorFlow rounds the slope to float32, also for float64 input."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: leaky_relu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: [value, grad:input], case: [curve, every-value, layouts, long, shapes, slope, slopes/magnitudes, slopes/normal, slopes/special, values/exp-limits, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 1.2e+07}
- reason: "exp(x) - 1 cancels just below zero."
  versions: {tensorflow: "2.22.1"}
  report: "tensorflow/tensorflow#116943"
  rows:
  - {op: elu, backend: tensorflow, dtype: float16, quantity: value, case: [elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 4e+02}
  - {op: elu, backend: tensorflow, dtype: float16, quantity: value, case: sweep, budget_used: 4e+02}
  - {op: elu, backend: tensorflow, dtype: bfloat16, quantity: value, case: [elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 81}
  - {op: elu, backend: tensorflow, dtype: bfloat16, quantity: value, case: sweep, budget_used: 81}
  - {op: elu, backend: tensorflow, dtype: float32, quantity: value, case: [elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 5.5e+05}
  - {op: elu, backend: tensorflow, dtype: float32, quantity: value, case: sweep, budget_used: 5.5e+05}
  - {op: elu, backend: tensorflow, dtype: float64, quantity: value, case: [elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 3e+14}
- reason: "TensorFlow rounds GELU's constants to float32, also for float64 input."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: grad:input, case: [layouts, long, shapes, tanh-form/near-zero, tanh-form/normal, tanh-form/saturating, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 1.3e+06}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: value, case: [every-value, layouts, long, shapes, tanh-form/magnitudes, tanh-form/near-zero, tanh-form/normal, tanh-form/saturating, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 1.2e+06}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, gelu-inf], budget_used: .inf, failed: 1}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [float16, bfloat16, float32], quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 947}
  - {op: silu, backend: [tensorflow, tensorflow:xla], dtype: [float16, float32, float64], quantity: value, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 473}
  - {op: silu, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: silu, backend: [tensorflow, tensorflow:xla], dtype: bfloat16, quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: silu, backend: [tensorflow, tensorflow:xla], dtype: bfloat16, quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 315}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [every-value, shapes/special, values/magnitudes, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float16, quantity: grad:input, case: [tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 496}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [bfloat16, float32], quantity: grad:input, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [bfloat16, float32], quantity: grad:input, case: tanh-form/magnitudes, budget_used: .inf, failed: 608}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [bfloat16, float32], quantity: grad:input, case: tanh-form/special, budget_used: .inf, failed: 382}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: [bfloat16, float32], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 4}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: grad:input, case: [every-value, shapes/special, tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 773}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 30}
  - {op: gelu, backend: [tensorflow, tensorflow:xla], dtype: float64, quantity: grad:input, case: values/special, budget_used: .inf, failed: 418}
- reason: "The softplus is exp(x) below log(eps) + 2, which is too early: it is up to 3% too large in bfloat16."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: logsigmoid, backend: [tensorflow, tensorflow:xla], dtype: bfloat16, quantity: value, case: [every-value, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.8}
  - {op: logsigmoid, backend: tensorflow:xla, dtype: float16, quantity: value, case: [every-value, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.3}
  - {op: softplus, backend: [tensorflow, tensorflow:xla], dtype: bfloat16, quantity: value, case: [every-value, high-threshold, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.8}
  - {op: softplus, backend: tensorflow:xla, dtype: float16, quantity: value, case: [every-value, high-threshold, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.3}
- reason: "With padded labels, -707 stands for log 0, so a target that has no alignment, or whose labels cost more than that, gets a loss that is too small."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: bfloat16, quantity: grad:log_probs, case: costly-labels, budget_used: 2.7}
  - {op: ctc_loss, backend: tensorflow, dtype: float16, quantity: grad:log_probs, case: costly-labels, budget_used: 17}
  - {op: ctc_loss, backend: tensorflow, dtype: float32, quantity: grad:log_probs, case: costly-labels, budget_used: 470}
  - {op: ctc_loss, backend: tensorflow, dtype: bfloat16, quantity: value, case: costly-labels, budget_used: 21}
  - {op: ctc_loss, backend: tensorflow, dtype: float16, quantity: value, case: costly-labels, budget_used: 170}
  - {op: ctc_loss, backend: tensorflow, dtype: float32, quantity: value, case: costly-labels, budget_used: 3.9e+04}
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: hard/impossible, budget_used: .inf, failed: 3}
  - {op: ctc_loss, backend: tensorflow, dtype: float32, quantity: value, case: no-path, budget_used: .inf, failed: 1}
- reason: "The labels' logits are picked by a one-hot product, so one class at -inf makes the CTC loss NaN."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: grad:log_probs, case: hard/masked, budget_used: .inf, failed: 700}
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: hard/masked, budget_used: .inf, failed: 5}
- reason: "Frames past a sequence's length are multiplied by 0, so NaN or -inf there makes its loss NaN."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: grad:log_probs, case: rare/nan-padding, budget_used: .inf, failed: 560}
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: rare/nan-padding, budget_used: .inf, failed: 4}
- reason: "With sparse labels, the CTC recursion calls float32's exp and log1p, also for float64 input."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: float64, quantity: grad:log_probs, case: [concatenated/blanks, concatenated/impossible, concatenated/masked, concatenated/repeats], budget_used: 6.8e+05}
  - {op: ctc_loss, backend: tensorflow, dtype: float64, quantity: value, case: [concatenated/blanks, concatenated/impossible, concatenated/masked, concatenated/repeats], budget_used: 1.8e+05}
- reason: "With sparse labels, the softmax is taken before its logarithm, so a label 88 below the largest logit makes the CTC loss infinite."
  versions: {tensorflow: "2.22.1"}
  report: "tensorflow/tensorflow#55405"
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: grad:log_probs, case: concatenated/blanks, budget_used: 4200}
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32], quantity: value, case: concatenated/blanks, budget_used: .inf, failed: 5}
- reason: "With sparse labels, an empty target raises."
  versions: {tensorflow: "2.22.1"}
  report: "tensorflow/tensorflow#55328"
  rows:
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: concatenated/empty-targets, verdict: error, budget_used: .inf}
  - {op: ctc_loss, backend: tensorflow, dtype: [float16, bfloat16, float32, float64], quantity: value, case: concatenated/empty-targets, verdict: error, budget_used: .inf}
- reason: "A mean in float16 holds the sum and the count in float16, which overflow past 65,504."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: poisson_nll_loss, backend: tensorflow, dtype: float16, quantity: grad:input, case: [long/constant, long/tail], budget_used: 1.2e+02}
  - {op: poisson_nll_loss, backend: tensorflow, dtype: float16, quantity: value, case: long/tail, budget_used: 1.3e+02}
  - {op: poisson_nll_loss, backend: tensorflow, dtype: float16, quantity: value, case: long/constant, budget_used: .inf, failed: 1}
- reason: "Softsign is inf/inf at an infinite input, which is NaN, and not the limit ±1."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: softsign, backend: tensorflow, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: tensorflow, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
- reason: "exp(x) - 1 cancels just below zero."
  versions: {tensorflow: "2.22.1"}
  rows:
  - {op: selu, backend: tensorflow, dtype: bfloat16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 35}
  - {op: selu, backend: tensorflow, dtype: float16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 2.2e+02}
  - {op: selu, backend: tensorflow, dtype: float32, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.3e+05}
  - {op: selu, backend: tensorflow, dtype: float64, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 2.9e+14}
