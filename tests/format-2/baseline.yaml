# An opgauge baseline: the findings that are accepted, and what a run must cover.
format: 2
function: ""
rules: 2
seed: 0
versions: {numpy: "2.4.6", scipy: "1.17.1", torch: "2.13.0+cpu"}
findings:
- reason: "The sum of a row's exponentials is held in float16, and overflows past 65,504 classes."
  rows:
  - {op: log_softmax, backend: numpy, dtype: float16, quantity: value, case: log-softmax-fp16-vocab, budget_used: .inf, failed: 70000, faults: {kind: infinite, at: [0, 69999], count: 70000}}
  - {op: log_softmax, backend: torch, dtype: float16, quantity: value, case: log-softmax-fp16-vocab, budget_used: .inf, failed: 70000, faults: {kind: infinite, at: [0, 69999], count: 70000}}
coverage:
- op: log_softmax
  backend: numpy
  dtype: float16
  quantity: value
  held: loose
  case:
  - segmentation
- op: log_softmax
  backend: [numpy, torch]
  dtype: float16
  quantity: value
  held: judged
  case:
  - log-softmax-fp16-vocab
- op: log_softmax
  backend: torch
  dtype: float16
  quantity: grad:input
  held: loose
  case:
  - log-softmax-fp16-vocab
- op: log_softmax
  backend: torch
  dtype: float16
  quantity: [grad:input, value]
  held: accurate
  case:
  - segmentation
