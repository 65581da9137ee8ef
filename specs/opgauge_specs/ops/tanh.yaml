op: tanh
cases:
  # Worked examples
  - name: curve
    note: Tanh saturates, but its gradient cannot explode.
    inputs: {input: {shape: [101], linspace: [-5, 5]}}
    sample: 101
    expect: {sum: 0, atol: 1e-12, rising: true, within: [-1, 1], grad_within: [0, 1]}
  - name: steepest-slope
    inputs: {input: [0, 5, -5]}
    expect: {grad: {input: [1, 0.000181583231, 0.000181583231]}}
    printed:
      grad: {input: [.inf, .inf, .inf]}
      erratum: Said to make gradients explode; its slope is at most 1.
  - name: is-odd
    inputs: {input: {shape: [101], linspace: [-5, 5]}}
    via: [{scale: -1}, tanh, {scale: -1}]
  - name: is-a-scaled-sigmoid
    note: tanh(x) = 2·sigmoid(2x) - 1, away from 0, where that form cancels.
    inputs: {input: [-4, -2, -1, -0.75, 0.75, 1, 2, 4]}
    via: [{scale: 2}, sigmoid, {scale: 2, shift: -1}]

  # From public bug reports
  - name: tanh-grad-tail
    report: jax-ml/jax#40388
    dtypes: [float32]
    inputs: {input: [7.5, 11]}
    expect: {grad: {input: [1.2236085333978092e-6, 1.1157872365250794e-9]}}
  - name: tanh-exceeds-one
    report: tensorflow/tensorflow#35435
    dtypes: [float32]
    inputs: {input: {shape: [200001], linspace: [6, 10]}}
    expect: {value: 0.9999999958776927, at: [200000], within: [0, 1], atol: 1e-15}

  # Hard inputs
  - name: values
    shape: [37, 67]
    sample: 96
    grid:
      family: [normal, near-zero, saturating, exp-limits, magnitudes, special]
  - name: every-value
    note: Every 16-bit value, and as many of the wider dtypes, spread over all binades.
    family: bit-patterns
    shape: [256, 256]
  - name: long
    family: normal
    shape: [2, 65539]
    profile: spread
  - name: shapes
    profile: spread
    grid:
      family: [normal, special]
      shape: [[1], [7], [3, 1], [2, 64], [1025], [1, 4099], [3, 5, 17], [2, 3, 5, 7]]
  - name: layouts
    family: normal
    profile: spread
    grid:
      shape: [[37, 67], [2, 3, 5, 7]]
      layout: [transposed, permuted, sliced, padded]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
