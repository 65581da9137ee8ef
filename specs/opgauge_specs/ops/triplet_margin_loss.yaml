op: triplet_margin_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {eps: 0}
    inputs: {anchor: [[0, 0]], positive: [[3, 4]], negative: [[0, 2]]}
    expect: {value: 4, grad: {positive: [0.6, 0.8], negative: [0, -1]}, atol: 1e-9}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, near, identical, far, offset, tail]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: long
    shape: [65539, 2]
    dtypes: [float16, bfloat16]
    grid:
      family: [constant]
  - name: long-wide
    family: constant
    shape: [65539, 2]
    dtypes: [float32, float64]
    profile: full
  - name: margins
    shape: [37, 67]
    params: {reduction: none}
    profile: spread
    grid:
      family: [near]
      margin: [0.3, 4]
  - name: norms
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, near]
      p: [1, 3]
  - name: fractional-norm
    shape: [37, 67]
    params: {reduction: none, p: 1.5}
    profile: spread
    grid:
      family: [near]
  - name: swapped
    shape: [37, 67]
    params: {reduction: none, swap: true}
    grid:
      family: [normal, in-line, identical]
  - name: large-eps
    shape: [37, 67]
    params: {reduction: none, eps: 0.01}
    profile: spread
    grid:
      family: [near, identical]
  - name: wide-rows
    shape: [5, 4099]
    params: {reduction: none}
    grid:
      family: [constant, tail]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: in-line
    shape: [37, 67]
    params: {margin: 0.3, p: 4, eps: 0.01, swap: true}
    profile: spread
    grid:
      reduction: [none, mean, sum]
  - name: shapes
    family: normal
    profile: full
    grid:
      shape: [[1, 1], [1, 7], [9, 2], [2, 64], [3, 129], [2, 1024]]
      reduction: [none, mean]
  - name: layouts
    family: normal
    shape: [37, 67]
    params: {reduction: none}
    profile: spread
    grid:
      layout: [transposed, sliced, padded]
