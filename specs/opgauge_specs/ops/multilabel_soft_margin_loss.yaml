op: multilabel_soft_margin_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [[0, 2]], target: [[1, 0]]}
    expect: {value: 1.4100375958, grad: {input: [-0.25, 0.440398539]}}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, soft, zero, saturating, exp-limits, confident, magnitudes]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: long
    shape: [65539, 2]
    dtypes: [float16, bfloat16]
    grid:
      family: [constant, tail]
  - name: long-wide
    family: constant
    shape: [65539, 2]
    dtypes: [float32, float64]
    profile: full
  - name: weights
    shape: [37, 67]
    params: {reduction: none, weight: per-column}
    grid:
      family: [normal, soft]
  - name: many-classes
    shape: [3, 4099]
    params: {reduction: none}
    grid:
      family: [constant, tail]
  - name: vocabulary
    shape: [1, 65539]
    params: {reduction: none}
    dtypes: [float16, bfloat16]
    grid:
      family: [constant]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: normal
    shape: [37, 67]
    params: {weight: per-column}
    profile: spread
    grid:
      reduction: [none, mean, sum]
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[1, 1], [1, 7], [9, 2], [2, 64], [3, 129], [2, 1024]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
  - name: target-gradient
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    quantities: ["grad:input", "grad:target"]
    profile: spread
