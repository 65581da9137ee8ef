// Draws a figure with Plotly when it comes into view. Its box has its size before then.

const FIGURES = new WeakMap();
const IN_VIEW = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    if (!isIntersecting) continue;
    IN_VIEW.unobserve(target);
    setTimeout(draw, 0, target); // after the text has been painted
  }
});

// A figure is { title, data, layout, height }, with Plotly's `data` and `layout`.
function plot(figure) {
  const canvas = h("div.canvas", { role: "img", "aria-label": figure.title, style: `height: ${figure.height ?? 290}px` });
  FIGURES.set(canvas, figure);
  IN_VIEW.observe(canvas);
  return h("figure", h("figcaption", figure.title), canvas);
}

const plots = (figures) => present(figures).length > 0 && h("div.plots", present(figures).map(plot));

function plotly() {
  if (!window.Plotly) document.head.append(h("script", document.getElementById("plotly").textContent));
  return window.Plotly;
}

function draw(canvas) {
  if (!canvas.isConnected) return;
  const { data, layout } = FIGURES.get(canvas);
  const { color, backgroundColor } = getComputedStyle(document.body);
  // With fixed ranges and no dragging, a finger on a plot scrolls the page.
  const axis = { gridcolor: "#8883", zeroline: false, automargin: true, fixedrange: true };
  const themed = {
    showlegend: true,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
    dragmode: false,
    font: { color, size: 11 },
    hoverlabel: { bgcolor: backgroundColor, font: { color } },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    margin: { l: 45, r: 20, t: 10, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  plotly().newPlot(canvas, data, themed, { responsive: true, displayModeBar: false });
}

const redrawPlots = () => all(".js-plotly-plot").forEach(draw);

function purgePlots() {
  IN_VIEW.disconnect();
  all(".js-plotly-plot").forEach((canvas) => plotly().purge(canvas));
}

// Okabe and Ito's palette for colour-blind readers, with a blue that shows in the dark. Shapes and dashes say the same.
const COLOURS = ["#1f88cc", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

// Plotly reads tags in its labels.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const titled = (text, more) => ({ title: { text }, ...more });
const parsed = (text) => Number(text.replace("inf", "Infinity"));

function styled(name, index = DATA.backends.indexOf(name), size = 6) {
  const color = COLOURS[index % COLOURS.length];
  return {
    name: label(name),
    marker: { color, size, symbol: `${SYMBOLS[index % SYMBOLS.length]}-open` },
    line: { color, dash: DASHES[index % DASHES.length], width: 1.8 },
  };
}
