op: softmax
cases:
  # Worked examples
  - name: tutorial
    note: Softmax sums to 1.
    params: {dim: 1}
    inputs: {input: [[-0.9071, -1.7802, 0.8074]]}
    expect: {value: [0.143440069375, 0.0599084349827, 0.796651495642], sum: 1, atol: 1e-12}
    printed: {value: [0.1434, 0.0599, 0.7967], atol: 5e-5}

  # From public bug reports
  - name: softmax-bf16-long-axis
    report: huggingface/candle#3727
    dtypes: [bfloat16]
    inputs: {input: {shape: [1, 6000], fill: 0}}
    expect: {value: 0.00016666666666666666}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    grid:
      family: [normal, near-flat, flat, wide, gaps, dominant, ties, offset-up, offset-down,
               row-offsets, masked, magnitudes, extremes, ramp, tail]
  - name: errors
    family: wide
    shape: [37, 67]
    sample: 96
    check: false
  - name: blocks
    note: Rows of several blocks, for kernels that keep a running maximum.
    shape: [5, 4099]
    grid:
      family: [near-flat, flat, masked, ramp, offset-down, tail]
  - name: vocabulary
    shape: [1, 131075]
    grid:
      family: [flat, near-flat, tail]
  - name: batch
    family: row-offsets
    shape: [65539, 2]
    profile: spread
  - name: dims
    shape: [3, 5, 17]
    grid:
      family: [normal, row-offsets, masked]
      dim: [0, 1, -1]
  - name: long-inner-axis
    shape: [2, 4099, 3]
    params: {dim: 1}
    profile: spread
    grid:
      family: [flat, masked]
  - name: shapes
    profile: spread
    grid:
      family: [normal, offset-down]
      shape: [[1], [7], [3, 1], [9, 2], [2, 64], [3, 129], [2, 1024], [1025], [2, 3, 5, 7]]
  - name: rank-4-dims
    family: normal
    shape: [2, 3, 5, 7]
    profile: spread
    grid:
      dim: [0, 1, -2]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      dim: [-1, 1]
  - name: spoilt-rows
    shape: [37, 67]
    grid:
      family: [nan, finite-masks]
  - name: masked-vocabulary
    note: The first three quarters are masked, which is more than one block of any kernel.
    family: masked
    shape: [1, 65539]
    profile: spread

  # No answer
  - name: all-masked
    dtypes: [float32]
    inputs: {input: [[-.inf, -.inf]]}
    expect: undefined
  - name: no-classes
    dtypes: [float32]
    inputs: {input: {shape: [2, 0], fill: 0}}
    expect: undefined
