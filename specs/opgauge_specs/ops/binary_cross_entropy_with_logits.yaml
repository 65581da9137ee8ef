op: binary_cross_entropy_with_logits
cases:
  # Worked examples
  - name: tutorial
    inputs: &tutorial {input: [[2.4480, 0.3336], [-0.8614, -1.2634]], target: [[1, 1], [0, 0]]}
    expect: {value: 0.306137590257, atol: 1e-12}
    printed: {value: 0.5947, atol: 5e-5, erratum: No 0/1 target gives the printed figure.}
  - name: is-bce-of-sigmoid
    inputs: *tutorial
    via: [sigmoid, binary_cross_entropy]
  - name: one-hot-targets
    note: It takes (N, C) one-hot targets, and scores each class on its own.
    inputs: {input: [[2, 0, -1], [0.5, 1.5, 0]], target: [[1, 0, 0], [0, 0, 1]]}
    expect: {value: 0.7503290535}
  - name: surface
    note: The cross-entropy of a network with one tanh unit, over its two weights.
    dtypes: [float32]
    family: network
    shape: [25, 25, 4]
    params: {reduction: none}
    quantities: [value]
    sample: 2500
    check: false

  # From public bug reports
  - name: bce-logits-inf
    report: pytorch/pytorch#49844
    params: {reduction: none}
    inputs: {input: [-.inf, .inf], target: [0, 1]}
    expect: {value: [0, 0]}
    check: false
  - name: bce-logits-grad-at-zero
    report: pytorch/pytorch#2195
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [0, 0], target: [0, 1]}
    expect: {grad: {input: [0.5, -0.5]}}

  # Hard inputs
  - name: values
    shape: [37, 67]
    grid:
      family: [normal, soft, zero, saturating, exp-limits, confident, magnitudes]
      reduction: [none, mean]
  - name: sum
    shape: [37, 67]
    params: {reduction: sum}
    grid:
      family: [normal, magnitudes, constant, tail]
  - name: errors
    family: magnitudes
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
  - name: long
    shape: [65539, 2]
    grid:
      family: [constant, tail]
  - name: long-random
    family: normal
    shape: [65539, 2]
    profile: spread
  - name: long-sum
    family: constant
    shape: [3, 4099]
    params: {reduction: sum}
  - name: long-elements
    family: normal
    shape: [2, 65539]
    params: {reduction: none}
    profile: spread
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      reduction: [none, mean]
  - name: weights
    family: soft
    shape: [37, 67]
    profile: spread
    grid:
      weight: [uneven, per-column]
      pos_weight: [null, per-column]
      reduction: [none, mean, sum]
  - name: pos-weight
    shape: [37, 67]
    params: {pos_weight: per-column, reduction: none}
    grid:
      family: [normal, soft, zero, exp-limits, confident, magnitudes]
  - name: target-gradient
    family: soft
    shape: [37, 67]
    quantities: ["grad:input", "grad:target"]
    profile: spread
    grid:
      reduction: [none, mean]
      pos_weight: [null, per-column]
  - name: empty-sum
    params: {reduction: sum}
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    profile: spread

  # No answer
  - name: empty-mean
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    expect: undefined
