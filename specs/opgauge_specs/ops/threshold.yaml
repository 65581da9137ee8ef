op: threshold
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {threshold: 1, value: 20}
    inputs: {input: [-2, 1, 1.5]}
    expect: {value: [20, 20, 1.5]}

  # Hard inputs
  - name: values
    shape: [37, 67]
    params: {threshold: 1, value: 0.5}
    sample: 96
    grid:
      family: [normal, near-zero, saturating, magnitudes, special, kinks]
  - name: every-value
    note: Every 16-bit value, and as many of the wider dtypes, spread over all binades.
    family: bit-patterns
    shape: [256, 256]
    params: {threshold: 1, value: 0.5}
    profile: spread
  - name: long
    family: normal
    shape: [2, 65539]
    params: {threshold: 1, value: 0.5}
    profile: full
  - name: shapes
    family: normal
    params: {threshold: 1, value: 0.5}
    profile: full
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [1, 4099], [3, 5, 17], [2, 3, 5, 7]]
  - name: layouts
    family: normal
    shape: [37, 67]
    params: {threshold: 1, value: 0.5}
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
  - name: thresholds
    shape: [37, 67]
    grid:
      family: [normal, kinks, special]
      threshold: [0.3, -2]
      value: [-7.1]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
