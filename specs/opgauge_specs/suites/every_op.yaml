op:
  [l1_loss, mse_loss, smooth_l1_loss, huber_loss, binary_cross_entropy,
   binary_cross_entropy_with_logits, nll_loss, cross_entropy, kl_div, sigmoid, tanh, relu,
   leaky_relu, prelu, softplus, logsigmoid, elu, silu, mish, gelu, softmax, log_softmax]
cases:
  - {name: overhead, family: normal, shape: [8, 16], dtypes: [float32]}
  - {name: cache, family: normal, shape: [256, 256], dtypes: [float32, bfloat16]}
  - {name: memory, family: normal, shape: [4096, 256], dtypes: [float32]}
  - {name: device, family: normal, shape: [8192, 8192], dtypes: [float32, bfloat16], profile: full}
