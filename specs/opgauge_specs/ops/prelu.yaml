op: prelu
cases:
  # Worked examples
  - name: curve
    inputs: {input: {shape: [101], linspace: [-5, 5]}, weight: [0.25]}
    sample: 101
    expect: {value: [-1.25, 0, 5], at: [0, 50, 100]}
  - name: slope
    note: Below zero the gradient is the weight, and the weight has a gradient of its own.
    inputs: {input: [[-5, -1], [1, 5]], weight: [0.25]}
    expect: {grad: {input: [[0.25, 0.25], [1, 1]], weight: -6}}

  # From public bug reports
  - name: prelu-default-slope
    report: keras-team/keras#9810
    dtypes: [float32]
    inputs: {input: [[-4, 2]], weight: [0.25]}
    expect: {value: [-1, 2]}

  # Hard inputs. Unless a case says otherwise, each channel has a weight of its own.
  - name: values
    shape: [37, 67]
    sample: 96
    grid:
      family: [normal, magnitudes, negative, tail]
      weight: [per-channel, shared, shared-negative, shared-steep]
  - name: special
    note: The weight's gradient would be a sum of numbers that overflow.
    family: special
    shape: [37, 67]
    quantities: [value, grad:input]
    grid:
      weight: [per-channel, shared, shared-steep]
  - name: long
    shape: [65539, 2]
    grid:
      family: [negative, tail]
      weight: [per-channel, shared]
  - name: shapes
    family: normal
    profile: spread
    grid:
      shape: [[7], [1, 1], [3, 1], [2, 64], [2, 1025], [1, 4099], [3, 5, 17], [4, 4, 4], [2, 3, 5, 7]]
      weight: [per-channel, shared]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
