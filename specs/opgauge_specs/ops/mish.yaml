op: mish
cases:
  # From public bug reports
  - name: mish-underflow
    report: tenstorrent/tt-metal#55717
    dtypes: [float32]
    inputs: {input: [-89.5]}
    expect: {value: -1.2091130400474887e-37}
  - name: mish-large-grad
    report: pytorch/pytorch#43037
    dtypes: [float32]
    inputs: {input: [30, 95, 800]}
    expect: {grad: {input: 1}}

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
