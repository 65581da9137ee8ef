op: softplus
cases:
  # From public bug reports
  - name: softplus-high-threshold
    reach: extreme
    report: pytorch/pytorch#171249
    dtypes: [float32]
    params: {beta: 40, threshold: 200}
    inputs: {input: [3, -1]}
    expect: {value: [3, 1.0620885638228973e-19]}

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
  - name: betas
    shape: [37, 67]
    grid:
      family: [normal, saturating, exp-limits, magnitudes]
      beta: [0.3, 5]
  - name: high-threshold
    reach: extreme
    family: exp-limits
    shape: [37, 67]
    params: {threshold: 1000}
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
