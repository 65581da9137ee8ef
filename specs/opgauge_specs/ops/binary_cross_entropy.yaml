op: binary_cross_entropy
cases:
  # Worked examples
  - name: tutorial-of-sigmoid
    inputs:
      input: {op: sigmoid, of: [[2.4480, 0.3336], [-0.8614, -1.2634]]}
      target: [[1, 1], [0, 0]]
    expect: {value: 0.306137590257, atol: 1e-12}
    printed: {value: 0.5947, atol: 5e-5, erratum: No 0/1 target gives the printed figure.}
  - name: tutorial-column
    inputs: {input: [[0.5256], [0.3294], [0.4902], [0.7872]], target: [[1], [0], [1], [0]]}
    expect: {value: 0.825785396541, atol: 1e-12}
    printed: {value: 0.8258, atol: 5e-5}
  - name: tutorial-negative-probability
    note: The tutorial shows torch's error for a probability outside [0, 1].
    dtypes: [float32]
    inputs: {input: [-0.615788], target: [1]}
    expect: undefined

  # From public bug reports
  - name: bce-epsilon-clip
    report: keras-team/keras#15249
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [1e-10, 1e-6], target: [1, 1]}
    expect: {value: [23.02585093, 13.81551056]}
  - name: bce-grad-clamp
    report: pytorch/pytorch#103316
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [1e-9, 1e-16], target: [1, 1]}
    expect: {grad: {input: [-1e9, -1e16]}}
  - name: bce-target-out-of-range
    report: pytorch/pytorch#193757
    dtypes: [float32]
    inputs: {input: [0.875], target: [2]}
    expect: undefined

  # Hard inputs
  - name: values
    shape: [37, 67]
    grid:
      family: [uniform, soft, certain, beside-edges, small, near-one, magnitudes, subnormal]
      reduction: [none, mean]
  - name: sum
    shape: [37, 67]
    params: {reduction: sum}
    grid:
      family: [uniform, magnitudes, constant, tail]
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
    family: uniform
    shape: [65539, 2]
    profile: spread
  - name: long-sum
    family: constant
    shape: [3, 4099]
    params: {reduction: sum}
  - name: long-elements
    family: uniform
    shape: [2, 65539]
    params: {reduction: none}
    profile: spread
  - name: shapes
    family: uniform
    profile: spread
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: uniform
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
      reduction: [none, mean]
  - name: weights
    family: soft
    shape: [37, 67]
    profile: spread
    grid:
      weight: [uneven, per-column]
      reduction: [none, mean, sum]
  - name: target-gradient
    family: soft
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
