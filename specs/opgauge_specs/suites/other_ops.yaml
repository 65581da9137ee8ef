op:
  [poisson_nll_loss, gaussian_nll_loss, soft_margin_loss, multilabel_soft_margin_loss,
   hinge_embedding_loss, margin_ranking_loss, cosine_embedding_loss, triplet_margin_loss,
   multi_margin_loss, multilabel_margin_loss, relu6, hardtanh, hardsigmoid, hardswish, selu, celu,
   softsign, tanhshrink, softshrink, hardshrink, threshold, softmin, glu]
cases:
  - {name: cache, family: normal, shape: [256, 256], dtypes: [float32]}
  - {name: memory, family: normal, shape: [4096, 256], dtypes: [float32, bfloat16], profile: full}
