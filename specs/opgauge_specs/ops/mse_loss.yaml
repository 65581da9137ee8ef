op: mse_loss
cases:
  # Worked examples
  - name: tutorial-sum
    params: {reduction: sum}
    inputs: {input: [[1.1, 2.2], [3.3, 4.4]], target: [[1, 2], [3, 4]]}
    expect: {value: 0.3, atol: 1e-15}
    printed: {value: 0.3000, atol: 5e-5}
  - name: tutorial-random
    note: The tutorial prints 2.5741, and does not show its inputs.
    inputs:
      input: {shape: [3, 5], normal: [0, 1]}
      target: {shape: [3, 5], normal: [0, 1]}
  - name: curve
    params: {reduction: none}
    inputs: {input: {shape: [101], linspace: [-2.5, 2.5]}, target: {shape: [101], fill: 0}}
    sample: 101
  - name: surface
    note: The quadratic cost of a network with one tanh unit, over its two weights.
    dtypes: [float32]
    family: network
    shape: [25, 25, 4]
    params: {reduction: none}
    quantities: [value]
    sample: 2500
    check: false

  # From public bug reports
  - name: mse-fp16-mean
    report: tensorflow/tensorflow#56890
    dtypes: [float16]
    inputs: {input: {shape: [90000], fill: 1.5}, target: {shape: [90000], fill: 0}}
    expect: {value: 2.25}
  - name: keras-loss-downcast
    report: keras-team/keras-core#922
    dtypes: [float64]
    inputs: {input: [1.000000002, 3.000000004], target: [1, 3]}
    expect: {value: 1e-17}
  - name: mse-column-vs-flat
    report: pytorch/pytorch#19699
    dtypes: [float32]
    inputs: {input: [[1], [2], [6]], target: [1, 2, 6]}
    expect: undefined

  # Hard inputs
  - name: values
    shape: [37, 67]
    grid:
      family: [normal, close, equal, some-equal, small, tiny, huge, magnitudes]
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
