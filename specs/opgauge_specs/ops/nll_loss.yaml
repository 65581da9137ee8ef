op: nll_loss
anchors:
  X: &X [[[[1, 2, 1], [2, 2, 1], [0, 1, 1]],
           [[0, 1, 3], [2, 3, 1], [0, 0, 1]]]]
  Y: &Y [[[1, 0, 1], [0, 0, 1], [1, 1, 1]]]
cases:
  # Worked examples
  - name: segmentation-none
    params: {reduction: none}
    inputs: &segmentation
      input: {op: log_softmax, of: *X, params: {dim: 1}}
      target: *Y
    printed:
      value: [[1.3133, 0.3133, 0.1269], [0.6931, 1.3133, 0.6931], [0.6931, 1.3133, 0.6931]]
      atol: 5e-5
  - name: segmentation
    inputs: *segmentation
    expect: {value: 0.794729275928, atol: 1e-12}
    printed: {value: 0.7947, atol: 5e-5}

  # From public bug reports
  - name: nll-permuted-4d-grad
    report: pytorch/pytorch#175084
    layout: permuted
    inputs:
      input: [[[[-0.5, -2], [-1.5, -0.125]], [[-1, -0.25], [-0.75, -3]]]]
      target: [[[0, 1], [1, 0]]]
    expect: {grad: {input: [[[-0.25, 0], [0, -0.25]], [[0, -0.25], [-0.25, 0]]]}}
  - name: nll-probability-clip
    report: keras-team/keras#17634
    note: The logarithms of the probabilities 1e-12 and 1.
    dtypes: [float32]
    inputs: {input: [[-27.631021, 0]], target: [0]}
    expect: {value: 27.631021}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    grid:
      family: [log-probabilities, normal, masked, magnitudes, tiny]
      reduction: [none, mean]
  - name: errors
    family: log-probabilities
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
  - name: weights
    shape: [37, 67]
    grid:
      family: [normal, masked]
      weight: [uneven, small]
      reduction: [none, mean, sum]
  - name: ignored
    shape: [37, 67]
    profile: spread
    grid:
      family: [normal, masked]
      ignore_index: [-100, 0, 66, 255]
      weight: [null, uneven]
      reduction: [none, mean]
  - name: padding
    note: Ignored rows in which every class is masked.
    family: padded
    shape: [37, 67]
    params: {ignore_index: -100}
    check: false
  - name: sum
    shape: [37, 67]
    params: {reduction: sum}
    grid:
      family: [normal, constant, last-rows]
  - name: long-sum
    family: constant
    shape: [4099, 3]
    params: {reduction: sum}
  - name: batch
    shape: [65539, 2]
    grid:
      family: [constant, last-rows, normal]
  - name: batch-ignored
    family: constant
    shape: [8195, 2]
    params: {ignore_index: -100, weight: uneven}
  - name: vocabulary
    shape: [1, 131075]
    grid:
      family: [log-probabilities]
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[7], [1, 1], [1, 5], [9, 2], [2, 64], [3, 129], [2, 1024], [3, 5, 17], [4, 4, 4], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: spatial
    family: normal
    params: {weight: uneven, ignore_index: 1}
    profile: spread
    grid:
      shape: [[3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      reduction: [none, mean]
  - name: many-classes
    family: log-probabilities
    shape: [5, 4099]
  - name: empty-sum
    params: {reduction: sum}
    inputs: {input: {shape: [0, 3], fill: 0}, target: []}
    profile: spread

  # No answer
  - name: label-too-large
    report: google-deepmind/optax#1185
    dtypes: [float32]
    inputs: {input: [[1, -0.5, 0]], target: [3]}
    expect: undefined
  - name: label-negative
    report: google-deepmind/optax#1185
    dtypes: [float32]
    inputs: {input: [[1, -0.5, 0]], target: [-1]}
    expect: undefined
  - name: all-ignored
    report: pytorch/pytorch#75181
    dtypes: [float32]
    inputs: {input: [[0.5, -1], [2, 0]], target: [-100, -100]}
    expect: undefined
  - name: empty-mean
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}, target: []}
    expect: undefined
