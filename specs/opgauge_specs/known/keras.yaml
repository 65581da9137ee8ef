# Faults of keras. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: cross_entropy, backend: keras, dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: soft-targets/masked, budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "The sum of an empty batch's losses is an empty array, not 0."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: cross_entropy, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: [value, grad:input], case: empty-sum, budget_used: .inf, faults: {kind: wrong-shape, detail: "returns an array where the reduction gives a scalar"}}
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: log_softmax, backend: keras, dtype: float16, quantity: value, case: [log-softmax-fp16-vocab, vocabulary/flat], budget_used: .inf, failed: 131075}
  - {op: softmax, backend: keras, dtype: float16, quantity: value, case: vocabulary/flat, budget_used: 19}
- reason: "With oneDNN, the softmax of a row that holds a NaN is 0 at most other classes, not NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: softmax, backend: keras, dtype: [bfloat16, float32], quantity: value, case: spoilt-rows/nan, budget_used: .inf, failed: 858}
- reason: "The gradient sums the upstream, or the exponentials, in float16, which overflows on a long row."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: log_softmax, backend: keras, dtype: float16, quantity: grad:input, case: [log-softmax-fp16-grad, log-softmax-fp16-vocab, masked-vocabulary, vocabulary/flat, vocabulary/near-flat, vocabulary/tail], budget_used: .inf, failed: 131075}
- reason: "The gradient of softplus divides by 1 + exp(-x) in float16, which overflows, so the tail below -11.09 is 0."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: mish, backend: keras, dtype: float16, quantity: grad:input, case: sweep, budget_used: 19}
  - {op: mish, backend: keras, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/saturating], budget_used: 27}
  - {op: softplus, backend: keras, dtype: float16, quantity: grad:input, case: [every-value, high-threshold, values/exp-limits, values/magnitudes, values/saturating], budget_used: 29}
  - {op: softplus, backend: keras, dtype: float16, quantity: grad:input, case: sweep, budget_used: 18}
- reason: "TensorFlow rounds the slope to float32, also for float64 input."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: leaky_relu, backend: keras, dtype: float64, quantity: [value, grad:input], case: [curve, every-value, layouts, long, shapes, slope, slopes/magnitudes, slopes/normal, slopes/special, values/exp-limits, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 1.2e+07}
- reason: "exp(x) - 1 cancels just below zero."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: elu, backend: keras, dtype: float16, quantity: value, case: [alphas/magnitudes, alphas/normal, alphas/special, elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 4e+02}
  - {op: elu, backend: keras, dtype: float16, quantity: value, case: sweep, budget_used: 4e+02}
  - {op: elu, backend: keras, dtype: bfloat16, quantity: value, case: [alphas/magnitudes, alphas/normal, alphas/special, elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 81}
  - {op: elu, backend: keras, dtype: bfloat16, quantity: value, case: sweep, budget_used: 81}
  - {op: elu, backend: keras, dtype: float32, quantity: value, case: [alphas/magnitudes, alphas/normal, alphas/special, elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 5.5e+05}
  - {op: elu, backend: keras, dtype: float32, quantity: value, case: sweep, budget_used: 5.5e+05}
  - {op: elu, backend: keras, dtype: float64, quantity: value, case: [alphas/magnitudes, alphas/normal, alphas/special, elu-compiled-vector-path, elu-tiny-negative, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 3e+14}
- reason: "TensorFlow rounds GELU's constants to float32, also for float64 input."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: keras, dtype: float64, quantity: grad:input, case: [layouts, long, shapes, tanh-form/near-zero, tanh-form/normal, tanh-form/saturating, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 1.3e+06}
  - {op: gelu, backend: keras, dtype: float64, quantity: value, case: [every-value, layouts, long, shapes, tanh-form/magnitudes, tanh-form/near-zero, tanh-form/normal, tanh-form/saturating, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 1.2e+06}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: keras, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, gelu-inf], budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras, dtype: [float16, bfloat16, float32], quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: gelu, backend: keras, dtype: float64, quantity: value, case: [shapes/special, tanh-form/special, values/special], budget_used: .inf, failed: 947}
  - {op: mish, backend: keras, dtype: [float16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: mish, backend: keras, dtype: bfloat16, quantity: value, case: [every-value, sweep], budget_used: .inf, failed: 28}
  - {op: mish, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: keras, dtype: [float16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: silu, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: every-value, budget_used: .inf, failed: 1}
  - {op: silu, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special, values/special], budget_used: .inf, failed: 316}
  - {op: silu, backend: keras, dtype: [float16, bfloat16, float32], quantity: value, case: sweep, budget_used: .inf, failed: 1}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: gelu, backend: keras, dtype: float16, quantity: grad:input, case: [every-value, shapes/special, values/magnitudes, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: keras, dtype: float16, quantity: grad:input, case: [tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 496}
  - {op: gelu, backend: keras, dtype: [bfloat16, float32], quantity: grad:input, case: [every-value, shapes/special, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: keras, dtype: [bfloat16, float32], quantity: grad:input, case: tanh-form/magnitudes, budget_used: .inf, failed: 608}
  - {op: gelu, backend: keras, dtype: [bfloat16, float32], quantity: grad:input, case: tanh-form/special, budget_used: .inf, failed: 382}
  - {op: gelu, backend: keras, dtype: [bfloat16, float32], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 4}
  - {op: gelu, backend: keras, dtype: float64, quantity: grad:input, case: [every-value, shapes/special, tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 773}
  - {op: gelu, backend: keras, dtype: float64, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 30}
  - {op: gelu, backend: keras, dtype: float64, quantity: grad:input, case: values/special, budget_used: .inf, failed: 418}
  - {op: mish, backend: keras, dtype: float16, quantity: grad:input, case: every-value, budget_used: .inf, failed: 741}
  - {op: mish, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [shapes/special, values/special], budget_used: .inf, failed: 206}
  - {op: mish, backend: keras, dtype: float16, quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 23}
  - {op: mish, backend: keras, dtype: [bfloat16, float32], quantity: grad:input, case: every-value, budget_used: .inf, failed: 52}
  - {op: mish, backend: keras, dtype: [bfloat16, float32, float64], quantity: grad:input, case: values/magnitudes, budget_used: .inf, failed: 3}
  - {op: mish, backend: keras, dtype: float64, quantity: grad:input, case: every-value, budget_used: .inf, failed: 8}
- reason: "The softplus is exp(x) below log(eps) + 2, which is too early: it is up to 3% too large in bfloat16."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: logsigmoid, backend: keras, dtype: bfloat16, quantity: value, case: [every-value, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.8}
  - {op: mish, backend: keras, dtype: bfloat16, quantity: value, case: [layouts, long, shapes/normal, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 1.6}
  - {op: softplus, backend: keras, dtype: bfloat16, quantity: value, case: [every-value, high-threshold, layouts, long, shapes, sweep, values/exp-limits, values/magnitudes, values/normal, values/saturating], budget_used: 4.8}
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: cross_entropy, backend: keras:jax, dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [soft-targets/masked/target=one-hot, soft-targets/masked/target=probabilities], budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: gelu, backend: keras:jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, shapes/special/7, sweep], budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras:jax, dtype: float32, quantity: value, case: [gelu-inf, shapes/special/7], budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras:jax, dtype: float64, quantity: value, case: shapes/special/7, budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: gelu, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1x4099, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: keras:jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, sweep], budget_used: .inf, failed: 1}
  - {op: mish, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: mish, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 316}
  - {op: silu, backend: keras:jax, dtype: bfloat16, quantity: value, case: [every-value, shapes/special/7, sweep], budget_used: .inf, failed: 1}
  - {op: silu, backend: keras:jax, dtype: [float16, float32, float64], quantity: value, case: shapes/special/7, budget_used: .inf, failed: 1}
  - {op: silu, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: value, case: [every-value, shapes/special/1x4099, sweep, values/special], budget_used: .inf, failed: 473}
  - {op: silu, backend: keras:jax, dtype: [bfloat16, float32, float64], quantity: value, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 315}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: gelu, backend: keras:jax, dtype: float64, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 6}
  - {op: gelu, backend: keras:jax, dtype: float32, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, values/magnitudes], budget_used: .inf, failed: 6}
  - {op: gelu, backend: keras:jax, dtype: bfloat16, quantity: grad:input, case: [every-value, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, values/magnitudes], budget_used: .inf, failed: 6}
  - {op: gelu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 6}
  - {op: gelu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [every-value, shapes/special/1x4099, values/magnitudes, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: keras:jax, dtype: bfloat16, quantity: grad:input, case: [shapes/special/1025, shapes/special/1x4099, values/special], budget_used: .inf, failed: 54}
  - {op: gelu, backend: keras:jax, dtype: [float32, float64], quantity: grad:input, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 55}
  - {op: gelu, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 616}
  - {op: mish, backend: keras:jax, dtype: float64, quantity: grad:input, case: [every-value, shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:jax, dtype: bfloat16, quantity: grad:input, case: [shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:jax, dtype: float16, quantity: grad:input, case: [shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/7], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:jax, dtype: float32, quantity: grad:input, case: [shapes/special/1, shapes/special/2x64, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 9}
  - {op: mish, backend: keras:jax, dtype: float32, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/2x3x5x7, shapes/special/3x5x17], budget_used: .inf, failed: 48}
  - {op: mish, backend: keras:jax, dtype: bfloat16, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/3x5x17], budget_used: .inf, failed: 51}
  - {op: mish, backend: keras:jax, dtype: float64, quantity: grad:input, case: [shapes/special/1025, shapes/special/3x5x17], budget_used: .inf, failed: 45}
  - {op: mish, backend: keras:jax, dtype: float16, quantity: grad:input, case: [shapes/special/1025, shapes/special/3x5x17, values/magnitudes], budget_used: .inf, failed: 45}
  - {op: mish, backend: keras:jax, dtype: float16, quantity: grad:input, case: [every-value, shapes/special/1x4099, values/special], budget_used: .inf, failed: 410}
  - {op: mish, backend: keras:jax, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 206}
  - {op: silu, backend: keras:jax, dtype: float64, quantity: grad:input, case: [every-value, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 3}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: grad:input, case: shapes/special/7, budget_used: .inf, failed: 2}
  - {op: silu, backend: keras:jax, dtype: [bfloat16, float32], quantity: grad:input, case: [shapes/special/7, values/magnitudes], budget_used: .inf, failed: 4}
  - {op: silu, backend: keras:jax, dtype: [bfloat16, float32], quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 58}
  - {op: silu, backend: keras:jax, dtype: float64, quantity: grad:input, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 47}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, values/magnitudes], budget_used: .inf, failed: 47}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [every-value, shapes/special/1x4099, values/special], budget_used: .inf, failed: 722}
  - {op: silu, backend: keras:jax, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 182}
- reason: "The gradient divides by the square of the row's sum, which float16 cannot hold."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: softmax, backend: keras:jax, dtype: float16, quantity: grad:input, case: vocabulary/near-flat, budget_used: 4.7}
  - {op: softmax, backend: keras:jax, dtype: float16, quantity: grad:input, case: blocks/near-flat, budget_used: 21}
- reason: "The gradient sums the upstream, or the exponentials, in float16, which overflows on a long row."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: log_softmax, backend: keras:jax, dtype: float16, quantity: grad:input, case: [log-softmax-fp16-grad, log-softmax-fp16-vocab, masked-vocabulary], budget_used: .inf, failed: 80000}
  - {op: log_softmax, backend: keras:jax, dtype: float16, quantity: grad:input, case: [vocabulary/flat, vocabulary/near-flat, vocabulary/tail], budget_used: .inf, failed: 131075}
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: log_softmax, backend: keras:jax, dtype: float16, quantity: value, case: log-softmax-fp16-vocab, budget_used: .inf, failed: 70000}
  - {op: log_softmax, backend: keras:jax, dtype: float16, quantity: value, case: vocabulary/flat, budget_used: .inf, failed: 131075}
  - {op: softmax, backend: keras:jax, dtype: float16, quantity: value, case: vocabulary/flat, budget_used: 18}
- reason: "The sum of an empty batch's losses is an empty array, not 0."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: cross_entropy, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: empty-sum, budget_used: .inf, faults: {kind: wrong-shape, detail: "returns an array where the reduction gives a scalar"}}
  - {op: cross_entropy, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: empty-sum, budget_used: .inf, faults: {kind: wrong-shape, detail: "returns an array where the reduction gives a scalar"}}
- reason: "XLA computes 1/(1 + exp(-x)) in float16, where exp overflows, so the tail below -11.09 is 0."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: sigmoid, backend: keras:jax, dtype: float16, quantity: grad:input, case: [every-value, sweep, values/exp-limits, values/magnitudes, values/saturating], budget_used: 80}
  - {op: sigmoid, backend: keras:jax, dtype: float16, quantity: value, case: [every-value, sweep, values/exp-limits, values/magnitudes, values/saturating], budget_used: 1.1e+02}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [sweep, values/exp-limits, values/saturating], budget_used: 24}
  - {op: silu, backend: keras:jax, dtype: float16, quantity: value, case: [values/exp-limits, values/magnitudes, values/saturating], budget_used: 37}
- reason: "A class with a -inf logit and a zero target gives 0·inf, so the loss for probability targets is NaN."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: cross_entropy, backend: keras:torch, dtype: float32, quantity: value, case: ce-masked-class, budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [soft-targets/masked/target=one-hot, soft-targets/masked/target=probabilities], budget_used: .inf, failed: 37}
- reason: "An infinite logit that is right gives NaN, not the limit 0."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: gelu, backend: keras:torch, dtype: float16, quantity: value, case: [every-value, shapes/special/7, sweep], budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras:torch, dtype: [bfloat16, float32, float64], quantity: value, case: shapes/special/7, budget_used: .inf, failed: 1}
  - {op: gelu, backend: keras:torch, dtype: [float16, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: gelu, backend: keras:torch, dtype: [bfloat16, float32], quantity: value, case: [shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 40}
  - {op: gelu, backend: keras:torch, dtype: [bfloat16, float32], quantity: value, case: [every-value, shapes/special/1025, shapes/special/1x4099, tanh-form/special, values/special], budget_used: .inf, failed: 632}
  - {op: gelu, backend: keras:torch, dtype: [float16, float64], quantity: value, case: [shapes/special/1x4099, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: keras:torch, dtype: [float16, bfloat16], quantity: value, case: [every-value, sweep], budget_used: .inf, failed: 1}
  - {op: mish, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: mish, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 316}
  - {op: silu, backend: keras:torch, dtype: [float16, bfloat16], quantity: value, case: [every-value, shapes/special/7, sweep], budget_used: .inf, failed: 1}
  - {op: silu, backend: keras:torch, dtype: [float32, float64], quantity: value, case: shapes/special/7, budget_used: .inf, failed: 1}
  - {op: silu, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17], budget_used: .inf, failed: 79}
  - {op: silu, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 315}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: gelu, backend: keras:torch, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [tanh-form/magnitudes, tanh-form/special], budget_used: .inf, failed: 608}
  - {op: mish, backend: keras:torch, dtype: float64, quantity: grad:input, case: [every-value, shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:torch, dtype: bfloat16, quantity: grad:input, case: [shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:torch, dtype: float16, quantity: grad:input, case: [shapes/special/1, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/7], budget_used: .inf, failed: 8}
  - {op: mish, backend: keras:torch, dtype: float32, quantity: grad:input, case: [shapes/special/1, shapes/special/2x64, shapes/special/7, values/magnitudes], budget_used: .inf, failed: 9}
  - {op: mish, backend: keras:torch, dtype: float32, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/2x3x5x7, shapes/special/3x5x17], budget_used: .inf, failed: 48}
  - {op: mish, backend: keras:torch, dtype: bfloat16, quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/3x5x17], budget_used: .inf, failed: 51}
  - {op: mish, backend: keras:torch, dtype: float64, quantity: grad:input, case: [shapes/special/1025, shapes/special/3x5x17], budget_used: .inf, failed: 45}
  - {op: mish, backend: keras:torch, dtype: float16, quantity: grad:input, case: [shapes/special/1025, shapes/special/3x5x17, values/magnitudes], budget_used: .inf, failed: 45}
  - {op: mish, backend: keras:torch, dtype: float16, quantity: grad:input, case: [every-value, shapes/special/1x4099, values/special], budget_used: .inf, failed: 410}
  - {op: mish, backend: keras:torch, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [shapes/special/1x4099, values/special], budget_used: .inf, failed: 206}
- reason: "On torch, Keras inherits a threshold of 20, above which the softplus is x."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: softplus, backend: keras:torch, dtype: float64, quantity: grad:input, case: [every-value, values], budget_used: 2.7e+04}
  - {op: softplus, backend: keras:torch, dtype: float64, quantity: value, case: every-value, budget_used: 6.5e+03}
  - {op: softplus, backend: keras:torch, dtype: float64, quantity: value, case: values, budget_used: 1.4e+04}
- reason: "On torch, Keras rounds the bounds of its clip to float32, also for float64 input."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: grad:input, case: [log-target/peaked, log-target/sparse, values/peaked/reduction=mean, values/peaked/reduction=none, values/sparse/reduction=mean, values/sparse/reduction=none], budget_used: 3.3e+06}
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: value, case: [values/peaked/reduction=mean, values/sparse/reduction=mean], budget_used: 6.1}
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: value, case: sum/tail, budget_used: 50}
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: value, case: [sum/magnitudes, values/magnitudes/reduction=mean, values/wide/reduction=mean], budget_used: 3.8e+04}
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: value, case: [errors, long-elements, values/magnitudes/reduction=none, values/wide/reduction=none], budget_used: 1.8e+05}
  - {op: kl_div, backend: keras:torch, dtype: float64, quantity: value, case: [log-target/peaked, log-target/sparse, values/peaked/reduction=none, values/sparse/reduction=none], budget_used: 2.8e+06}
- reason: "The sum of an empty batch's losses is an empty array, not 0."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: cross_entropy, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: empty-sum, budget_used: .inf, faults: {kind: wrong-shape, detail: "returns an array where the reduction gives a scalar"}}
  - {op: cross_entropy, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: value, case: empty-sum, budget_used: .inf, faults: {kind: wrong-shape, detail: "returns an array where the reduction gives a scalar"}}
- reason: "With AVX-512, oneDNN's GELU overflows above half of the largest float, and is NaN at +inf."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: gelu, backend: keras:torch, dtype: float32, quantity: value, case: [gelu-huge-finite, gelu-inf, values/magnitudes], budget_used: .inf, failed: 4}
  - {op: gelu, backend: keras:torch, dtype: bfloat16, quantity: value, case: values/magnitudes, budget_used: .inf, failed: 4}
  - {op: gelu, backend: keras:torch, dtype: bfloat16, quantity: value, case: sweep, budget_used: .inf, failed: 128}
- reason: "-1e5 stands for log 0, so a target that has no alignment gets a loss near 100,000, not infinity."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: ctc_loss, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: hard/impossible, budget_used: .inf, failed: 3}
  - {op: ctc_loss, backend: keras:jax, dtype: float32, quantity: value, case: no-path, budget_used: .inf, failed: 1}
- reason: "With padded labels, -707 stands for log 0, so a target that has no alignment, or whose labels cost more than that, gets a loss that is too small."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: keras, dtype: bfloat16, quantity: grad:log_probs, case: costly-labels, budget_used: 2.7}
  - {op: ctc_loss, backend: keras, dtype: float16, quantity: grad:log_probs, case: costly-labels, budget_used: 17}
  - {op: ctc_loss, backend: keras, dtype: float32, quantity: grad:log_probs, case: costly-labels, budget_used: 470}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: grad:log_probs, case: costly-labels, budget_used: 2.6e+11}
  - {op: ctc_loss, backend: keras, dtype: bfloat16, quantity: value, case: costly-labels, budget_used: 21}
  - {op: ctc_loss, backend: keras, dtype: float16, quantity: value, case: costly-labels, budget_used: 170}
  - {op: ctc_loss, backend: keras, dtype: float32, quantity: value, case: costly-labels, budget_used: 3.9e+04}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: value, case: costly-labels, budget_used: 2.1e+13}
  - {op: ctc_loss, backend: keras, dtype: [float16, bfloat16, float32], quantity: value, case: hard/impossible, budget_used: .inf, failed: 3}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: value, case: hard/impossible, budget_used: .inf, failed: 5}
  - {op: ctc_loss, backend: keras, dtype: float32, quantity: value, case: no-path, budget_used: .inf, failed: 1}
- reason: "The labels' logits are picked by a one-hot product, so one class at -inf makes the CTC loss NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1", jax: "0.10.2"}
  rows:
  - {op: ctc_loss, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: hard/masked, budget_used: .inf, failed: 700}
  - {op: ctc_loss, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: hard/masked, budget_used: .inf, failed: 5}
  - {op: ctc_loss, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: hard/masked, budget_used: .inf, failed: 700}
  - {op: ctc_loss, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: hard/masked, budget_used: .inf, failed: 5}
- reason: "The CTC gradient is NaN, not 0, at a log-probability of -inf."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: ctc_loss, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: hard/masked, budget_used: .inf, failed: 560}
- reason: "Masks of the dtype's minimum add up to -inf along a path and meet a 0, so the CTC loss is NaN."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: ctc_loss, backend: keras:jax, dtype: [bfloat16, float32, float64], quantity: grad:log_probs, case: rare/finite-masks, budget_used: .inf, failed: 280}
  - {op: ctc_loss, backend: keras:jax, dtype: [bfloat16, float32, float64], quantity: value, case: rare/finite-masks, budget_used: .inf, failed: 2}
- reason: "Frames past a sequence's length are multiplied by 0, so NaN or -inf there makes its loss NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1", jax: "0.10.2"}
  rows:
  - {op: ctc_loss, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: rare/nan-padding, budget_used: .inf, failed: 700}
  - {op: ctc_loss, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: rare/nan-padding, budget_used: .inf, failed: 5}
  - {op: ctc_loss, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: rare/nan-padding, budget_used: .inf, failed: 560}
  - {op: ctc_loss, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: rare/nan-padding, budget_used: .inf, failed: 4}
- reason: "On torch, Keras normalises the frames past a sequence's length too, so NaN or -inf there gets NaN gradients, not 0."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: ctc_loss, backend: keras:torch, dtype: [float16, bfloat16, float32, float64], quantity: grad:log_probs, case: rare/nan-padding, budget_used: .inf, failed: 196}
- reason: "On TensorFlow, Keras computes a float64 CTC loss in float32."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: grad:log_probs, case: [blank/repeats/blank=0, blank/repeats/blank=3, blank/repeats/blank=6, hard/confident, hard/impossible, hard/junk-padding, hard/repeats, hard/tight, hard/unnormalised, layouts/padded, layouts/permuted, layouts/transposed, mean, rare/empty-targets, rare/flat, rare/nan, rare/wide, shapes/13x5, shapes/1x1x3, shapes/7x2x1031, shapes/7x7x5, values/normal], budget_used: 2.2e+07}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: grad:log_probs, case: rare/finite-masks, budget_used: .inf, failed: 617}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: value, case: [blank/repeats/blank=0, blank/repeats/blank=3, blank/repeats/blank=6, hard/confident, hard/junk-padding, hard/repeats, hard/tight, hard/unnormalised, layouts/padded, layouts/permuted, layouts/transposed, mean, rare/empty-targets, rare/flat, rare/nan, rare/wide, shapes/13x5, shapes/1x1x3, shapes/7x2x1031, shapes/7x7x5, values/normal], budget_used: 1.6e+07}
  - {op: ctc_loss, backend: keras, dtype: float64, quantity: value, case: rare/finite-masks, budget_used: .inf, failed: 5}
- reason: "The gradient of softsign squares 1 + |x|, which overflows: from 256 in float16, it is 1/|x| and not 1/x²."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: softsign, backend: keras:jax, dtype: float16, quantity: grad:input, case: [every-value, values/magnitudes], budget_used: 72}
- reason: "Softsign is inf/inf at an infinite input, which is NaN, and not the limit ±1."
  versions: {keras: "3.16.0", jax: "0.10.2", tensorflow: "2.22.1", torch: "2.13.0"}
  rows:
  - {op: softsign, backend: keras, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: keras, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
  - {op: softsign, backend: keras:jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: keras:jax, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
  - {op: softsign, backend: keras:torch, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: keras:torch, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
- reason: "exp(x) - 1 cancels just below zero."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: selu, backend: keras, dtype: bfloat16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 35}
  - {op: selu, backend: keras, dtype: float16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 2.2e+02}
  - {op: selu, backend: keras, dtype: float32, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.3e+05}
  - {op: selu, backend: keras, dtype: float64, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 2.9e+14}
- reason: "The gradient of CELU at 0 is 2, as both its maximum and its minimum pass one at a tie."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: celu, backend: keras, dtype: bfloat16, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/magnitudes, values/special], budget_used: 1.7e+02}
  - {op: celu, backend: keras, dtype: float16, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/special], budget_used: 1.4e+03}
  - {op: celu, backend: keras, dtype: float32, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/magnitudes, values/special], budget_used: 5.3e+05}
  - {op: celu, backend: keras, dtype: float64, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/magnitudes, values/special], budget_used: 2.9e+14}
- reason: "torch's backward pass rounds its constant, 1/6 or alpha, to float32, also for float64 input."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: celu, backend: keras:torch, dtype: float64, quantity: grad:input, case: [alphas/near-zero/alpha=0.3, alphas/normal/alpha=0.3, alphas/special/alpha=0.3], budget_used: 1.2e+07}
  - {op: hardsigmoid, backend: keras:torch, dtype: float64, quantity: grad:input, case: [every-value, layouts, long, shapes, values/kinks, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 8.4e+06}
- reason: "For huge inputs a product in the gradient overflows and meets a 0, which gives NaN."
  versions: {keras: "3.16.0", tensorflow: "2.22.1"}
  rows:
  - {op: hardswish, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [every-value, values/magnitudes, values/special], budget_used: .inf, failed: 425}
- reason: "Hardswish multiplies before it divides by 6, which overflows above a sixth of the largest float."
  versions: {keras: "3.16.0", torch: "2.13.0"}
  rows:
  - {op: hardswish, backend: keras:torch, dtype: [bfloat16, float32, float64], quantity: value, case: [every-value, values/magnitudes], budget_used: .inf, failed: 342}
- reason: "At -inf the gate is 0, and 0·inf gives NaN, not the limit 0."
  versions: {keras: "3.16.0", jax: "0.10.2", tensorflow: "2.22.1", torch: "2.13.0"}
  rows:
  - {op: hardswish, backend: keras, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 191}
  - {op: hardswish, backend: keras, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
  - {op: hardswish, backend: keras:jax, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 191}
  - {op: hardswish, backend: keras:jax, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
  - {op: hardswish, backend: keras:torch, dtype: [bfloat16, float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
  - {op: hardswish, backend: keras:torch, dtype: float16, quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 191}
- reason: "A NaN fails the comparison with the threshold, and comes out as 0 or as the replacement."
  versions: {keras: "3.16.0", jax: "0.10.2", tensorflow: "2.22.1"}
  rows:
  - {op: hardshrink, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
  - {op: hardshrink, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
  - {op: softshrink, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
  - {op: softshrink, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
  - {op: threshold, backend: keras, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, thresholds/special/threshold=-2/value=-7.1, thresholds/special/threshold=0.3/value=-7.1, values/special], budget_used: .inf, failed: 2046}
  - {op: threshold, backend: keras:jax, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, thresholds/special/threshold=-2/value=-7.1, thresholds/special/threshold=0.3/value=-7.1, values/special], budget_used: .inf, failed: 2046}
- reason: "XLA computes 1/(1 + exp(-x)) in float16, where exp overflows, so the tail below -11.09 is 0."
  versions: {keras: "3.16.0", jax: "0.10.2"}
  rows:
  - {op: glu, backend: keras:jax, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 30}
  - {op: glu, backend: keras:jax, dtype: float16, quantity: value, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 40}
