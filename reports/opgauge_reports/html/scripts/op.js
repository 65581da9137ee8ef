// One op, or with a backend and a dtype chosen, one cell of the matrix.

function verdictCounts(cells) {
  const counts = DATA.statuses.map((verdict) => [verdict, sum(cells.map((cell) => cell.verdicts[verdict] ?? 0))]);
  const held = counts.filter(([, number]) => number);
  const isTolerated = !cells.some((cell) => ["wrong", "error"].includes(cell.status));
  const style = (verdict) => (isTolerated && ["wrong", "error"].includes(verdict) ? "known" : verdict);
  return h("p.counts", `${count(sum(held.map(([, number]) => number)), "result")}: `,
    held.map(([verdict, number]) => [badge(style(verdict), `${whole(number)} ${verdict}`), " "]));
}

function soundResults(op) {
  const cells = DATA.cells.filter((cell) => fits(cell, { op, ...scope() }));
  const series = DATA.errors.filter((each) => fits(each, { op, backend: route.backend }));
  const figures = plots(ulpsFigures(series, dtypeAmong(series)));
  const rows = cells.flatMap(({ rows, backend, dtype }) => rows.map((row) => ({ ...row, backend, dtype })));
  const lacks = unique(cells.flatMap((cell) => cell.reasons.map((reason) => `${cell.backend}: ${reason}`)));
  return [
    figures && [
      h("h2", "Error against input"),
      note(explained("The largest error in each stretch of a sample of the inputs. Where a small result is a difference of large terms, many ulps can still be within the budget.")),
      figures,
    ],
    rows.length > 0 && [
      h("h2", "Right, but the closest to failing"),
      table([["verdict", (row) => badge(row.verdict)], ["backend", (row) => row.backend], ...RESULT_COLUMNS], rows),
    ],
    lacks.length > 0 && [h("h2", "Unsupported"), h("ul", lacks.map((text) => h("li", text)))],
  ];
}

SCREENS.op = {
  head: () => [h("h1", route.name), DATA.ops.includes(route.name) && note(h("code", DATA.formulas[route.name]))],
  filters: () => [BACKEND, DTYPE],
  body() {
    const op = route.name;
    if (!DATA.ops.includes(op)) return MISSING.body();
    const [own, found] = [DATA.cells.filter((cell) => cell.op === op), findingsIn({ op, ...scope() })];
    return [
      h("h2", h("output", count(found.length, "finding")), scopeText()),
      verdictCounts(own.filter((cell) => fits(cell, scope()))),
      findingGroups(found),
      soundResults(op),
      own.length > 1 && [h("h2", "On every backend and dtype"), matrix(own)],
    ];
  },
};
