op: kl_div
cases:
  # From public bug reports
  - name: kl-zero-target-masked
    report: google-deepmind/optax#1786
    dtypes: [float32]
    params: {reduction: batchmean}
    inputs: {input: [[-0.69314718, -0.69314718, -.inf]], target: [[0.25, 0.75, 0]]}
    expect: {value: 0.13081203784579126}
  - name: kl-default-reduction
    report: pytorch/pytorch#2259
    dtypes: [float32]
    params: {reduction: batchmean}
    inputs:
      input: [[-0.69314718, -1.38629436, -2.07944154, -2.07944154]]
      target: [[0.125, 0.125, 0.25, 0.5]]
    expect: {value: 0.6065037879896696}

  # Hard inputs
  - name: values
    shape: [37, 67]
    grid:
      family: [normal, wide, close, peaked, sparse, masked, magnitudes]
      reduction: [none, mean]
  - name: sum
    shape: [37, 67]
    params: {reduction: sum}
    grid:
      family: [normal, magnitudes, constant, tail]
  - name: errors
    family: magnitudes
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
  - name: long
    shape: [65539, 2]
    grid:
      family: [constant, tail]
  - name: long-random
    family: normal
    shape: [65539, 2]
    profile: spread
  - name: long-sum
    family: constant
    shape: [3, 4099]
    params: {reduction: sum}
  - name: long-elements
    family: normal
    shape: [2, 65539]
    params: {reduction: none}
    profile: spread
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      reduction: [none, mean]
  - name: batchmean
    family: normal
    params: {reduction: batchmean}
    grid:
      shape: [[37, 67], [3, 5, 17]]
  - name: log-target
    shape: [37, 67]
    params: {log_target: true, reduction: none}
    grid:
      family: [normal, close, peaked, sparse]
  - name: target-gradient
    family: close
    shape: [37, 67]
    quantities: ["grad:input", "grad:target"]
    profile: spread
    grid:
      reduction: [none, mean]
      log_target: [false, true]
  - name: empty-sum
    params: {reduction: sum}
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    profile: spread

  # No answer
  - name: empty-mean
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    expect: undefined
