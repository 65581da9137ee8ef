// One finding: the mildest input that fails, what to do, and where it fails.

// The folder of the run, as a shell wants it. A page that is served does not know its own.
function folderOf({ folder }) {
  const isOnDisk = location.protocol === "file:";
  const path = decodeURIComponent(location.pathname).replace(/^\/(?=\w:)|\/[^/]*$/g, "");
  const name = folder ?? (isOnDisk ? path : ".");
  return /^[\w./:@+=,-]+$/.test(name) ? name : `'${name.replaceAll("'", `'"'"'`)}'`;
}

const folderNote = (owner) => folderOf(owner) === "." && " Run it in the folder that holds this report.";

function nextSteps(finding, dtype, script) {
  if (finding.isSweep) return [note("Sweep it again:"), code(finding.command)];
  if (!finding.isRepeatable) {
    return note(script
      ? "Run the script below, mend the function, and repeat your call of opgauge.check. "
      : `Repeat your call of opgauge.check with dtypes="${dtype}". `,
      "opgauge repro needs a function at the top of a module, and any examples in a file.");
  }
  return [
    note(`Shrink it to a script that fails in ${dtype}.`, folderNote(finding)),
    code(`opgauge repro ${folderOf(finding)} ${finding.id} --dtype ${dtype}`),
    finding.fails && [note("When it is mended, judge it again:"), code(finding.command)],
  ];
}

// A framework's fault cannot be mended by its user, only avoided.
function waysAround({ op, backend, mildest: { dtype }, parts }) {
  const places = (parts[dtype].rightIn ?? []).map(([backend, dtype]) => ({ op, backend, dtype }));
  const named = (cells, name) => between(cells.map((cell) => cellLink(cell, cell[name])), ", ");
  const isWider = (other) => DATA.dtypes[other].most > DATA.dtypes[dtype].most;
  const dtypes = places.filter((place) => isWider(place.dtype) && !(place.dtype in parts));
  const backends = places.filter((place) => place.backend !== backend);
  return [
    dtypes.length > 0
      ? [h("b", "Compute this op in a wider dtype."), " The same cases are right in ", named(dtypes, "dtype"), ". "]
      : h("b", "Keep such inputs from this op, or write it yourself. "),
    backends.length > 0 && [`In ${dtype} they are right on `, named(backends, "backend"), "."],
  ];
}

function remedy(finding) {
  if (finding.remedy) return h("b", finding.remedy);
  return !finding.function && !finding.isSweep && waysAround(finding);
}

function mildestInput(finding) {
  const { mildest } = finding;
  if (finding.isSweep) return finding.example;
  const place = [mildest.quantity, mildest.dtype, `case ${mildest.case}`, mildest.shape && `shape ${mildest.shape}`, mildest.arguments];
  return [
    "got" in mildest && h("div.numbers", "input ", h("b", mildest.input), ": expected ", h("b", mildest.expected), ", got ", h("b.got", mildest.got)),
    h("got" in mildest ? "small" : "span", present(place).join(", ")),
  ];
}

function findingFacts(finding) {
  const [repository, number] = finding.report.split("#");
  return facts([
    ["Cause", finding.cause],
    [finding.isSweep ? "Seen in" : "Mildest failing input", mildestInput(finding)],
    ["Starts", finding.onset],
    [term("Reach"), finding.reach && `${finding.reach}. ${REACHES[finding.reach][1]}`],
    ["Has outgrown", finding.outgrown && present([finding.outgrown, finding.excess && `It now has ${finding.excess}.`]).join(" ")],
    ["Remedy", remedy(finding)],
    ["Reported as", number && h("a", { href: `https://github.com/${repository}/issues/${number}`, rel: "noreferrer" }, finding.report)],
  ]);
}

const RESULT_COLUMNS = [
  ["dtype", (row) => row.dtype],
  ["case", (row) => [row.case, row.composed && [" (", term("composed"), ")"]], "case"],
  ["quantity", (row) => row.quantity],
  ...["input", "expected", "got", "ulps"].map((name) => [name, (row) => row[name], "n"]),
  ["× budget", (row) => row.used, "n"],
];

function findingRows(finding) {
  const rows = dtypesOf(finding).flatMap((dtype) => finding.parts[dtype].rows.map((row) => ({ ...row, dtype })));
  const cut = rows.length < finding.rowCount && ` These are the worst ${rows.length}, and results.parquet has them all.`;
  return [
    h("h3", `${count(finding.rowCount, "result")} with this fault`),
    note("Each is shown by its worst element.", cut),
    table(RESULT_COLUMNS, rows, (row) => row.symptom),
  ];
}

// `more` stands between the first screenful and the evidence.
function findingInFull(finding, more) {
  const { op, backend, mildest } = finding;
  const script = finding.script && [finding.script.dtype, ""].includes(finding.dtype) && finding.script;
  const [first, ...others] = finding.isSweep
    ? ulpsFigures(DATA.binades.filter((each) => fits(each, { op, backend, quantity: mildest.quantity })), mildest.dtype, "lines+markers")
    : whereItFails({ ...finding, ...finding.parts[mildest.dtype] });
  return [
    note(findingBadge(finding), ` ${finding.verdict} on ${backend}: ${finding.quantities.join(", ")}; ${dtypesOf(finding).join(", ")}. `,
      "Finding ", link(finding.anchor, { dtype: finding.dtype }, finding.id), ". ",
      !finding.fails && ["It is ", term(finding.status), ", and does not fail the run."]),
    h("div.columns.lead",
      h("div", findingFacts(finding), h("h3", "Next"), nextSteps(finding, finding.dtype || (script || mildest).dtype, script)),
      first && h("div", plot(first), !finding.isSweep && note("Above the dotted line, an error is past its ", term("budget"), "."))),
    more,
    script && [h("h3", `A script that fails in ${script.dtype}`), code(script.text, "script")],
    plots(others),
    finding.isSweep ? h("p", finding.worst) : findingRows(finding),
    h("p", link(`op-${op}`, { backend }, `All of ${op} on ${backend}`)),
  ];
}

const chosenFinding = () => DATA.findings.find((finding) => finding.anchor === `finding-${route.name}`);

SCREENS.finding = {
  head: () => chosenFinding() && h("h1", findingTitle(chosenFinding())),
  filters: () => (chosenFinding() ? [["dtype", "Dtype", dtypesOf(chosenFinding())]] : []),
  body() {
    const finding = chosenFinding();
    if (!finding) return MISSING.body();
    const dtype = Object.hasOwn(finding.parts, route.dtype) ? route.dtype : "";
    return [
      route.dtype && !dtype && h("p", `It was not seen in ${route.dtype}.`),
      findingInFull({ ...finding, ...finding.parts[dtype], dtype }),
    ];
  },
};
