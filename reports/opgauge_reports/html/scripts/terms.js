// Words that a new reader cannot know. Each opens its meaning where it stands.

const TERMS = {
  "budget": "The error that a sound implementation may make through rounding, worked out for each element. Past 1× its budget, a result is wrong.",
  "ulps": "Units in the last place: the error, in steps between neighbouring numbers of the dtype. Correct rounding errs by at most 0.5.",
  "reach": "The mildest kind of input that shows a fault. Ordinary: what healthy training meets, such as magnitudes up to 100, masks, and any size or layout. Large: up to 1e4. Extreme: beyond that, infinities and NaN.",
  "composed": "The framework has no call for this, so opgauge built one from its primitives.",
  "as the mathematics": "It matched the op's standard definition, with torch's defaults for its parameters.",
  "known": "Recorded already, as a fault of the framework or in your baseline. It is still wrong, but fails a run only if it grows.",
  "excused": "It gives NaN, an infinity or an exception, and only on inputs past the run's reach. That fails nothing.",
  "quantity": "What was judged: the op's value, or grad:NAME, its gradient with respect to that tensor.",
  "breaks": "Steps from one input to the next that go against the direction of the exact function.",
  "normal results": "Those that are not subnormal, where the dtype has all of its digits.",
  "kink": "An input at which the function has no single slope, such as 0 for relu.",
};

function term(word) {
  const meaning = h("span.meaning", { popover: "auto" }, TERMS[word.toLowerCase()]);
  const button = h("button.term", { type: "button", title: meaning.textContent }, word);
  button.popoverTargetElement = meaning;
  return [button, meaning];
}

function explained(text) {
  const terms = new RegExp(`\\b(${Object.keys(TERMS).join("|")})\\b`, "i");
  return text.split(terms).map((piece, index) => (index % 2 ? term(piece) : piece));
}
