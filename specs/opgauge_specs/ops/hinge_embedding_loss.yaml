op: hinge_embedding_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [0.25, 0.25, 3], target: [1, -1, -1]}
    expect: {value: [0.25, 0.75, 0], grad: {input: [1, -1, 0]}}

  # Hard inputs
  - name: values
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, distances, at-margin, magnitudes, nan]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: errors
    family: normal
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
  - name: margins
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, at-margin]
      margin: [0.3, 4]
  - name: together
    note: No parameter is at its default, as a fault may need two of them.
    family: normal
    shape: [37, 67]
    params: {margin: 0.3}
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

  # No answer
  - name: zero-target
    dtypes: [float32]
    inputs: {input: [1], target: [0]}
    expect: undefined
