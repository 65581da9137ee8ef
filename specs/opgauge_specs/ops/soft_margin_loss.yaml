op: soft_margin_loss
cases:
  # Worked examples
  - name: by-hand
    dtypes: [float32]
    params: {reduction: none}
    inputs: {input: [0, 2], target: [1, -1]}
    expect: {value: [0.6931471806, 2.126928011], grad: {input: [-0.5, 0.880797078]}}
  - name: confidently-wrong
    note: exp(100) overflows float32, although the loss is 100 and its slope is 1.
    dtypes: [float32]
    inputs: {input: [100], target: [-1]}
    expect: {value: 100, grad: {input: 1}}

  # Hard inputs
  - name: values
    shape: [37, 67]
    params: {reduction: none}
    grid:
      family: [normal, zero, saturating, exp-limits, confident, magnitudes]
  - name: reduced
    family: normal
    shape: [37, 67]
    profile: spread
    grid:
      reduction: [mean, sum]
  - name: errors
    family: saturating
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
