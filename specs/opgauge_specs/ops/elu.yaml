op: elu
cases:
  # From public bug reports
  - name: elu-tiny-negative
    report: tensorflow/tensorflow#116943
    dtypes: [float32]
    inputs: {input: [-3e-9, -4e-7]}
    expect: {value: [-2.9999999955e-9, -3.9999992e-7]}
  - name: elu-compiled-vector-path
    report: pytorch/pytorch#189803
    dtypes: [float32]
    inputs: {input: {shape: [67], fill: -3e-9}}
    expect: {value: -2.9999999955e-9}
  - name: elu-negative-alpha-grad
    report: pytorch/pytorch#47671
    dtypes: [float32]
    params: {alpha: -1.5}
    inputs: {input: [-0.75, 1.25]}
    expect: {grad: {input: [-0.7085498291115221, 1]}}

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
  - name: alphas
    shape: [37, 67]
    grid:
      family: [normal, magnitudes, special]
      alpha: [0.3, 2.5, -1.5]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
