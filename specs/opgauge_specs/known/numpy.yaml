# Faults of numpy. docs/findings.md says how an entry is confirmed and sized.
format: 1
findings:
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  versions: {numpy: "2.4.6", scipy: "1.17.1"}
  rows:
  - {op: log_softmax, backend: numpy, dtype: float16, quantity: value, case: [log-softmax-fp16-vocab, vocabulary/flat], budget_used: .inf, failed: 131075}
  - {op: softmax, backend: numpy, dtype: float16, quantity: value, case: vocabulary/flat, budget_used: 19}
- reason: "SciPy sums the exponentials in the 16-bit dtype itself, so the sum stalls."
  versions: {numpy: "2.4.6", scipy: "1.17.1"}
  rows:
  - {op: log_softmax, backend: numpy, dtype: [float16, bfloat16], quantity: value, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, long-inner-axis/flat, long-inner-axis/masked, masked-vocabulary, rows, shapes/normal, shapes/offset-down, vocabulary/flat, vocabulary/near-flat], budget_used: 36}
  - {op: softmax, backend: numpy, dtype: float16, quantity: value, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, layouts, long-inner-axis/flat, long-inner-axis/masked, masked-vocabulary, rows, shapes/normal, shapes/offset-down, softmax-bf16-long-axis, spoilt-rows/nan, vocabulary/flat, vocabulary/near-flat], budget_used: 1.9e+02}
  - {op: softmax, backend: numpy, dtype: bfloat16, quantity: value, case: [blocks/flat, blocks/masked, blocks/near-flat, blocks/offset-down, blocks/ramp, layouts, long-inner-axis/flat, long-inner-axis/masked, masked-vocabulary, rows, shapes/normal, shapes/offset-down, softmax-bf16-long-axis, spoilt-rows/nan, vocabulary/flat, vocabulary/near-flat], budget_used: 1.5e+04}
