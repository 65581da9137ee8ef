// Lists of findings.

const REACHES = {
  ordinary: ["Ordinary inputs", "Healthy training can meet these."],
  large: ["Large inputs", "These need values between 100 and 1e4, as in a loss spike."],
  extreme: ["Extreme inputs", "These need values past 1e4, infinities or NaN. A model that has those has usually diverged."],
  "": ["No reach", "These are within their budget, or were stored by an older release."],
};

const dtypesOf = (finding) => (finding.dtype ? [finding.dtype] : Object.keys(finding.parts).filter(Boolean));

function findingTitle({ op, backend, reference, function: name }) {
  return name ? `${name}, ${reference ? `against ${reference}` : `as ${op}`}` : `${op} on ${backend}`;
}

// What stands for a finding in the matrix and in its badge.
function mark({ fails, verdict, reach, status }) {
  if (fails) return verdict === "loose" ? "fails" : verdict;
  return reach || status;
}

const findingBadge = (finding) =>
  badge(mark(finding), present([finding.status, finding.reach]).join(", "));

function mildestText({ mildest, example }) {
  const what = mildest.quantity === "value" ? "" : ` for ${mildest.quantity}`;
  if (!("got" in mildest)) return `Seen in ${example}`;
  return `Gives ${mildest.got}${what}, not ${mildest.expected}, at input ${mildest.input} of the case ${mildest.case}, in ${mildest.dtype}`;
}

function findingList(findings) {
  const item = (finding) =>
    h("li.finding",
      link(finding.anchor, { dtype: finding.dtype }, findingTitle(finding)), " ",
      h("small", dtypesOf(finding).map((dtype) => DATA.dtypes[dtype].short).join(" "), finding.isSweep && ", sweep"), " ",
      findingBadge(finding),
      h("div", finding.cause),
      h("small", mildestText(finding)));
  return h("ol.findings", findings.map(item));
}

// In their order: what fails the run, and then the rest by reach. `most` cuts each group short.
function findingGroups(findings, most = () => Infinity) {
  const byGroup = Map.groupBy(findings, (finding) => (finding.fails ? "fails" : finding.reach));
  const headings = { fails: ["Failing this run", ""], ...REACHES };
  return Object.entries(headings).filter(([key]) => byGroup.has(key)).map(([key, [heading, meaning]]) => {
    const own = byGroup.get(key);
    const rest = own.length - most(key);
    const isMixed = byGroup.has("fails") && key !== "fails";
    return h("section.group", { "data-group": key },
      h("h3", `${heading}: `, h("span.count", count(own.length, isMixed ? "other finding" : "finding"))),
      meaning && note(meaning),
      findingList(own.slice(0, most(key))),
      rest > 0 && link("findings", { reach: key === "fails" ? "" : key }, `${whole(rest)} more`));
  });
}

SCREENS.findings = {
  tab: "Findings",
  place: 1,
  isShown: () => DATA.findings.length,
  head: () => h("h1", "Findings"),
  filters() {
    const parts = DATA.findings.flatMap((finding) => Object.values(finding.parts));
    const held = (name) => unique(present(parts.map((part) => part[name])));
    const reaches = Object.keys(REACHES).filter((reach) => held("reach").includes(reach));
    const ops = unique(DATA.findings.map((finding) => finding.op)).sort();
    return [BACKEND, DTYPE, ["op", "Op", ops], ["reach", "Reach", reaches], ["status", "Status", held("status")], SEARCH];
  },
  body() {
    const { op, reach, status, q } = route;
    const found = findingsIn({ ...scope(), op, reach, status, q });
    const leftOut = DATA.findingCount - DATA.findings.length;
    return [
      note(h("output", `${whole(found.length)} of ${count(DATA.findingCount, "finding")}`), ", by ", term("reach"), ". ",
        leftOut > 0 && `The ${whole(leftOut)} least serious are only in results.parquet.`),
      findingGroups(found),
    ];
  },
};
