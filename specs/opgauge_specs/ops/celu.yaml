op: celu
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {alpha: 2}
    inputs: {input: [-2, 3]}
    expect: {value: [-1.2642411177, 3], grad: {input: [0.3678794412, 1]}}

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
    profile: spread
  - name: long
    family: normal
    shape: [2, 65539]
    profile: full
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [1, 4099], [3, 5, 17], [2, 3, 5, 7]]
  - name: layouts
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
  - name: alphas
    shape: [37, 67]
    grid:
      family: [normal, near-zero, special]
      alpha: [0.3, 2]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
