op: cross_entropy
anchors:
  X: &X [[[[1, 2, 1], [2, 2, 1], [0, 1, 1]],
           [[0, 1, 3], [2, 3, 1], [0, 0, 1]]]]
  Y: &Y [[[1, 0, 1], [0, 0, 1], [1, 1, 1]]]
  logits: &logits
    - [0.0740, -0.2800, -0.8952, -0.1498, -1.3669]
    - [-1.7670, -1.0848, 0.0876, -0.3991, -0.1583]
    - [-0.7523, 1.0118, -0.4698, -1.7559, 0.3190]
cases:
  # Worked examples
  - name: segmentation
    inputs: {input: *X, target: *Y}
    expect: {value: 0.794729275928, atol: 1e-12}
    printed: {value: 0.7947, atol: 5e-5}
  - name: tutorial
    inputs: {input: *logits, target: [1, 0, 3]}
    expect: &tutorial {value: 2.61295672806, atol: 1e-11}
    printed: {value: 2.6130, atol: 5e-5}
  - name: one-hot-equals-index
    inputs: {input: *logits, target: [[0, 1, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 1, 0]]}
    expect: *tutorial
  - name: is-nll-of-log-softmax
    inputs: {input: *X, target: *Y}
    via: [{op: log_softmax, params: {dim: 1}}, nll_loss]
  - name: two-classes-is-bce
    note: With two classes, it is the BCE of either class's probability.
    inputs: {input: [[0, 1.25], [0, -0.5], [0.75, 0]], target: [[0, 1], [1, 0], [0.25, 0.75]]}
    via: [softmax, binary_cross_entropy]
  - name: takes-logits
    inputs: {input: {op: softmax, of: *logits}, target: [1, 0, 3]}
    printed:
      value: 2.6130
      atol: 5e-5
      erratum: Said to take probabilities; given the softmax of the logits, it is another loss.

  # From public bug reports
  - name: ce-masked-class
    report: google-deepmind/optax#896
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [[1.5, -.inf, 0.25]], target: [[1, 0, 0]]}
    expect: {value: 0.2519290813453729}
  - name: ce-fp16-mean-overflow
    report: pytorch/pytorch#85791
    dtypes: [float16]
    inputs: {input: {shape: [16000, 2], tile: [0, 6]}, target: {shape: [16000], fill: 0}}
    expect: {value: 6.00247568513773}
  - name: ce-class-weight-mean
    report: pytorch/pytorch#61309
    dtypes: [float32]
    params: {weight: [1, 2, 5]}
    inputs: {input: [[2, 0, -1], [0.5, 1.5, 0], [0, 0, 3]], target: [0, 2, 2]}
    expect: {value: 0.9514822474728013}
  - name: ce-smoothing-class-axis
    report: keras-team/keras#23451
    dtypes: [float32]
    params: {label_smoothing: 0.25, reduction: none}
    inputs:
      input: [[[2, 0], [0.5, 1.5], [0, 3], [-1, 1]]]
      target: [[[1, 0], [0, 0], [0, 1], [0, 0]]]
    expect: {value: 0.748599582389822}
  - name: ce-grad-dominant
    report: tensorflow/tensorflow#126634
    dtypes: [float64]
    params: {reduction: none}
    inputs: {input: [[45, 2]], target: [[1, 0]]}
    expect: {grad: {input: [-2.1151310375910805e-19, 2.1151310375910805e-19]}}
  - name: ce-ignored-row-inf-grad
    report: pytorch/pytorch#11551
    dtypes: [float32]
    inputs: {input: [[0.5, -1], [-.inf, -.inf]], target: [0, -100]}
    expect: {grad: {input: [[-0.18242552380635635, 0.18242552380635635], [0, 0]]}}
    check: false
  - name: ce-fp32-long-mean
    report: pytorch/pytorch#55657
    dtypes: [float32]
    inputs: {input: {shape: [3000000, 2], tile: [0.25, 1]}, target: {shape: [3000000], fill: 0}}
    quantities: [value]
    expect: {value: 1.1368710061148999}
    profile: full
    check: false

  # Hard inputs
  - name: rows
    shape: [37, 67]
    grid:
      family: [normal, near-flat, flat, wide, gaps, dominant, ties, offset-up, offset-down,
               row-offsets, masked, magnitudes, extremes, ramp, tail, confident]
      reduction: [none, mean]
  - name: errors
    family: wide
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
  - name: weights
    shape: [37, 67]
    grid:
      family: [normal, masked]
      weight: [uneven, small]
      reduction: [none, mean, sum]
  - name: ignored
    shape: [37, 67]
    profile: spread
    grid:
      family: [normal, masked]
      ignore_index: [-100, 0, 66, 255]
      weight: [null, uneven]
      reduction: [none, mean]
  - name: padding
    note: Ignored rows in which every class is masked.
    family: padded
    shape: [37, 67]
    params: {ignore_index: -100}
    check: false
  - name: sum
    shape: [37, 67]
    params: {reduction: sum}
    grid:
      family: [normal, constant, last-rows]
  - name: long-sum
    family: constant
    shape: [4099, 3]
    params: {reduction: sum}
  - name: batch
    shape: [65539, 2]
    grid:
      family: [constant, last-rows]
  - name: batch-ignored
    family: constant
    shape: [8195, 2]
    params: {ignore_index: -100, weight: uneven}
  - name: vocabulary
    shape: [1, 131075]
    grid:
      family: [flat, near-flat, tail]
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[7], [1, 1], [1, 5], [9, 2], [2, 64], [3, 129], [2, 1024], [3, 5, 17], [4, 4, 4], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: spatial
    family: normal
    params: {weight: uneven, ignore_index: 1}
    profile: spread
    grid:
      shape: [[3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      reduction: [none, mean]
  - name: blocks
    note: Rows of several blocks, for kernels that keep a running maximum.
    shape: [5, 4099]
    params: {reduction: none}
    grid:
      family: [near-flat, flat, masked, ramp, offset-down, tail]
  - name: smoothing
    shape: [37, 67]
    params: {label_smoothing: 0.1}
    grid:
      family: [normal, confident, row-offsets, magnitudes]
      reduction: [none, mean]
  - name: smoothing-combined
    family: normal
    shape: [3, 5, 17]
    profile: spread
    grid:
      label_smoothing: [0.3, 1]
      weight: [null, uneven]
      ignore_index: [null, 2]
  - name: smoothing-ignored
    family: normal
    shape: [37, 67]
    params: {label_smoothing: 0.3, ignore_index: -100}
    profile: spread
    grid:
      weight: [null, uneven]
      reduction: [none, mean]
  - name: smoothing-vocabulary
    family: near-flat
    shape: [2, 32771]
    params: {label_smoothing: 0.1}
  - name: soft-targets
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, confident, row-offsets, masked]
      target: [one-hot, probabilities]
  - name: soft-targets-combined
    family: normal
    shape: [3, 5, 17]
    params: {target: probabilities}
    profile: spread
    grid:
      label_smoothing: [0, 0.2]
      weight: [null, uneven]
  - name: soft-targets-unnormalised
    note: The targets sum to 2.
    family: normal
    shape: [37, 67]
    params: {target: unnormalised, reduction: none}
    check: false
  - name: target-gradient
    family: normal
    shape: [37, 67]
    params: {target: probabilities}
    quantities: ["grad:input", "grad:target"]
    profile: spread
    grid:
      reduction: [none, mean]
  - name: empty-sum
    params: {reduction: sum}
    inputs: {input: {shape: [0, 3], fill: 0}, target: []}
  - name: spoilt-rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [nan, finite-masks]
  - name: masked-vocabulary
    note: The first three quarters are masked, which is more than one block of any kernel.
    family: masked
    shape: [1, 65539]
    profile: spread

  # No answer
  - name: label-too-large
    report: google-deepmind/optax#1185
    dtypes: [float32]
    inputs: {input: [[1, -0.5, 0]], target: [3]}
    expect: undefined
  - name: label-negative
    report: google-deepmind/optax#1185
    dtypes: [float32]
    inputs: {input: [[1, -0.5, 0]], target: [-1]}
    expect: undefined
  - name: all-ignored
    report: pytorch/pytorch#75181
    dtypes: [float32]
    inputs: {input: [[0.5, -1], [2, 0]], target: [-100, -100]}
    expect: undefined
  - name: empty-mean
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}, target: []}
    expect: undefined
