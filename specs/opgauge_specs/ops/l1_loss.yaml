op: l1_loss
cases:
  # Worked examples
  - name: tutorial-sum
    params: {reduction: sum}
    inputs: &tutorial {input: [[1.1, 2.2], [3.3, 4.4]], target: [[1, 2], [3, 4]]}
    expect: {value: 1, atol: 1e-15}
    printed: {value: 1.0000, atol: 5e-5}
  - name: tutorial-mean
    inputs: *tutorial
    expect: {value: 0.25, atol: 1e-15}
    printed: {value: 0.25}
  - name: tutorial-none
    params: {reduction: none}
    inputs: *tutorial
    expect: {value: [[0.1, 0.2], [0.3, 0.4]]}
    printed:
      value: 0.25
      erratum: Said to give the mean absolute error; reduction="none" gives the elements.
  - name: curve
    params: {reduction: none}
    inputs: {input: {shape: [101], linspace: [-2.5, 2.5]}, target: {shape: [101], fill: 0}}
    sample: 101

  # From public bug reports
  - name: l1-grad-at-tie
    report: jax-ml/jax#37820
    dtypes: [float32]
    inputs: {input: [1.5, 4], target: [1.5, 1]}
    expect: {grad: {input: [0, 0.5]}}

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
