// Each op on each backend in each dtype. A cell shows its first finding, or else its worst verdict.

const LEGEND = {
  error: "raises or crashes", wrong: "wrong, fails the run", fails: "less accurate, fails the run",
  ordinary: "wrong on ordinary inputs", large: "on large ones", extreme: "on extreme ones only",
  known: "wrong, known", excused: "wrong, excused", loose: "loose: digits lost, within budget",
  accurate: "accurate", undefined: "has no answer", unsupported: "unsupported",
};
const cellKey = ({ op, backend, dtype }) => JSON.stringify([op, backend, dtype]);
const cellLink = ({ op, backend, dtype }, ...children) => link(`op-${op}`, { backend, dtype }, children);

function matrix(cells) {
  const [ops, backends] = ["op", "backend"].map((name) => unique(cells.map((cell) => cell[name])));
  const dtypes = DTYPES.filter((dtype) => cells.some((cell) => cell.dtype === dtype));
  const byKey = new Map(cells.map((cell) => [cellKey(cell), cell]));
  const findings = Map.groupBy(dtypes.flatMap((dtype) => findingsIn({ dtype })), cellKey);
  const used = new Set();

  function chip(place) {
    const [cell, found] = [byKey.get(cellKey(place)), findings.get(cellKey(place)) ?? []];
    if (!cell) return null;
    const status = found.length ? mark(found[0]) : cell.status;
    const said = `${cell.op} on ${cell.backend}, ${cell.dtype}: ${LEGEND[status]}; ${count(found.length, "finding")}`;
    const tabindex = used.size ? "-1" : "0"; // one stop for Tab, and then the arrow keys
    used.add(status);
    const href = url(`op-${cell.op}`, { backend: cell.backend, dtype: cell.dtype });
    return h(`a.chip.${status}`, { href, tabindex, title: said, "aria-label": said }, MARKS[status]);
  }

  const columns = (make) => backends.map((backend) => dtypes.map((dtype, index) => make(backend, dtype, index ? "" : ".first")));
  const grid = h("table.matrix", { onkeydown: moveInMatrix, onfocusin: keepTabStop },
    h("thead",
      h("tr", h("td"), backends.map((backend) => h("th.first", { colspan: dtypes.length, scope: "colgroup" }, backend))),
      h("tr.dtypes", h("td"), columns((_, dtype, first) => h(`th${first}`, { scope: "col" }, DATA.dtypes[dtype].short)))),
    h("tbody", ops.map((op) =>
      h("tr",
        h("th", { scope: "row" }, h("a", { href: url(`op-${op}`), tabindex: "-1" }, op)),
        columns((backend, dtype, first) => h(`td${first}`, chip({ op, backend, dtype })))))));
  const legend = Object.entries(LEGEND).filter(([status]) => used.has(status));
  return cells.length > 0 && [h("p.legend", legend.map((entry) => [badge(...entry), " "])), scroller(grid)];
}

function moveInMatrix(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const { rows } = event.currentTarget;
  let [row, column] = [event.target.closest("tr").rowIndex, event.target.parentNode.cellIndex];
  for (let cell; (cell = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    if (cell.querySelector("a")) return cell.querySelector("a").focus();
  }
}

function keepTabStop({ currentTarget, target }) {
  currentTarget.querySelector('[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
}
