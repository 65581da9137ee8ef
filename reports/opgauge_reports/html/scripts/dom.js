// Builds elements. Text only ever becomes a text node, so a user's text cannot become markup.

function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

// So that `condition && element` can stand among children. Pass a count as text.
const present = (children) => children.flat(Infinity).filter(Boolean);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const unique = (values) => [...new Set(values)];
const groups = (items, key) => [...Map.groupBy(items, key)];
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const whole = (number) => number.toLocaleString("en");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const between = (items, separator) => items.map((item, index) => [index && separator, item]);
const note = (...children) => h("p.note", children);

const MARKS = {
  error: "!", wrong: "✗", fails: "✗", ordinary: "▲", known: "▲", large: "△", extreme: "○",
  excused: "○", loose: "≈", accurate: "✓", undefined: "?", unsupported: "–",
};
const badge = (status, text = status) => h(`span.badge.${status}`, `${MARKS[status]} ${text}`);

// A column is [heading, its cell of a row, "n" for a number]. `remark` gets a line of its own
// beneath the row, where a long text cannot be pushed off the screen.
function table(columns, rows, remark = () => "") {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  const headings = columns.map(([heading, , kind]) => cell("th", kind, explained(heading)));
  const body = (row, text = remark(row)) =>
    h("tbody",
      h("tr", columns.map(([, of, kind]) => cell("td", kind, of(row)))),
      text && h("tr.remark", h("td", { colspan: columns.length }, h("div", text))));
  return scroller(h("table", h("thead", h("tr", headings)), rows.map((row) => body(row))));
}

const scroller = (content) => h("div.scroll", content);

// A header can only stick to the window if its table needs no scroll bar of its own.
function fitTables() {
  for (const box of all(".scroll")) {
    const fits = box.firstChild.offsetWidth <= box.clientWidth;
    box.classList.toggle("fits", fits);
    box.tabIndex = fits ? -1 : 0;
  }
}

const facts = (pairs) =>
  h("dl", pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));

function code(text, kind = "command") {
  const block = h(`pre.${kind}`, { tabindex: kind === "script" && "0" }, text);
  async function copy({ target }) {
    getSelection().selectAllChildren(block); // ready for Ctrl-C where the clipboard is refused
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
  return h("div.code", block, h("button", { type: "button", onclick: copy }, "Copy"));
}
