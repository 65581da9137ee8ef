op: smooth_l1_loss
cases:
  # Worked examples
  - name: tutorial-sum
    params: {reduction: sum}
    inputs: &tutorial {input: [[1.1, 2.2], [3.3, 4.4]], target: [[1, 1], [3, 6]]}
    expect: {value: 1.85, atol: 1e-15}
    printed: {value: 0.4625, atol: 5e-5, erratum: "0.4625 is the mean, not the sum."}
  - name: tutorial-mean
    inputs: *tutorial
    expect: {value: 0.4625, atol: 1e-15}
  - name: two-pieces
    note: Quadratic inside ±1 and linear outside, with a gradient that is continuous there.
    params: {reduction: none}
    inputs: {input: [-3, -1, -0.5, 0.999, 1, 1.001, 3], target: [0, 0, 0, 0, 0, 0, 0]}
    expect:
      value: [2.5, 0.5, 0.125, 0.4990005, 0.5, 0.501, 2.5]
      grad: {input: [-1, -1, -0.5, 0.999, 1, 1, 1]}
  - name: curve
    params: {reduction: none}
    inputs: {input: {shape: [101], linspace: [-2.5, 2.5]}, target: {shape: [101], fill: 0}}
    sample: 101
    expect: {grad_within: [-1, 1]}

  # From public bug reports
  - name: smooth-l1-beta-zero
    report: pytorch/pytorch#96813
    dtypes: [float32]
    params: {beta: 0, reduction: sum}
    inputs: {input: [1.5, 4], target: [1.5, 1]}
    expect: {grad: {input: [0, 1]}}
  - name: huber-vs-smooth-l1
    report: pytorch/pytorch#48595
    dtypes: [float32]
    params: {beta: 0.25}
    inputs: {input: [0.125, 3], target: [0, 0]}
    expect: {value: 1.453125}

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
  - name: betas
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, some-equal, at-beta, magnitudes]
      beta: [0, 0.001, 0.3, 2.5]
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
