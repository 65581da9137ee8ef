// Every input of a dtype, for each op that was swept.

const SWEEP_COLUMNS = [
  ["verdict", (row) => badge(row.known ? "known" : row.excused ? "excused" : row.verdict, row.verdict + (row.known ? ", known" : ""))],
  ...["backend", "dtype", "quantity"].map((name) => [name, (row) => row[name]]),
  ...Object.entries({ inputs: "inputs", "max ulps": "ulps", at: "at", "on normal results": "normalUlps", failed: "failed", breaks: "breaks" })
    .map(([heading, name]) => [heading, (row) => row[name], "n"]),
];

SCREENS.sweeps = {
  tab: "Sweeps",
  place: 3,
  isShown: () => DATA.sweeps.length,
  head: () => [h("h1", "Sweeps"), note("Every input of the dtype was run and judged. The plots show the largest error in each stretch of them.")],
  filters: () => [BACKEND, DTYPE, ["op", "Op", unique(DATA.sweeps.map((row) => row.op))]],
  body() {
    const kept = DATA.sweeps.filter((row) => fits(row, { ...scope(), op: route.op }));
    return groups(kept, (row) => row.op).map(([op, rows]) => {
      const series = DATA.binades.filter((each) => fits(each, { op, backend: route.backend }));
      const faults = rows.filter((row) => ["wrong", "error"].includes(row.verdict)).length;
      return [
        h("h2", `${op}: ${faults} of ${count(rows.length, "sweep")} at fault`),
        table(SWEEP_COLUMNS, rows, (row) => row.cause),
        plots(unique(rows.map((row) => row.dtype)).map((dtype) => ulpsFigures(series, dtype, "lines+markers"))),
      ];
    });
  },
};
