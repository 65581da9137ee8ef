op: sigmoid
cases:
  # Worked examples
  - name: curve
    note: Sigmoid rises from 0 to 1. It saturates, but its gradient cannot explode.
    inputs: {input: {shape: [101], linspace: [-5, 5]}}
    sample: 101
    expect: {value: 0.5, at: [50], rising: true, within: [0, 1], grad_within: [0, 0.25]}
  - name: steepest-slope
    inputs: {input: [0, 5, -5]}
    expect: {grad: {input: [0.25, 0.00664805667, 0.00664805667]}}
    printed:
      grad: {input: [.inf, .inf, .inf]}
      erratum: Said to make gradients explode; its slope is at most 0.25.

  # From public bug reports
  - name: sigmoid-grad-tail
    report: tensorflow/tensorflow#126060
    dtypes: [float32]
    inputs: {input: [-19, 19]}
    expect: {grad: {input: 5.6027963747546125e-9}}
  - name: sigmoid-bf16-nonmonotonic
    report: tensorflow/tensorflow#123104
    dtypes: [bfloat16]
    inputs: {input: [5.5625, 5.6875, 5.875, 6.125]}
    expect: {value: [0.9961755163, 0.9966233876, 0.9971990730, 0.9978172835], rising: true}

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
