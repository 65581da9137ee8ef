op: huber_loss
cases:
  # From public bug reports
  - name: huber-vs-smooth-l1
    report: pytorch/pytorch#48595
    dtypes: [float32]
    params: {delta: 0.25}
    inputs: {input: [0.125, 3], target: [0, 0]}
    expect: {value: 0.36328125}

  # Hard inputs
  - name: values
    shape: [37, 67]
    grid:
      family: [normal, close, equal, some-equal, at-beta, small, tiny, huge, magnitudes]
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
  - name: weights
    family: normal
    shape: [37, 67]
    params: {weight: uneven}
    grid:
      reduction: [none, mean, sum]
  - name: deltas
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, at-beta, magnitudes]
      delta: [0.001, 0.3, 2.5]
  - name: target-gradient
    family: normal
    shape: [37, 67]
    quantities: ["grad:input", "grad:target"]
    profile: spread
    grid:
      reduction: [none, mean]
  - name: empty-sum
    params: {reduction: sum}
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    profile: spread

  # No answer
  - name: empty-mean
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}, target: {shape: [0, 3], fill: 0}}
    expect: undefined
