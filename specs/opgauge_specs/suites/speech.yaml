op: ctc_loss
cases:
  - {name: characters, family: normal, shape: [128, 16, 32], dtypes: [float32]}
  - {name: word-pieces, family: normal, shape: [512, 32, 1024], dtypes: [float32], profile: full}
