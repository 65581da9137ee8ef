op: softmin
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [[0, 1]]}
    expect: {value: [0.7310585786, 0.2689414214]}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    grid:
      family: [normal, flat, wide, gaps, dominant, ties, offset-up, offset-down, row-offsets,
               masked, magnitudes, extremes, ramp, tail, nan]
  - name: errors
    family: wide
    shape: [37, 67]
    sample: 96
    check: false
  - name: blocks
    note: Rows of several blocks, for kernels that keep a running minimum.
    shape: [5, 4099]
    profile: spread
    grid:
      family: [near-flat, flat, ramp, tail]
  - name: vocabulary
    family: flat
    shape: [1, 65539]
    profile: full
  - name: dims
    family: row-offsets
    shape: [3, 5, 17]
    grid:
      dim: [0, 1, -1]
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [3, 129], [2, 1024], [2, 3, 5, 7]]
  - name: layouts
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
