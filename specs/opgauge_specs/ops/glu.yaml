op: glu
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [[3, -2, 0, 1]]}
    expect: {value: [1.5, -1.4621171573], grad: {input: [0.5, 0.7310585786, 0.75, -0.3932238665]}}

  # Hard inputs
  - name: values
    note: The family is that of the gates.
    shape: [37, 66]
    grid:
      family: [normal, near-zero, saturating, exp-limits, magnitudes, special, large-values]
  - name: long
    family: normal
    shape: [2, 65538]
    profile: full
  - name: dims
    family: normal
    shape: [4, 6, 10]
    profile: spread
    grid:
      dim: [0, 1, -1]
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[2], [14], [3, 2], [2, 64], [1, 4098], [3, 5, 34], [2, 3, 5, 14]]
  - name: layouts
    family: normal
    shape: [37, 66]
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 4], fill: 0}}

  # No answer
  - name: odd-length
    dtypes: [float32]
    inputs: {input: [1, 2, 3]}
    expect: undefined
