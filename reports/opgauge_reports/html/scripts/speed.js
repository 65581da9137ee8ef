// Speed against accuracy: all ops in one picture, and then each op's own.

const TIMINGS = DATA.speed?.timings ?? [];
const PASSES = unique(TIMINGS.map((row) => row.pass));
const times = (ratio) => `${Number(ratio.toPrecision(2))}×`;

// Ticks at each power of ten, and at 2 and 5 too if those would be few.
function logAxis(values, units) {
  const range = [Math.log10(Math.min(...values) / 1.5), Math.log10(Math.max(...values) * 1.5)];
  const steps = range[1] - range[0] > 2.5 ? [1] : [1, 2, 5];
  const ticks = Object.entries(units).flatMap(([unit, size]) =>
    [1, 10, 100].flatMap((decade) => steps.map((step) => [step * decade * size, `${step * decade}${unit}`])));
  return { type: "log", range, tickvals: ticks.map(([value]) => value), ticktext: ticks.map(([, text]) => text) };
}

const timeAxis = (rows) => logAxis(rows.map((row) => row.seconds), { " ns": 1e-9, " µs": 1e-6, " ms": 1e-3, " s": 1 });

// A race is one op's largest case in one dtype and pass, with the fastest first.
function races(rows) {
  const timed = rows.filter((row) => row.seconds);
  return groups(timed, (row) => `${row.op}, ${row.dtype}, ${row.pass}`).map(([name, own]) => {
    const largest = own.reduce((a, b) => (b.elements > a.elements ? b : a));
    return { name, rows: own.filter((row) => row.case === largest.case).sort((a, b) => a.seconds - b.seconds) };
  });
}

// The fastest is always named, and then the fastest that is right, with what that costs.
function winner({ rows }) {
  const [first, right] = [rows[0], rows.filter((row) => row.rank === 1)];
  const ratio = (row) => times(row.seconds / first.seconds);
  const named = right.map((row) => row.backend).join(" and ");
  const next = rows.find((row) => row.rank > 1);
  if (first.isWrong) {
    const rest = right.length ? `The fastest that is right is ${named}, at ${ratio(right[0])} the time.` : "None is right.";
    return `${first.backend} is the fastest, at ${first.median}, but wrong. ${rest}`;
  }
  if (rows.length === 1) return `Only ${named} was timed, at ${first.median}.`;
  const rest = next ? ` ${next.backend} takes ${ratio(next)} as long.` : "";
  const wrong = rows.filter((row) => row.isWrong).map((row) => ` ${row.backend} is wrong.`).join("");
  return `${named} ${right.length > 1 ? "tie as" : "is"} the fastest, at ${first.median}.${rest}${wrong}`;
}

const accuracyText = (row) => (row.excused ? `${row.verdict} only on extreme inputs` : row.verdict);

function racePicture(held) {
  const points = held.flatMap(({ rows }, place) => rows.map((row) => ({ ...row, place, ratio: row.seconds / rows[0].seconds })));
  const data = groups(points, (row) => row.backend).map(([backend, own]) => {
    const style = styled(backend, undefined, 11);
    const symbol = (row) => (row.isWrong ? "x" : style.marker.symbol.replace("-open", row.excused ? "-open" : ""));
    const lane = (DATA.backends.indexOf(backend) / DATA.backends.length - 0.5) * 0.4;
    const text = (row) => label(`${backend}: ${row.median} at ${row.shape}, ${times(row.ratio)}; ${accuracyText(row)}`);
    return [
      { ...style, mode: "markers", x: [null], y: [null], legendgroup: backend, marker: { ...style.marker, symbol: symbol({}) } },
      {
        mode: "markers", legendgroup: backend, showlegend: false, marker: { ...style.marker, symbol: own.map(symbol) },
        x: own.map((row) => row.ratio), y: own.map((row) => row.place + lane), text: own.map(text), hoverinfo: "text",
      },
    ];
  });
  const ticktext = held.map(({ rows: [row] }) => `${label(row.op)}<br>${DATA.dtypes[row.dtype].short}, ${row.pass}`);
  return {
    title: "Time against the fastest, at each op's largest size",
    height: 90 + 32 * held.length,
    data: data.flat(),
    layout: {
      xaxis: titled("times the fastest", logAxis([2, ...points.map((row) => row.ratio)], { "×": 1, ",000×": 1e3 })),
      yaxis: { tickvals: [...held.keys()], ticktext, range: [held.length - 0.5, -0.5] },
    },
  };
}

function againstAccuracy({ name, rows }) {
  const series = rows.map((row) => ({
    x: [`${row.seconds}`], y: [row.used || "inf"], labels: [accuracyText(row)], style: styled(row.backend, undefined, 12),
  }));
  const axis = plainAxis("median call", timeAxis(rows));
  return errorFigure(`Speed against accuracy: ${name}, at ${rows[0].shape}`, axis, BUDGETS, series, "fails");
}

function againstSize({ name, rows: [{ op, dtype, pass }] }) {
  const rows = TIMINGS.filter((row) => row.seconds && fits(row, { op, dtype, pass })).sort((a, b) => a.elements - b.elements);
  const data = groups(rows, (row) => row.backend).map(([backend, own]) => ({
    ...styled(backend),
    mode: "lines+markers",
    x: own.map((row) => row.elements),
    y: own.map((row) => row.seconds),
    error_y: { array: own.map((row) => row.bounds[1] - row.seconds), arrayminus: own.map((row) => row.seconds - row.bounds[0]), thickness: 1 },
  }));
  const sizes = unique(rows.map((row) => row.elements || 1));
  return sizes.length > 1 && {
    title: `Time against size: ${name}`,
    data,
    layout: { xaxis: titled("elements", logAxis(sizes, { "": 1, k: 1e3, M: 1e6, G: 1e9 })), yaxis: titled("median call", timeAxis(rows)) },
  };
}

function timingTable(rows) {
  const ordered = groups(rows, (row) => [row.case, row.dtype, row.pass].join()).flatMap(([, own]) =>
    own.sort((a, b) => (a.seconds ?? 1e9) - (b.seconds ?? 1e9)).map((row, index) => ({ ...row, starts: !index })));
  const numbers = { median: "median", "95% interval": "interval", "first call": "firstCall", "GB/s": "rate", "of a copy": "ofCopy", "peak MB": "peak" };
  return table([
    ["case", (row) => row.starts && [h("b", row.shape), ` ${row.dtype}, ${row.pass}`, !row.case.includes(row.shape) && h("small", ` ${row.case}`)], "wraps"],
    ["rank", (row) => `${row.rank || "–"}`, "n"],
    ["backend", (row) => row.backend, "case"],
    ["accuracy", (row) => badge(row.excused ? "excused" : row.verdict)],
    ...Object.entries(numbers).map(([heading, name]) => [heading, (row) => row[name], "n"]),
  ], ordered, (row) => !row.excused && row.cause && `${row.backend}: ${row.cause}`);
}

function speedGate({ headings, rows }) {
  return rows.length > 0 && [
    h("h2", "Speed gate"),
    table(headings.slice(0, -1).map((heading, i) => [heading, (row) => row[i], "wraps"]), rows, (row) => h("b", row.at(-1))),
  ];
}

function winners(held) {
  const raceLink = ({ name, rows: [{ op, dtype, pass }] }) => link("speed", { op, dtype, pass }, name);
  return h("ul.winners", held.map((race) => h("li", raceLink(race), h("div", winner(race)))));
}

const speedOfOps = (held) =>
  h("div.columns",
    h("div", note("A filled mark is right, an open one is ", term("excused"), ", and a cross is wrong."), plot(racePicture(held))),
    winners(held));

const speedOfOneOp = (held) => [
  winners(held),
  note("Lower left is better. Above the dotted line, an error is past its ", term("budget"), "."),
  plots(held.map((race) => [againstAccuracy(race), againstSize(race)])),
];

SCREENS.speed = {
  tab: "Speed",
  place: 2,
  isShown: () => DATA.speed,
  head: () => h("h1", "Speed"),
  filters: () => [["op", "Op", unique(TIMINGS.map((row) => row.op))], DTYPE, ["pass", "Pass", PASSES]],
  body() {
    if (!DATA.speed) return MISSING.body();
    const rows = TIMINGS.filter((row) => fits(row, { op: route.op, dtype: route.dtype, pass: route.pass }));
    const [held, ops] = [races(rows), unique(rows.map((row) => row.op))];
    return [
      speedGate(DATA.speed.comparisons),
      held.length ? (ops.length > 1 ? speedOfOps(held) : speedOfOneOp(held)) : h("p", "Nothing was timed here."),
      ops.length === 1 && timingTable(rows),
      note(DATA.speed.note, " Overlapping intervals tie. Accuracy is judged on the timed input and on hard ones. A wrong result has no rank, unless it is ", term("excused"), "."),
    ];
  },
};
