op: multilabel_margin_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    inputs: {input: [[0.1, 0.2, 0.4, 0.8]], target: [[3, 0, -1, 1]]}
    expect: {value: 0.85, grad: {input: [-0.5, 0.5, 0.5, -0.5]}}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, near-flat, wide, ties, row-offsets, masked, confident, at-margin, nan,
               junk-padding]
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
  - name: many-classes
    shape: [5, 4099]
    params: {reduction: none}
    grid:
      family: [near-flat, constant]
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
    inputs: {input: [[1, 2]], target: [[2, -1]]}
    expect: undefined
