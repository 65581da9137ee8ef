op: poisson_nll_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [0, 1], target: [2, 3]}
    expect: {value: [1, -0.2817181715], grad: {input: [-1, -0.2817181715]}}

  # Hard inputs
  - name: values
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, fractional, mismatched, large-counts, tiny-rates, zero-rates, magnitudes]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: errors
    family: mismatched
    shape: [37, 67]
    params: {reduction: none}
    sample: 96
    check: false
  - name: long
    shape: [65539, 2]
    dtypes: [float16, bfloat16]
    grid:
      family: [constant, tail]
  - name: long-wide
    family: constant
    shape: [65539, 2]
    dtypes: [float32, float64]
    profile: full
  - name: rates
    shape: [37, 67]
    params: {reduction: none, log_input: false}
    grid:
      family: [normal, mismatched, large-counts, tiny-rates, zero-rates]
      eps: [1e-8, 1e-7]
  - name: full
    shape: [37, 67]
    params: {reduction: none, full: true}
    grid:
      family: [normal, fractional, large-counts]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: normal
    shape: [37, 67]
    params: {full: true, log_input: false, eps: 0.01}
    profile: spread
    grid:
      reduction: [none, mean, sum]
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[1], [7], [3, 1], [2, 64], [1025], [3, 5, 17], [2, 3, 5, 7]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
  - name: target-gradient
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    quantities: ["grad:input", "grad:target"]
    profile: spread
