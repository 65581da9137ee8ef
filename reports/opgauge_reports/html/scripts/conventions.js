// What each backend was seen to do, where the mathematics leaves a choice.

SCREENS.conventions = {
  tab: "Conventions",
  place: 5,
  isShown: () => DATA.conventions.length,
  head: () => [h("h1", "Conventions"), note("What each backend was seen to do, where the mathematics leaves a choice or a framework takes one.")],
  filters: () => [BACKEND],
  body: () => DATA.conventions.map(([topic, rows]) => {
    const backends = DATA.backends.filter((backend) => fits({ backend }, { backend: route.backend }) && rows.some((row) => row.cells[backend]));
    const name = (row) => [row.op, row.detail && h("div", h("small", row.detail))];
    return backends.length > 0 && [
      h("h2", explained(topic)),
      table(
        [["op", name, "wraps"], ...backends.map((backend) => [backend, (row) => explained(row.cells[backend] ?? ""), "wraps"])],
        rows.filter((row) => backends.some((backend) => row.cells[backend]))),
    ];
  }),
};
