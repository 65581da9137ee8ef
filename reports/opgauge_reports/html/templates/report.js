"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const root = document.documentElement;

function plotly() {
  if (!window.Plotly) {
    const script = document.createElement("script");
    script.textContent = document.getElementById("plotly").textContent;
    document.head.append(script);
  }
  return window.Plotly;
}

function draw(plots) {
  const choices = JSON.parse(plots.querySelector("script").textContent);
  const figures = choices[plots.querySelector("select")?.value] ?? Object.values(choices)[0];
  const area = plots.querySelector(".drawn");
  all(".js-plotly-plot", area).forEach((plot) => plotly().purge(plot));
  area.replaceChildren();
  const canvases = figures.map((figure) => {
    const frame = area.appendChild(document.createElement("figure"));
    frame.appendChild(document.createElement("figcaption")).textContent = figure.title;
    return frame.appendChild(document.createElement("div"));
  });
  const grid = { gridcolor: "#8883", zerolinecolor: "#8888", automargin: true };
  figures.forEach(({ data, layout }, index) => {
    const themed = {
      ...layout,
      xaxis: { ...grid, ...layout.xaxis },
      yaxis: { ...grid, ...layout.yaxis },
      font: { color: getComputedStyle(document.body).color, size: 11 },
      paper_bgcolor: "#0000",
      plot_bgcolor: "#0000",
      margin: { l: 45, r: 10, t: 10, b: 40 },
      showlegend: data[0]?.type !== "contour",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    };
    plotly().newPlot(canvases[index], data, themed, { responsive: true, displayModeBar: false });
  });
}

const inView = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    if (isIntersecting && !target.querySelector("figure")) draw(target);
  }
});
for (const plots of all(".plots")) {
  inView.observe(plots);
  plots.querySelector("select")?.addEventListener("change", () => draw(plots));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const redraw = () => all(".plots:has(figure)").forEach(draw);
prefersDark.addEventListener("change", redraw);
document.getElementById("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  redraw();
});

const filters = document.getElementById("filters");
function filter() {
  const { text, ...wanted } = Object.fromEntries(new FormData(filters));
  const words = text.toLowerCase().split(/\s+/);
  const findings = all(".finding");
  for (const finding of findings) {
    const content = finding.textContent.toLowerCase();
    const has = ([key, value]) => !value || finding.dataset[key].split("|").includes(value);
    finding.hidden = !(Object.entries(wanted).every(has) && words.every((w) => content.includes(w)));
  }
  const shown = findings.filter((finding) => !finding.hidden).length;
  filters.querySelector("output").textContent = `${shown} of ${findings.length} shown`;
}
if (filters) {
  filters.addEventListener("input", filter);
  filters.addEventListener("reset", () => setTimeout(filter));
  filters.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target.tagName !== "INPUT") {
      event.preventDefault();
      filters.elements.text.focus();
    }
  });
  filter();
}

// A cell of the matrix opens its op, narrowed to that backend and dtype.
function narrow(op, { backend, dtype } = {}) {
  const isOther = ({ dataset }) => dataset.backend !== backend || dataset.dtype !== dtype;
  const rows = all(".row", op);
  const narrows = !rows.every(isOther);
  rows.forEach((row) => (row.hidden = narrows && isOther(row)));
  const button = op.querySelector(".narrowed");
  button.hidden = !narrows;
  button.textContent = `Only ${backend}, ${dtype}: show all`;
  const select = op.querySelector(".plots select");
  if (select && [...select.options].some((option) => option.value === dtype)) {
    select.value = dtype;
    if (op.querySelector("figure")) draw(select.closest(".plots"));
  }
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.tagName !== "DETAILS") return;
  target.hidden = false;
  target.open = true;
  target.querySelector("summary").focus({ preventScroll: true });
  target.scrollIntoView();
}
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

document.addEventListener("click", async ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (link?.matches(".chip")) narrow(document.getElementById(link.hash.slice(1)), link.dataset);
  if (link) reveal(link.hash);
  if (target.matches(".narrowed")) narrow(target.closest(".op"));
  if (target.matches(".copy")) {
    const code = target.nextElementSibling;
    getSelection().selectAllChildren(code); // ready for Ctrl-C where the clipboard is refused
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});
