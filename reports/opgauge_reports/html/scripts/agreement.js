// How often two backends agree, and why that proves nothing.

const involves = ({ backends }) => !route.backend || backends.includes(route.backend);

SCREENS.agreement = {
  tab: "Agreement",
  place: 4,
  isShown: () => DATA.pairs.length,
  head: () => [
    h("h1", "Agreement"),
    note("Two results agree when they are within twice the ", term("budget"), " of each other. Agreement is no proof, as both may be wrong. These counts are over every dtype."),
  ],
  filters: () => [BACKEND],
  body() {
    const shared = DATA.sharedFaults.filter(involves);
    const opLink = (op) => link(`op-${op}`, {}, op);
    return [
      table([
        ["backends", (pair) => pair.backends.join(" and "), "wraps"],
        ["agree", (pair) => `${(100 - (100 * pair.differ) / pair.compared).toFixed(1)}%`, "n"],
        ["compared", (pair) => whole(pair.compared), "n"],
        ["differ", (pair) => whole(pair.differ), "n"],
        ["agree, both wrong", (pair) => whole(pair.bothWrong), "n"],
        ["differ most in", (pair) => between(pair.mostIn.map(opLink), ", "), "wraps"],
      ], DATA.pairs.filter(involves)),
      shared.length > 0 && [
        h("h2", "They agree, and they are wrong"),
        h("ol.findings", shared.map(({ op, backends, example }) => h("li", opLink(op), ` on ${backends.join(", ")}`, h("div", h("small", example))))),
      ],
    ];
  },
};
