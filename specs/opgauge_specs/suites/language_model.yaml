op: [cross_entropy, log_softmax]
cases:
  - {name: logits, family: normal, shape: [128, 32768], dtypes: [float32, bfloat16]}
  - {name: batch-of-logits, family: normal, shape: [8192, 32768], dtypes: [bfloat16], profile: full}
