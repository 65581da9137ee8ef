// Published figures beside the exact answer, and the curves that a backend drew.

const firstFew = (values) => values.slice(0, 4).join(", ") + (values.length > 4 ? ", …" : "");

function workedExample(example) {
  const dtype = dtypeAmong(example.observed);
  const observed = example.observed.filter((each) => fits(each, { backend: route.backend, dtype }));
  // The widest dtype holds the inputs as they were written.
  const widest = example.observed.toSorted((a, b) => DATA.dtypes[b.dtype].most - DATA.dtypes[a.dtype].most)[0];
  const alike = groups(observed, (each) => `${each.values} ${each.verdict}`).map(([, own]) =>
    h("div", firstFew(own[0].values), " ", badge(own[0].verdict), " ", h("small", own.map((each) => each.backend).join(", "))));
  const printed = firstFew(example.printed);
  return h("section.example",
    h("h3", `${example.op}: ${example.case}`, example.quantity !== "value" && `, ${example.quantity}`),
    example.note && note(example.note),
    facts([
      ["inputs", widest?.tensors && h("pre", present([widest.tensors, widest.arguments]).join("\n"))],
      ["printed", example.erratum ? [h("s", printed), " ", badge("wrong", "erratum"), " ", example.erratum] : printed],
      ["exact", firstFew(example.exact) || "undefined"],
      [`in ${dtype}`, alike.length > 0 && alike],
    ]));
}

// Of the reader's backend, or else of the one that drew the most.
function drawnBy(items) {
  const held = items.filter((each) => each.dtype === dtypeAmong(items));
  const most = groups(held, (each) => each.backend).sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
  return held.filter((each) => each.backend === (route.backend || most));
}

function curveFigures() {
  const title = ({ op, quantity, backend, dtype }) =>
    `${op.endsWith("_loss") ? "Losses" : "Activations"}: ${quantity}, from ${backend} in ${dtype}`;
  return groups(drawnBy(DATA.curves), title).map(([title, own]) => ({
    title,
    data: own.map(({ op, x, y }, index) => ({ ...styled(op, index), mode: "lines", x: x.map(parsed), y: y.map(parsed) })),
    layout: { xaxis: titled("input"), yaxis: {} },
  }));
}

function surfaceFigure({ op, backend, z }) {
  const weights = z.map((_, index) => -4 + (8 * index) / (z.length - 1));
  return {
    title: `${op} of a network with one tanh unit, from ${backend}`,
    data: [{ type: "contour", x: weights, y: weights, z: z.map((line) => line.map(parsed)), colorscale: "Viridis", ncontours: 16 }],
    layout: { xaxis: titled("first weight"), yaxis: titled("second weight"), showlegend: false },
  };
}

SCREENS.examples = {
  tab: "Examples",
  place: 6,
  isShown: () => DATA.examples.length + DATA.curves.length,
  head: () => h("h1", "Examples"),
  filters: () => [BACKEND, DTYPE],
  body: () => [
    plots([curveFigures(), drawnBy(DATA.surfaces).map(surfaceFigure)]),
    DATA.examples.length > 0 && [
      h("h2", "Worked examples"),
      note("Published figures, beside the exact answer for the decimals as written and what the backends gave."),
      h("div.cards", DATA.examples.map(workedExample)),
    ],
  ],
};
