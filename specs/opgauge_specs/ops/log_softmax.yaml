op: log_softmax
cases:
  # Worked examples
  - name: segmentation
    params: {dim: 1}
    inputs:
      input: [[[[1, 2, 1], [2, 2, 1], [0, 1, 1]],
               [[0, 1, 3], [2, 3, 1], [0, 0, 1]]]]
    printed:
      atol: 5e-5
      value:
        - [[-0.3133, -0.3133, -2.1269], [-0.6931, -1.3133, -0.6931], [-0.6931, -0.3133, -0.6931]]
        - [[-1.3133, -1.3133, -0.1269], [-0.6931, -0.3133, -0.6931], [-0.6931, -1.3133, -0.6931]]

  # From public bug reports
  - name: log-softmax-dominant
    report: scipy/scipy#19521
    dtypes: [float32]
    inputs: {input: [[21, 1, -2]]}
    expect: {value: [-2.163772416414621e-9, -20.000000002163773, -23.000000002163773]}
  - name: log-softmax-fp16-vocab
    report: google-research/last#43
    dtypes: [float16]
    inputs: {input: {shape: [1, 70000], fill: 0}}
    expect: {value: -11.156250521031495}
  - name: log-softmax-fp16-grad
    report: jax-ml/jax#40409
    dtypes: [float16]
    inputs: {input: {shape: [1, 80000], tile: [0, -3]}}
    expect: {grad: {input: [-0.9051482536448664, 0.9051482536448664]}, at: [0, 1]}
  - name: log-softmax-fp16-inner-axis
    report: pytorch/pytorch#158310
    dtypes: [float16]
    params: {dim: 1}
    inputs: {input: {shape: [1, 2, 40], fill: [[-9000], [-9104]]}}
    expect: {value: [-6.813556821545298e-46, -104], at: [39, 40]}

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
