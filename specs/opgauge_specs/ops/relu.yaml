op: relu
cases:
  # Worked examples
  - name: curve
    inputs: {input: {shape: [101], linspace: [-5, 5]}}
    sample: 101
    expect: {value: [0, 0, 5], at: [0, 50, 100]}
  - name: dying
    note: The gradient is 0 below zero.
    inputs: {input: [-5, -1, 1, 5]}
    expect: {value: [0, 0, 1, 5], grad: {input: [0, 0, 1, 1]}}
    printed:
      value: [-1.25, -0.25, 1, 5]
      erratum: The listing for ReLU runs PReLU, with its initial weight of 0.25.

  # From public bug reports
  - name: relu-nan
    report: tensorflow/tensorflow#119628
    dtypes: [float32]
    inputs: {input: [.nan, -1, 2]}
    expect: {value: [.nan, 0, 2]}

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
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
