op: focal_loss
cases:
  - name: even-odds
    inputs: {input: [0], target: [1]}
    expect: {value: 0.17328679514, grad: {input: -0.29828679514}}
  - name: values
    shape: [37, 67]
    grid:
      family: [normal, soft, zero, saturating, exp-limits, confident]
      gamma: [2, 3]
      reduction: [none, mean]
