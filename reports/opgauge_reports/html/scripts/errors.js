// Figures of errors, in ulps or in budgets. What is not a number is drawn apart, above the scale.

const ULPS = { unit: "ulps", least: 0.1, title: "error in ulps" };
const BUDGETS = { unit: "budgets", least: 0.01, title: "error in budgets", limit: 1 };
const clip = (value, low, high) => Math.min(Math.max(value, low), high);
const power = (exponent) => (Math.abs(exponent) < 3 ? `${10 ** exponent}`.slice(0, 4) : `1e${exponent}`);

// Every magnitude of both signs on one axis, with the most room around 1.
function inputAxis(dtype) {
  const { least, most } = DATA.dtypes[dtype];
  const origin = Math.asinh(-Math.log10(least)) + 0.2;
  const position = (x) => Math.sign(x) * (Math.asinh(Math.log10(clip(Math.abs(x), least, most))) + origin);
  const exponents = [-4, 0, 2, 4, 30, 300].filter((e) => 10 ** e < most && (e !== 4 || most < 1e30));
  const ticks = [[0, "0"], ...exponents.flatMap((e) => [[10 ** e, power(e)], [-(10 ** e), `-${power(e)}`]])];
  const tickvals = ticks.map(([x]) => position(x));
  return { position, layout: titled("input", { tickvals, ticktext: ticks.map(([, text]) => text) }) };
}

const plainAxis = (title, more, position = (x) => x) => ({ position, layout: titled(title, more) });

// A series is { x, y, labels } as text, with the `style` of its trace.
function errorFigure(title, axis, scale, series, notFinite = "NaN or ∞") {
  const errors = series.flatMap(({ y }) => y.map(parsed));
  const low = Math.log10(scale.least);
  const high = clip(Math.ceil(Math.log10(Math.max(10, ...errors.filter(Number.isFinite)))), 1, 16);
  const step = Math.ceil((high - low) / 6);
  const band = high + step;
  const hasBand = !errors.every(Number.isFinite);

  function trace({ x, y, labels, style }, isFinite) {
    const kept = [...x.keys()].filter((i) => Number.isFinite(parsed(y[i])) === isFinite);
    const said = (i) => `${isFinite ? `${y[i]} ${scale.unit}` : notFinite} at ${x[i]}`;
    const isFirst = isFinite || kept.length === x.length;
    return kept.length > 0 && {
      ...style,
      mode: isFinite ? (style.mode ?? "markers") : "markers",
      legendgroup: style.name,
      showlegend: isFirst,
      x: kept.map((i) => axis.position(parsed(x[i]))),
      y: kept.map((i) => (isFinite ? clip(Math.log10(parsed(y[i])), low, high) : band)),
      text: kept.map((i) => label(present([labels?.[i], said(i)]).join(": "))),
      hovertemplate: "%{text}",
    };
  }

  const exponents = [];
  for (let e = Math.ceil(low / step) * step; e <= high; e += step) exponents.push(e);
  const tickText = (e) => `${e === low ? "≤" : e === 16 ? "≥" : ""}${power(e)}`;
  const across = { xref: "paper", x0: 0, x1: 1, layer: "below" };
  const limit = { ...across, type: "line", y0: 0, y1: 0, line: { color: "#888", dash: "dot" } };
  const shade = { ...across, type: "rect", y0: band - step / 3, y1: band + step / 3, fillcolor: "#c2253322", line: { width: 0 } };
  return {
    title,
    data: present(series.map((each) => [trace(each, true), trace(each, false)])),
    layout: {
      xaxis: axis.layout,
      yaxis: titled(scale.title, {
        tickvals: [...exponents, band],
        ticktext: [...exponents.map(tickText), notFinite],
        range: [low - step / 3, (hasBand ? band : high) + step / 3],
      }),
      shapes: present([scale.limit && limit, hasBand && shade]),
    },
  };
}

// Of `DATA.errors` or `DATA.binades`: a figure for each quantity, with a trace for each backend.
function ulpsFigures(series, dtype, mode) {
  return groups(series.filter((each) => each.dtype === dtype), (each) => each.quantity).map(([quantity, own]) =>
    errorFigure(`${quantity}, ${dtype}`, inputAxis(dtype), ULPS,
      own.map((each) => ({ ...each, style: { ...styled(each.backend), name: label((DATA.backends.length === 1 && DATA.function) || each.backend), mode } }))));
}

const TELLING = {
  "last-elements": "position", "ends-of-rows": "position", "stray-load": "position",
  "size": "size", "accumulation": "size",
};

// Of a finding in one dtype. The first is the one that suits its cause.
function whereItFails({ where, mildest, clue }) {
  const series = ({ wrong, right }) => [
    { ...right, style: { name: "right", marker: { color: "#8a949f", size: 5 } } },
    { ...wrong, style: { name: "fails", marker: { color: "#d8303f", size: 8, symbol: "x" } } },
  ];
  const hasNumbers = "got" in mildest;
  const sizes = plainAxis("elements in the case", { type: "log", tickformat: "~s", dtick: 1 }, (x) => Math.max(x, 1));
  const axes = {
    input: [`Where it fails, by input, in ${mildest.dtype}`, inputAxis(mildest.dtype)],
    size: [`Where it fails, by size, in ${mildest.dtype}`, sizes],
    position: [`Where it fails in ${mildest.case}, of shape ${mildest.shape}`, plainAxis("position of the element")],
  };
  return unique([TELLING[clue] ?? "input", ...Object.keys(axes)])
    .filter((name) => where[name])
    .map((name) => errorFigure(...axes[name], BUDGETS, series(where[name]), hasNumbers ? undefined : "fails"));
}
