op: gelu
cases:
  # From public bug reports
  - name: gelu-negative-tail
    report: pytorch/pytorch#187806
    dtypes: [float32]
    inputs: {input: [-4.75, -5.25, -7]}
    expect: {value: [-4.83114540220134e-6, -3.992604271156575e-7, -8.958687807200846e-12]}
  - name: gelu-inf
    report: pytorch/pytorch#192318
    dtypes: [float32]
    inputs: {input: [.inf, -.inf]}
    expect: {value: [.inf, 0]}
  - name: gelu-default-form
    report: jax-ml/jax#4428
    dtypes: [float32]
    inputs: {input: [-2.75, 1]}
    expect: {value: [-0.008194348896400031, 0.8413447460685429]}
  - name: gelu-huge-finite
    report: PaddlePaddle/Paddle#79461
    dtypes: [float32]
    inputs: {input: [2.5e38, 1]}
    expect: {value: [2.5e38, 0.8413447460685429]}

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
  - name: tanh-form
    shape: [37, 67]
    params: {approximate: tanh}
    grid:
      family: [normal, near-zero, saturating, magnitudes, special]
  - name: empty
    dtypes: [float32]
    inputs: {input: {shape: [0, 3], fill: 0}}
