// The bar of filters, and what they keep.

const DTYPES = Object.keys(DATA.dtypes);
const BACKEND = ["backend", "Backend", DATA.backends];
const DTYPE = ["dtype", "Dtype", DTYPES];
const SEARCH = ["q", "Search"];

// A filter is [its name in the URL, its label, its options, what stands for none of them].
function filterBar(filters) {
  const useful = filters.filter(([name, , options]) => !options || options.length > 1 || route[name]);
  const nothing = Object.fromEntries(useful.map(([name]) => [name, ""]));
  function clear() {
    history.pushState({ focused: controls().indexOf(document.querySelector("[name]:is(select, input)")) }, "", here(nothing));
    show();
  }
  const events = { oninput: change, onsubmit: (event) => event.preventDefault() };
  return useful.length > 0 &&
    h("form.filters", { role: "search", autocomplete: "off", ...events },
      useful.map((filter) => h("label", filter[1], " ", control(...filter))),
      useful.length > 2 && h("button", { type: "button", onclick: clear }, "Clear"));
}

function control(name, _, options, none = "all") {
  if (!options) return h("input", { type: "search", name, value: route[name], placeholder: "torch bf16, or an id" });
  return h("select", { name },
    unique(["", ...options, route[name] ?? ""]).map((value) =>
      h("option", { value, selected: value === (route[name] ?? "") }, value || none)));
}

// Back undoes one choice, or one whole search.
function change({ target }) {
  const isStillTyping = target.type === "search" && history.state?.isTyping;
  const state = { isTyping: target.type === "search", focused: controls().indexOf(target) };
  history[isStillTyping ? "replaceState" : "pushState"](state, "", here({ [target.name]: target.value }));
  readRoute();
  showBody();
}

function searchOnSlash(event) {
  if (event.key !== "/" || event.target.matches("input") || !DATA.findings.length) return;
  event.preventDefault();
  if (route.screen !== "findings") {
    history.pushState(null, "", url("findings"));
    show();
  }
  document.querySelector("[name=q]").focus();
}

// Whether an item has each of the values that is chosen.
const fits = (item, chosen) => Object.entries(chosen).every(([name, value]) => !value || item[name] === value);
const scope = () => ({ backend: route.backend, dtype: route.dtype });
const scopeText = () => `${route.backend ? ` on ${route.backend}` : ""}${route.dtype ? ` in ${route.dtype}` : ""}`;

// A plot shows one dtype: the reader's, or else float32 if there is any.
function dtypeAmong(items) {
  const held = items.map((item) => item.dtype);
  return route.dtype || ["float32", ...DTYPES].find((dtype) => held.includes(dtype));
}

// Each finding that the filters keep, with the fields of its part in the chosen dtype.
function findingsIn({ dtype = "", q = "", ...chosen }) {
  const words = q.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const wanted = dtype || words.map(dtypeNamed).find(Boolean) || "";
  return DATA.findings
    .filter((finding) => Object.hasOwn(finding.parts, wanted))
    .map((finding) => ({ ...finding, ...finding.parts[wanted], dtype: wanted }))
    .filter((finding) => fits(finding, chosen) && words.every((word) => mentions(finding, word)))
    .sort((a, b) => a.order - b.order);
}

const dtypeNamed = (word) =>
  DTYPES.find((dtype) => [dtype, DATA.dtypes[dtype].short, dtype.replace(/^float/, "fp")].includes(word));

// A backend's name means that backend, and not another whose cause or script speaks of it.
function mentions(finding, word) {
  if (dtypeNamed(word)) return dtypeNamed(word) in finding.parts;
  const isNamed = (backend) => backend.toLowerCase().split(/[:@ ]/)[0] === word;
  if (DATA.backends.some(isNamed)) return isNamed(finding.backend);
  const { id, op, backend, cause, verdict, status, reach, quantities, report, example } = finding;
  const fields = [id, op, backend, finding.function, cause, verdict, status, reach, quantities, report, example];
  return fields.join(" ").toLowerCase().includes(word);
}
