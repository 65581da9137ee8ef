// The first screen. It opens on what fails the run, or else on what can hurt ordinary training.

const MOST_LINES = 12;

function lines(status, word, texts) {
  const rest = texts.length - MOST_LINES;
  return texts.length > 0 && h("ul.lines",
    texts.slice(0, MOST_LINES).map((text) => h("li", badge(status, word), " ", text)),
    rest > 0 && h("li", `and ${whole(rest)} more, in run.json`));
}

function baselineChanges() {
  const failing = findingsIn({}).filter((finding) => finding.fails);
  const change = (status) => {
    const number = failing.filter((finding) => finding.status === status).length;
    return [number ? link("findings", { status, backend: "", dtype: "" }, `${number} ${status}`) : `0 ${status}`, ", "];
  };
  return h("p", "Against ", h("code", DATA.baseline), ": ", ["new", "grown", "accuracy lost"].map(change), `${DATA.fixed.length} fixed.`);
}

function acceptance() {
  const isDue = DATA.baseline && (!DATA.ok || DATA.fixed.length);
  return isDue && [
    note("If these changes are meant, record this run as the baseline.", folderNote(DATA)),
    code(`opgauge baseline ${folderOf(DATA)} --out ${folderOf({ folder: DATA.baseline })}`),
  ];
}

// How many findings ordinary inputs reach, for each backend and dtype. Each is a link to them.
function picker() {
  const tried = [...DATA.cells, ...DATA.sweeps];
  const backends = unique(tried.map((each) => each.backend));
  const number = (dtype) => (backend) =>
    tried.some((each) => fits(each, { backend, dtype })) &&
    h("a.pick", { href: url("overview", { backend, dtype }), "aria-label": `${backend} in ${dtype}` },
      whole(findingsIn({ backend, dtype, reach: "ordinary" }).length));
  const dtypes = DTYPES.filter((dtype) => tried.some((each) => each.dtype === dtype));
  return backends.length > 1 && !route.backend && h("div.picker",
    note("Findings at ordinary ", term("reach"), ". Choose your backend and dtype:"),
    table([["", (backend) => link("overview", { backend }, backend)], ...dtypes.map((dtype) => [dtype, number(dtype), "n"])], backends));
}

// The reviewer of a baseline reads these first, and everyone else after the findings.
const caveats = (isFirst = false) => isFirst === Boolean(DATA.baseline) && DATA.caveats.map((text) => note(explained(text)));

function ofFunction(found) {
  const [first, ...others] = found;
  const rest = [others.length > 0 && [h("h2", "Its other findings"), findingGroups(others)], acceptance(), caveats()];
  if (first?.fails) return [h("h2.subject", findingTitle(first)), findingInFull(first, rest)];
  const cells = DATA.cells.filter((cell) => fits(cell, scope()));
  return [
    cells.length > 0 && verdictCounts(cells),
    caveats(),
    acceptance(),
    findingGroups(found),
    unique(cells.map((cell) => cell.op)).map(soundResults),
  ];
}

function ofBackends(found) {
  const cells = DATA.cells.filter((cell) => fits(cell, scope()));
  const most = (group) => ({ fails: 20, ordinary: route.backend ? 20 : 8 })[group] ?? 3;
  const isFailing = found.some((finding) => finding.fails);
  if (!cells.length) return [h("p", `Nothing was run${scopeText()}.`), findingGroups(found)];
  const isClear = cells.some(({ verdicts }) => verdicts.accurate || verdicts.loose) && !found.some((finding) => !["large", "extreme"].includes(finding.reach));
  return h("div.columns.overview",
    h("div",
      !isFailing && [h("h2", `What can hurt training${scopeText()}`), DATA.findings.length > 0 && picker()],
      !isFailing && isClear && h("p", "Ordinary inputs showed no fault."),
      findingGroups(found, most),
      acceptance(),
      caveats()),
    h("div", matrix(cells)));
}

SCREENS.overview = {
  tab: "Overview",
  place: 0,
  isShown: () => true,
  head: () => [
    h(`h1.${DATA.ok ? "passed" : "failed"}`, `${DATA.ok ? "✓" : "✗"} ${DATA.outcome}`),
    DATA.baseline && baselineChanges(),
    DATA.cells.length > 0 && DATA.ok && note(
      `Each result is judged against ${DATA.hasReference ? "your reference, in float64" : "the exact answer"}. `,
      DATA.findings.some((finding) => finding.parts[""].status === "known") && ["A ", term("known"), " finding is still a fault, but fails no run."]),
    DATA.stopped && h("p", `The run was stopped: ${DATA.stopped}.`),
    lines("wrong", "fails", DATA.problems),
    lines("accurate", "fixed", DATA.fixed),
    caveats(true),
  ],
  filters: () => (DATA.cells.length + DATA.sweeps.length ? [BACKEND, DTYPE] : [DTYPE]),
  body() {
    const found = findingsIn(scope());
    if (DATA.cells.length) return DATA.function ? ofFunction(found) : ofBackends(found);
    return [
      DATA.function && found[0]?.fails ? ofFunction(found) : [caveats(), findingGroups(found)],
      DATA.speed && SCREENS.speed.body(),
      DATA.sweeps.length > 0 && SCREENS.sweeps.body(),
    ];
  },
};
