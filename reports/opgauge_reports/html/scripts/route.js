// The URL is the whole state: `#SCREEN` or `#SCREEN-NAME`, and then `?FILTER=VALUE&...`.
// A screen is `SCREENS[id] = { head, filters, body }`. One that has a tab adds `tab`, `place` and `isShown`.

let route = {};

function readRoute() {
  const [, screen, name, query] = location.hash.match(/^#?([^-?]*)-?([^?]*)\??(.*)$/s);
  const decoded = new URLSearchParams(`name=${name}`).get("name"); // which forgives a stray %
  route = { screen: screen || "overview", name: decoded, ...filtersOf(query) };
}

const FILTERS = ["backend", "dtype", "op", "reach", "status", "pass", "q"];
const filtersOf = (query) =>
  Object.fromEntries([...new URLSearchParams(query)].filter(([name]) => FILTERS.includes(name)));

// The reader's backend and dtype go along to every screen.
function url(place, filters = {}) {
  const chosen = { backend: route.backend, dtype: route.dtype, ...filters };
  const query = new URLSearchParams(FILTERS.filter((f) => chosen[f]).map((f) => [f, chosen[f]]));
  return `#${encodeURIComponent(place)}${query.size ? "?" : ""}${query}`;
}

const link = (place, filters, ...children) => h("a", { href: url(place, filters) }, children);
const here = (changes) => url(present([route.screen, route.name]).join("-"), { ...route, ...changes });
const screen = () => (Object.hasOwn(SCREENS, route.screen) && SCREENS[route.screen]) || MISSING;
const MISSING = { body: () => h("p", "This report has no such page. ", link("overview", {}, "Go to its overview.")) };

// Drawn at once and whole, so that the browser can restore its place on reload and on Back.
function show() {
  readRoute();
  const bar = filterBar(screen().filters?.() ?? []);
  purgePlots();
  document.querySelector("main").replaceChildren(...present([screen().head?.(), bar, h("div.body")]));
  showBody();
  controls()[history.state?.focused]?.focus({ preventScroll: true });
}

function showBody() {
  purgePlots();
  const body = present([screen().body()]);
  document.querySelector(".body").replaceChildren(...(body.length ? body : [h("p", `There is nothing here${scopeText()}.`)]));
  const tabs = Object.entries(SCREENS).filter(([, each]) => each.tab && each.isShown());
  document.getElementById("tabs").replaceChildren(
    ...tabs.sort(([, a], [, b]) => a.place - b.place).map(([id, { tab }]) =>
      h("a", { href: url(id), "aria-current": id === route.screen && "page" }, tab)));
  const current = document.querySelector("[aria-current]");
  if (current) current.parentNode.scrollLeft = current.offsetLeft - 120; // on a phone, the tabs scroll
  document.title = `${document.querySelector("h1")?.textContent ?? DATA.outcome} · opgauge`;
  fitTables();
}

const controls = () => all("main a, main select, main input");

function follow(event) {
  const anchor = event.target.closest('a[href^="#"]');
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState({ focused: controls().indexOf(anchor) }, "");
  if (anchor.hash !== location.hash) history.pushState(null, "", anchor.hash);
  show();
  scrollTo(0, 0);
  Object.assign(document.querySelector("main"), { tabIndex: -1 }).focus({ preventScroll: true });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : PREFERS_DARK.matches;
  dataset.theme = isDark ? "light" : "dark";
  try {
    sessionStorage.theme = dataset.theme;
  } catch {} // a sandboxed page has no storage, and only forgets the theme
  redrawPlots();
}

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

function start() {
  try {
    if (sessionStorage.theme) document.documentElement.dataset.theme = sessionStorage.theme;
  } catch {}
  document.getElementById("theme").addEventListener("click", switchTheme);
  PREFERS_DARK.addEventListener("change", redrawPlots);
  document.addEventListener("click", follow);
  document.addEventListener("keydown", searchOnSlash);
  addEventListener("popstate", show);
  addEventListener("resize", fitTables);
  show();
}
