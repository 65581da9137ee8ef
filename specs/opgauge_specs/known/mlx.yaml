# Faults of mlx. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "nn.log_softmax corrupts memory and crashes along an axis of length 1, unless compilation is turned off."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: log_softmax, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [shapes/normal/3x1, shapes/offset-down/3x1], verdict: error, budget_used: .inf}
  - {op: log_softmax, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [shapes/normal/3x1, shapes/offset-down/3x1], verdict: error, budget_used: .inf}
- reason: "mx.softmax sums in the 16-bit dtype unless it is told `precise=True`, so that 6,000 zeros in bfloat16 give a total of 23.4."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: softmax, backend: mlx, dtype: bfloat16, quantity: grad:input, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, masked-vocabulary, shapes/normal/2x1024, softmax-bf16-long-axis, vocabulary/flat, vocabulary/near-flat], budget_used: 6.3e+04}
  - {op: softmax, backend: mlx, dtype: float16, quantity: grad:input, case: [blocks/masked, blocks/near-flat, blocks/ramp, masked-vocabulary, shapes/normal/1025, shapes/normal/2x1024, vocabulary/flat, vocabulary/near-flat], budget_used: 2.6e+03}
  - {op: softmax, backend: mlx, dtype: bfloat16, quantity: value, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, layouts/37x67/permuted/dim=-1, masked-vocabulary, rows/dominant, rows/normal, rows/row-offsets, shapes/normal/1025, shapes/normal/2x1024, shapes/normal/3x129, shapes/offset-down/1025, shapes/offset-down/2x1024, softmax-bf16-long-axis, spoilt-rows/nan, vocabulary/flat, vocabulary/near-flat], budget_used: 1.5e+04}
  - {op: softmax, backend: mlx, dtype: float16, quantity: value, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, layouts/37x67/sliced/dim=1, layouts/37x67/transposed/dim=-1, layouts/37x67/transposed/dim=1, masked-vocabulary, rows/dominant, rows/magnitudes, rows/offset-down, rows/offset-up, rows/row-offsets, shapes/normal/1025, shapes/normal/2x1024, shapes/normal/3x129, shapes/offset-down/1025, shapes/offset-down/2x1024, shapes/offset-down/2x64, shapes/offset-down/3x129, vocabulary/flat, vocabulary/near-flat], budget_used: 1.2e+03}
- reason: "mx.mean rounds the sum to float16 before it divides, which overflows past 65,504."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: binary_cross_entropy, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant], budget_used: .inf, failed: 1}
  - {op: binary_cross_entropy_with_logits, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant, values/magnitudes/reduction=mean], budget_used: .inf, failed: 1}
  - {op: cross_entropy, backend: mlx, dtype: float16, quantity: value, case: [batch/constant, ce-fp16-mean-overflow, smoothing/magnitudes/reduction=none], budget_used: .inf, failed: 1}
  - {op: huber_loss, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant, values/huge/reduction=mean, values/magnitudes/reduction=mean], budget_used: .inf, failed: 1}
  - {op: l1_loss, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant, values/huge/reduction=mean, values/magnitudes/reduction=mean], budget_used: .inf, failed: 1}
  - {op: mse_loss, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant, mse-fp16-mean, values/huge/reduction=mean, values/magnitudes/reduction=mean], budget_used: .inf, failed: 1}
  - {op: nll_loss, backend: mlx, dtype: float16, quantity: value, case: batch/constant, budget_used: .inf, failed: 1}
  - {op: smooth_l1_loss, backend: mlx, dtype: float16, quantity: value, case: [long-random, long/constant, values/huge/reduction=mean, values/magnitudes/reduction=mean], budget_used: .inf, failed: 1}
- reason: "mx.mean lets rounding errors pile up in float32, so a mean of 3,000,000 equal losses is 3% off."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: cross_entropy, backend: mlx, dtype: float32, quantity: value, case: ce-fp32-long-mean, budget_used: 2.9}
- reason: "The gradient of nn.log_softmax rounds the sum of the upstream to float16, which overflows on a long row."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: log_softmax, backend: mlx, dtype: float16, quantity: grad:input, case: [log-softmax-fp16-grad, log-softmax-fp16-vocab, masked-vocabulary, vocabulary/flat, vocabulary/near-flat, vocabulary/tail], budget_used: .inf, failed: 131075}
- reason: "mx.sigmoid, which is also the gradient of softplus, is 0 below -11.09 in float16, where exp(-x) overflows."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: mish, backend: mlx, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/saturating], budget_used: 26}
  - {op: mish, backend: mlx, dtype: float16, quantity: grad:input, case: sweep, budget_used: 18}
  - {op: sigmoid, backend: mlx, dtype: float16, quantity: grad:input, case: [every-value, values/exp-limits, values/magnitudes, values/saturating], budget_used: 80}
  - {op: sigmoid, backend: mlx, dtype: float16, quantity: grad:input, case: sweep, budget_used: 55}
  - {op: sigmoid, backend: mlx, dtype: float16, quantity: value, case: [every-value, values/exp-limits, values/magnitudes, values/saturating], budget_used: 1.1e+02}
  - {op: sigmoid, backend: mlx, dtype: float16, quantity: value, case: sweep, budget_used: 1.1e+02}
  - {op: silu, backend: mlx, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/saturating], budget_used: 24}
  - {op: silu, backend: mlx, dtype: float16, quantity: grad:input, case: sweep, budget_used: 16}
  - {op: silu, backend: mlx, dtype: float16, quantity: value, case: [values/exp-limits, values/magnitudes, values/saturating], budget_used: 37}
  - {op: softplus, backend: mlx, dtype: float16, quantity: grad:input, case: [every-value, high-threshold, values/exp-limits, values/magnitudes, values/saturating], budget_used: 29}
  - {op: softplus, backend: mlx, dtype: float16, quantity: grad:input, case: sweep, budget_used: 18}
- reason: "mx.exp and mx.sigmoid are up to 31 float32 epsilons off between -80 and -40."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: kl_div, backend: mlx, dtype: float32, quantity: grad:input, case: log-target/peaked, budget_used: 1.9}
  - {op: kl_div, backend: mlx, dtype: float32, quantity: value, case: log-target/peaked, budget_used: 1.7}
  - {op: mish, backend: mlx, dtype: float32, quantity: grad:input, case: values/exp-limits, budget_used: 1.7}
  - {op: silu, backend: mlx, dtype: float32, quantity: grad:input, case: values/exp-limits, budget_used: 1.7}
- reason: "nn.elu computes exp(x) - 1, which cancels just below zero."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: elu, backend: mlx, dtype: bfloat16, quantity: value, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/normal/alpha=-1.5, alphas/normal/alpha=0.3, alphas/normal/alpha=2.5, every-value, layouts/2x3x5x7/padded, layouts/2x3x5x7/permuted, layouts/2x3x5x7/sliced, layouts/2x3x5x7/transposed, layouts/37x67/padded, layouts/37x67/permuted, layouts/37x67/sliced, layouts/37x67/transposed, long, shapes/normal/1025, shapes/normal/1x4099, shapes/normal/2x3x5x7, shapes/normal/2x64, shapes/normal/3x5x17, shapes/normal/7, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 81}
  - {op: elu, backend: mlx, dtype: float16, quantity: value, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/normal/alpha=-1.5, alphas/normal/alpha=0.3, alphas/normal/alpha=2.5, alphas/special/alpha=-1.5, alphas/special/alpha=0.3, alphas/special/alpha=2.5, every-value, layouts/2x3x5x7/padded, layouts/2x3x5x7/permuted, layouts/2x3x5x7/sliced, layouts/2x3x5x7/transposed, layouts/37x67/padded, layouts/37x67/permuted, layouts/37x67/sliced, layouts/37x67/transposed, long, shapes/normal/1025, shapes/normal/1x4099, shapes/normal/2x3x5x7, shapes/normal/2x64, shapes/normal/3x5x17, shapes/special/1, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, shapes/special/7, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 4.0e+02}
  - {op: elu, backend: mlx, dtype: float32, quantity: value, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/normal/alpha=-1.5, alphas/normal/alpha=0.3, alphas/normal/alpha=2.5, elu-compiled-vector-path, elu-tiny-negative, every-value, layouts/2x3x5x7/padded, layouts/2x3x5x7/permuted, layouts/2x3x5x7/sliced, layouts/2x3x5x7/transposed, layouts/37x67/padded, layouts/37x67/permuted, layouts/37x67/sliced, layouts/37x67/transposed, long, shapes/normal/1025, shapes/normal/1x4099, shapes/normal/2x3x5x7, shapes/normal/2x64, shapes/normal/3x5x17, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.2e+05}
  - {op: elu, backend: mlx, dtype: float64, quantity: value, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/normal/alpha=-1.5, alphas/normal/alpha=0.3, alphas/normal/alpha=2.5, every-value, layouts/2x3x5x7/padded, layouts/2x3x5x7/permuted, layouts/2x3x5x7/transposed, layouts/37x67/padded, layouts/37x67/permuted, layouts/37x67/sliced, layouts/37x67/transposed, long, shapes/normal/1025, shapes/normal/1x4099, shapes/normal/2x3x5x7, shapes/normal/3x5x17, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 2.8e+14}
  - {op: elu, backend: mlx, dtype: bfloat16, quantity: value, case: sweep, budget_used: 81}
  - {op: elu, backend: mlx, dtype: float16, quantity: value, case: sweep, budget_used: 4.0e+02}
- reason: "nn.elu also takes exp of a large positive input, so its gradient there is 0·inf, which is NaN."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: elu, backend: mlx, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/special/alpha=-1.5, alphas/special/alpha=0.3, alphas/special/alpha=2.5, every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, values/exp-limits, values/magnitudes, values/special], budget_used: .inf, failed: 16234}
  - {op: elu, backend: mlx, dtype: float16, quantity: grad:input, case: [alphas/magnitudes/alpha=-1.5, alphas/magnitudes/alpha=0.3, alphas/magnitudes/alpha=2.5, alphas/special/alpha=-1.5, alphas/special/alpha=0.3, alphas/special/alpha=2.5, every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, values/exp-limits, values/magnitudes, values/saturating, values/special], budget_used: .inf, failed: 12916}
  - {op: elu, backend: mlx, dtype: [float16, bfloat16], quantity: grad:input, case: sweep, budget_used: .inf, failed: 15567}
- reason: "nn.leaky_relu is max(slope·x, x), which takes the wrong side for a slope above 1, and is NaN at +inf for a slope of 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: leaky_relu, backend: mlx, dtype: bfloat16, quantity: grad:input, case: [not-a-maximum, slopes/magnitudes/negative_slope=2.5, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 7.6e+02}
  - {op: leaky_relu, backend: mlx, dtype: float16, quantity: grad:input, case: [not-a-maximum, slopes/magnitudes/negative_slope=2.5, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 6.1e+03}
  - {op: leaky_relu, backend: mlx, dtype: float32, quantity: grad:input, case: [not-a-maximum, slopes/magnitudes/negative_slope=2.5, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 7.9e+05}
  - {op: leaky_relu, backend: mlx, dtype: float64, quantity: grad:input, case: [not-a-maximum, slopes/magnitudes/negative_slope=2.5, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 4.2e+14}
  - {op: leaky_relu, backend: mlx, dtype: bfloat16, quantity: value, case: [not-a-maximum, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 7.6e+02}
  - {op: leaky_relu, backend: mlx, dtype: float16, quantity: value, case: [not-a-maximum, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 6.1e+03}
  - {op: leaky_relu, backend: mlx, dtype: float32, quantity: value, case: [not-a-maximum, slopes/normal/negative_slope=2.5, slopes/special/negative_slope=2.5], budget_used: 7.9e+05}
  - {op: leaky_relu, backend: mlx, dtype: float64, quantity: value, case: [not-a-maximum, slopes/normal/negative_slope=2.5], budget_used: 4.2e+14}
  - {op: leaky_relu, backend: mlx, dtype: [float16, bfloat16, float32], quantity: value, case: [slopes/magnitudes/negative_slope=2.5, slopes/special/negative_slope=0], budget_used: .inf, failed: 2401}
  - {op: leaky_relu, backend: mlx, dtype: float64, quantity: value, case: [slopes/magnitudes/negative_slope=2.5, slopes/special/negative_slope=0, slopes/special/negative_slope=2.5], budget_used: .inf, failed: 2417}
- reason: "The gradient of nn.prelu at 0 is 1 + slope, the sum of its slopes on either side."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: prelu, backend: mlx, dtype: bfloat16, quantity: grad:input, case: [curve, special/weight=per-channel, special/weight=shared, special/weight=shared-steep], budget_used: 29}
  - {op: prelu, backend: mlx, dtype: float16, quantity: grad:input, case: [curve, special/weight=per-channel, special/weight=shared, special/weight=shared-steep], budget_used: 2.3e+02}
  - {op: prelu, backend: mlx, dtype: float32, quantity: grad:input, case: [curve, special/weight=per-channel, special/weight=shared, special/weight=shared-steep], budget_used: 4.7e+05}
  - {op: prelu, backend: mlx, dtype: float64, quantity: grad:input, case: [curve, special/weight=per-channel, special/weight=shared, special/weight=shared-steep], budget_used: 2.5e+14}
- reason: "MLX's gated activations are NaN at -inf, where the gate is 0, and not the limit 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: gelu, backend: mlx, dtype: [float16, bfloat16, float64], quantity: value, case: [shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: gelu, backend: mlx, dtype: float32, quantity: value, case: [gelu-inf, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, tanh-form/special, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: [every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: mlx, dtype: [float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, values/special], budget_used: .inf, failed: 316}
  - {op: mish, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: sweep, budget_used: .inf, failed: 1}
  - {op: silu, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: [every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, shapes/special/7, values/special], budget_used: .inf, failed: 473}
  - {op: silu, backend: mlx, dtype: [float32, float64], quantity: value, case: [shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, shapes/special/7, values/special], budget_used: .inf, failed: 315}
  - {op: silu, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: sweep, budget_used: .inf, failed: 473}
- reason: "MLX's gated activations have NaN gradients for huge inputs, where a product overflows and meets a 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: gelu, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, values/magnitudes, values/special], budget_used: .inf, failed: 55}
  - {op: mish, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [every-value, shapes/special/1, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x1, shapes/special/3x5x17, shapes/special/7, values/magnitudes, values/special], budget_used: .inf, failed: 732}
  - {op: silu, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [every-value, shapes/special/1025, shapes/special/1x4099, shapes/special/2x3x5x7, shapes/special/2x64, shapes/special/3x5x17, shapes/special/7, values/magnitudes, values/special], budget_used: .inf, failed: 722}
- reason: "nn.gelu doubles its input before it halves it, which overflows above half of the largest float."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: gelu, backend: mlx, dtype: [float16, bfloat16, float64], quantity: value, case: [every-value, values/magnitudes], budget_used: .inf, failed: 1023}
  - {op: gelu, backend: mlx, dtype: float32, quantity: value, case: [every-value, gelu-huge-finite, values/magnitudes], budget_used: .inf, failed: 128}
  - {op: gelu, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: sweep, budget_used: .inf, failed: 1023}
- reason: "With a beta of 0, the branch that smooth_l1_loss does not take divides by it, so the gradient is NaN."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: smooth_l1_loss, backend: mlx, dtype: [float16, bfloat16, float64], quantity: grad:input, case: [betas/at-beta/beta=0, betas/magnitudes/beta=0, betas/normal/beta=0, betas/some-equal/beta=0], budget_used: .inf, failed: 2479}
  - {op: smooth_l1_loss, backend: mlx, dtype: float32, quantity: grad:input, case: [betas/at-beta/beta=0, betas/magnitudes/beta=0, betas/normal/beta=0, betas/some-equal/beta=0, smooth-l1-beta-zero], budget_used: .inf, failed: 2479}
- reason: "The gradient of a floored logarithm is 0/0, which is NaN, at a probability of 0 or 1."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: binary_cross_entropy, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [values/certain/reduction=mean, values/certain/reduction=none], budget_used: .inf, failed: 1280}
- reason: "MLX's loss on logits is NaN, not the limit 0, for an infinite logit that is right."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: binary_cross_entropy_with_logits, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: bce-logits-inf, budget_used: .inf, failed: 2}
- reason: "MLX multiplies a -inf logit by its zero target, so the loss for probability targets is NaN."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: cross_entropy, backend: mlx, dtype: [float16, bfloat16, float64], quantity: value, case: [soft-targets/masked/target=one-hot, soft-targets/masked/target=probabilities], budget_used: .inf, failed: 37}
  - {op: cross_entropy, backend: mlx, dtype: float32, quantity: value, case: [ce-masked-class, soft-targets/masked/target=one-hot, soft-targets/masked/target=probabilities], budget_used: .inf, failed: 37}
- reason: "kl_div_loss is NaN for a class whose target has no mass, as 0·inf."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: kl_div, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: log-target/sparse, budget_used: .inf, failed: 1260}
- reason: "MLX's gradient for probability targets leaves out the logsumexp, so it is off by a constant in each row."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: cross_entropy, backend: mlx, dtype: bfloat16, quantity: grad:target, case: [target-gradient/reduction=mean, target-gradient/reduction=none], budget_used: 28}
  - {op: cross_entropy, backend: mlx, dtype: float16, quantity: grad:target, case: [target-gradient/reduction=mean, target-gradient/reduction=none], budget_used: 2.2e+02}
  - {op: cross_entropy, backend: mlx, dtype: float32, quantity: grad:target, case: [target-gradient/reduction=mean, target-gradient/reduction=none], budget_used: 1.5e+05}
  - {op: cross_entropy, backend: mlx, dtype: float64, quantity: grad:target, case: [target-gradient/reduction=mean, target-gradient/reduction=none], budget_used: 7.9e+13}
- reason: "MLX's cross-entropy raises for an empty batch, whose sum is 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: cross_entropy, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: empty-sum, verdict: error, budget_used: .inf}
  - {op: cross_entropy, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: empty-sum, verdict: error, budget_used: .inf}
- reason: "gaussian_nll_loss squares the error, and in its gradient the variance, in float16, which overflows and underflows."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: gaussian_nll_loss, backend: mlx, dtype: float16, quantity: grad:input, case: values/clamped, budget_used: .inf, failed: 1836}
  - {op: gaussian_nll_loss, backend: mlx, dtype: float16, quantity: grad:var, case: [values/large-variances, values/small-variances], budget_used: 35}
  - {op: gaussian_nll_loss, backend: mlx, dtype: float16, quantity: grad:var, case: [values/clamped, values/large-variances], budget_used: .inf, failed: 2468}
  - {op: gaussian_nll_loss, backend: mlx, dtype: float16, quantity: value, case: values/large-variances, budget_used: .inf, failed: 1}
- reason: "mx.mean rounds the sum to float16 before it divides, which overflows past 65,504."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: gaussian_nll_loss, backend: mlx, dtype: float16, quantity: value, case: long/constant, budget_used: .inf, failed: 1}
  - {op: margin_ranking_loss, backend: mlx, dtype: float16, quantity: value, case: long/constant, budget_used: .inf, failed: 1}
  - {op: triplet_margin_loss, backend: mlx, dtype: float16, quantity: value, case: long/constant, budget_used: .inf, failed: 1}
- reason: "The gradient of nn.softsign squares 1 + |x|, which overflows: from 256 in float16, it is far too large, or NaN."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: softsign, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: grad:input, case: [every-value, values/magnitudes, values/special], budget_used: .inf, failed: 5795}
- reason: "nn.softsign is inf/inf at an infinite input, which is NaN, and not the limit ±1."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: softsign, backend: mlx, dtype: [float16, bfloat16], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 382}
  - {op: softsign, backend: mlx, dtype: [float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 382}
- reason: "nn.elu computes exp(x) - 1, which cancels just below zero."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: celu, backend: mlx, dtype: bfloat16, quantity: value, case: [alphas/near-zero/alpha=0.3, alphas/near-zero/alpha=2, alphas/normal/alpha=0.3, alphas/normal/alpha=2, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 81}
  - {op: celu, backend: mlx, dtype: float16, quantity: value, case: [alphas/near-zero/alpha=0.3, alphas/near-zero/alpha=2, alphas/normal/alpha=0.3, alphas/normal/alpha=2, alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 4.4e+02}
  - {op: celu, backend: mlx, dtype: float32, quantity: value, case: [alphas/near-zero/alpha=0.3, alphas/near-zero/alpha=2, alphas/normal/alpha=0.3, alphas/normal/alpha=2, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.3e+05}
  - {op: celu, backend: mlx, dtype: float64, quantity: value, case: [alphas/near-zero/alpha=0.3, alphas/near-zero/alpha=2, alphas/normal/alpha=0.3, alphas/normal/alpha=2, every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 2.9e+14}
  - {op: selu, backend: mlx, dtype: bfloat16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 35}
  - {op: selu, backend: mlx, dtype: float16, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating, values/special], budget_used: 2.2e+02}
  - {op: selu, backend: mlx, dtype: float32, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 5.3e+05}
  - {op: selu, backend: mlx, dtype: float64, quantity: value, case: [every-value, layouts, long, shapes, values/magnitudes, values/near-zero, values/normal, values/saturating], budget_used: 2.9e+14}
- reason: "nn.elu also takes exp of a large positive input, so its gradient there is 0·inf, which is NaN."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: selu, backend: mlx, dtype: [bfloat16, float32, float64], quantity: grad:input, case: [every-value, values/exp-limits, values/magnitudes, values/special], budget_used: .inf, failed: 16234}
  - {op: selu, backend: mlx, dtype: float16, quantity: grad:input, case: [every-value, values/exp-limits, values/magnitudes, values/saturating, values/special], budget_used: .inf, failed: 12916}
- reason: "The gradient of nn.celu at 0 is 0, as neither its maximum nor its minimum passes one at a tie."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: celu, backend: mlx, dtype: bfloat16, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/special], budget_used: 1.7e+02}
  - {op: celu, backend: mlx, dtype: float16, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, every-value, values/special], budget_used: 1.4e+03}
  - {op: celu, backend: mlx, dtype: float32, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, values/special], budget_used: 5.3e+05}
  - {op: celu, backend: mlx, dtype: float64, quantity: grad:input, case: [alphas/special/alpha=0.3, alphas/special/alpha=2, values/special], budget_used: 2.9e+14}
- reason: "nn.hardswish multiplies before it divides by 6, which overflows above a sixth of the largest float."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: hardswish, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/magnitudes], budget_used: .inf, failed: 2729}
- reason: "MLX's gated activations are NaN at -inf, where the gate is 0, and not the limit 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: hardswish, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: values/special, budget_used: .inf, failed: 191}
- reason: "MLX's shrinking activations turn NaN into 0."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: hardshrink, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
  - {op: softshrink, backend: mlx, dtype: [float16, bfloat16, float32, float64], quantity: value, case: [every-value, values/special], budget_used: .inf, failed: 2046}
- reason: "mx.sigmoid, which is also the gradient of softplus, is 0 below -11.09 in float16, where exp(-x) overflows."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: glu, backend: mlx, dtype: float16, quantity: grad:input, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 30}
  - {op: glu, backend: mlx, dtype: float16, quantity: value, case: [values/exp-limits, values/large-values, values/magnitudes, values/saturating], budget_used: 40}
- reason: "mx.softmax sums in the 16-bit dtype unless it is told `precise=True`, so that 6,000 zeros in bfloat16 give a total of 23.4."
  versions: {mlx: "0.32.5"}
  rows:
  - {op: softmin, backend: mlx, dtype: bfloat16, quantity: grad:input, case: [blocks/flat, blocks/near-flat, blocks/ramp, shapes, vocabulary], budget_used: 1.5e+02}
  - {op: softmin, backend: mlx, dtype: float16, quantity: grad:input, case: [blocks/near-flat, blocks/ramp, shapes, vocabulary], budget_used: 16}
  - {op: softmin, backend: mlx, dtype: bfloat16, quantity: value, case: [blocks/flat, blocks/near-flat, blocks/ramp, layouts, rows/dominant, rows/nan, rows/normal, rows/row-offsets, shapes, vocabulary], budget_used: 7.3e+03}
  - {op: softmin, backend: mlx, dtype: float16, quantity: value, case: [blocks/flat, blocks/near-flat, blocks/ramp, layouts, rows/dominant, rows/magnitudes, rows/nan, rows/offset-down, rows/offset-up, rows/row-offsets, rows/ties, shapes, vocabulary], budget_used: 1e+03}
