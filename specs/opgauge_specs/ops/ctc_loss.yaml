op: ctc_loss
anchors:
  # Three frames of a blank and two letters, each with probability 1/3.
  thirds: &thirds {shape: [3, 1, 3], fill: -1.0986122886681098}
cases:
  # Worked examples
  - name: six-paths
    note: "Of 27 paths, six spell a: a--, -a-, --a, aa-, -aa and aaa."
    params: {reduction: none}
    dtypes: [float32]
    inputs: {log_probs: *thirds, targets: [[1, 1]], input_lengths: [3], target_lengths: [1]}
    expect: {value: 1.5040773967762742}
  - name: one-path
    note: Only a-a spells aa.
    params: {reduction: none}
    dtypes: [float32]
    inputs: {log_probs: *thirds, targets: [[1, 1]], input_lengths: [3], target_lengths: [2]}
    expect: {value: 3.295836866004329, grad: {log_probs: [[0, -1, 0], [-1, 0, 0], [0, -1, 0]]}}
  - name: no-path
    params: {reduction: none}
    dtypes: [float32]
    inputs: {log_probs: *thirds, targets: [[1, 1]], input_lengths: [2], target_lengths: [2]}
    expect: {value: .inf}

  # Hard inputs. Each shape, dtype and set of parameters costs JAX a compilation, and TensorFlow
  # walks padded sequences in Python, so most of them wait for `--profile full`.
  - name: values
    shape: &usual [20, 5, 7]  # which `spread` runs in float32, where torch has a kernel
    params: {reduction: none}
    grid:
      family: [normal]
  - name: hard
    shape: *usual
    params: {reduction: none}
    profile: spread
    grid:
      family: [confident, repeats, impossible, masked, unnormalised]
  - name: hard
    shape: *usual
    params: {reduction: none}
    profile: full
    grid:
      family: [tight, junk-padding]
  - name: rare
    shape: *usual
    params: {reduction: none}
    profile: full
    grid:
      family: [flat, wide, empty-targets, finite-masks, nan-padding, nan]
  - name: mean
    family: empty-targets
    shape: *usual
    profile: full
  - name: blank
    shape: *usual
    params: {reduction: sum}
    profile: full
    grid:
      family: [repeats]
      blank: [0, 3, 6]
  - name: zero-infinity
    family: impossible
    shape: *usual
    params: {zero_infinity: true}
    grid:
      reduction: [none, mean]
  - name: costly-labels
    note: The labels cost more in all than the logarithm of the smallest float64.
    family: blanks
    shape: [31, 2, 7]
    params: {reduction: none}
    profile: full
  - name: shapes
    note: With as many sequences as frames, a kernel that takes the batch first runs, and is named.
    family: normal
    profile: full
    grid:
      shape: [[1, 1, 3], [7, 7, 5], [13, 5], [7, 2, 1031]]
  - name: layouts
    family: normal
    shape: *usual
    params: {reduction: none}
    profile: full
    grid:
      layout: [transposed, permuted, padded]
  - name: long
    note: The likelihood of the first is far below the smallest float64.
    shape: &long [400, 2, 29]
    params: {reduction: none}
    dtypes: [bfloat16, float32]
    profile: full
    grid:
      family: [normal, confident]
  - name: no-frames
    note: No frames spell nothing with certainty.
    params: {reduction: none}
    dtypes: [float32]
    inputs: {log_probs: *thirds, targets: [[1, 1]], input_lengths: [0], target_lengths: [0]}
    expect: {value: 0}
    check: false

  # One row of all the labels. Few kernels take it, but TensorFlow has one for this alone.
  - name: concatenated
    shape: *usual
    params: {reduction: none, targets: concatenated}
    check: false
    grid:
      family: [repeats, empty-targets, impossible, masked, blanks]
  - name: concatenated-long
    family: normal
    shape: *long
    params: {targets: concatenated}
    dtypes: [float32]
    check: false

  # No answer
  - name: label-is-blank
    dtypes: [float32]
    profile: full
    inputs: {log_probs: *thirds, targets: [[1, 0]], input_lengths: [3], target_lengths: [2]}
    expect: undefined
  - name: too-many-frames
    dtypes: [float32]
    profile: full
    inputs: {log_probs: *thirds, targets: [[1, 1]], input_lengths: [4], target_lengths: [1]}
    expect: undefined
