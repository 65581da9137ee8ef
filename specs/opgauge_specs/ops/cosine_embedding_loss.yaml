op: cosine_embedding_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {margin: 0.25, reduction: none}
    inputs: {input1: [[3, 4], [3, 4]], input2: [[1, 0], [1, 0]], target: [1, -1]}
    expect: {value: [0.4, 0.35]}

  # Hard inputs
  - name: rows
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, parallel, orthogonal, lengths, tiny, zero-rows, one-sign, tail]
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
      family: [one-sign]
  - name: long-wide
    family: one-sign
    shape: [65539, 2]
    dtypes: [float32, float64]
    profile: full
  - name: margins
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal]
      margin: [0.3, -0.5]
  - name: wide-rows
    shape: [5, 4099]
    params: {reduction: none}
    grid:
      family: [one-sign, tail]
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
  - name: zero-target
    dtypes: [float32]
    inputs: {input1: [[1]], input2: [[2]], target: [0]}
    expect: undefined
