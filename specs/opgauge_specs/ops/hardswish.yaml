op: hardswish
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [-4, -1.5, 1.5, 4]}
    expect: {value: [0, -0.375, 1.125, 4], grad: {input: [0, 0, 1, 1]}}

  # Hard inputs
  - name: values
    shape: [37, 67]
    sample: 96
    grid:
      family: [normal, near-zero, saturating, magnitudes, special, kinks]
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
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
