op: leaky_relu
cases:
  # Worked examples
  - name: curve
    inputs: {input: {shape: [101], linspace: [-5, 5]}}
    sample: 101
    expect: {value: [-0.05, 0, 5], at: [0, 50, 100]}
  - name: slope
    note: Below zero, the gradient is the slope.
    inputs: {input: [-5, -1, 1, 5]}
    expect: {grad: {input: [0.01, 0.01, 1, 1]}}
  - name: not-a-maximum
    params: {negative_slope: 2}
    inputs: {input: [-5, -1, 1, 5]}
    expect: {value: [-10, -2, 1, 5]}
    printed:
      value: [-5, -1, 2, 10]
      erratum: max(a·x, x) is leaky ReLU only for a ≤ 1.

  # From public bug reports
  - name: leaky-relu-grad-at-zero
    report: tensorflow/tensorflow#62436
    dtypes: [float32]
    params: {negative_slope: 0.125}
    inputs: {input: [0]}
    expect: {grad: {input: 0.125}}
  - name: leaky-relu-default-slope
    report: Dobiasd/frugally-deep#446
    dtypes: [float32]
    inputs: {input: [-5]}
    expect: {value: -0.05}

  # Hard inputs
  - name: values
    shape: [37, 67]
    sample: 96
    grid:
      family: [normal, near-zero, saturating, exp-limits, magnitudes, special]
  - name: every-value
    note: Every 16-bit value, and as many of the wider dtypes, spread over all binades.
    family: bit-patterns
    shape: [256, 256]
  - name: long
    family: normal
    shape: [2, 65539]
    profile: spread
  - name: shapes
    profile: spread
    grid:
      family: [normal, special]
      shape: [[1], [7], [3, 1], [2, 64], [1025], [1, 4099], [3, 5, 17], [2, 3, 5, 7]]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
  - name: slopes
    shape: [37, 67]
    grid:
      family: [normal, magnitudes, special]
      negative_slope: [0, 0.3, 2.5, -0.5]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
