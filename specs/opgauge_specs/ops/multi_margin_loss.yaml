op: multi_margin_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [[0.1, 0.2, 0.4, 0.8]], target: [3]}
    expect: {value: 0.325, grad: {input: [0.25, 0.25, 0.25, -0.75]}}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, near-flat, wide, ties, row-offsets, masked, confident, at-margin, nan]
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
      family: [constant, last-rows]
  - name: long-wide
    family: constant
    shape: [65539, 2]
    dtypes: [float32, float64]
    profile: full
  - name: squared
    shape: [37, 67]
    params: {reduction: none, p: 2}
    grid:
      family: [normal, wide, masked, at-margin]
  - name: margins
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, at-margin]
      margin: [0.3, 4]
  - name: weights
    shape: [37, 67]
    params: {weight: uneven}
    grid:
      family: [normal]
      p: [1, 2]
      reduction: [none, mean]
  - name: many-classes
    shape: [5, 4099]
    params: {reduction: none}
    grid:
      family: [near-flat, constant]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: normal
    shape: [37, 67]
    params: {p: 2, margin: 0.3, weight: uneven}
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

  # No answer
  - name: label-too-large
    dtypes: [float32]
    inputs: {input: [[1, 2]], target: [2]}
    expect: undefined
