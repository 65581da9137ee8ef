op: gaussian_nll_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [1, 3], target: [0, 1], var: [1, 4]}
    expect: {value: [0.5, 1.1931471806], grad: {input: [1, 0.5], var: [0, 0]}, atol: 1e-9}

  # Hard inputs
  - name: values
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, close, some-equal, small-variances, large-variances, clamped]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: errors
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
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
  - name: full
    shape: [37, 67]
    params: {reduction: none, full: true, eps: 0.01}
    grid:
      family: [normal, clamped]
  - name: shared
    shape: [37, 67]
    params: {reduction: none}
    check: false
    grid:
      family: [normal]
      var: [per-row, column]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: clamped
    shape: [37, 67]
    params: {full: true, eps: 0.01}
    profile: spread
    grid:
      reduction: [none, mean, sum]
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [3, 5, 17], [2, 3, 5, 7]]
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

  # No answer
  - name: negative-variance
    dtypes: [float32]
    inputs: {input: [1], target: [0], var: [-1]}
    expect: undefined
