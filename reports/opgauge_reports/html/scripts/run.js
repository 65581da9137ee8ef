// The command, the versions and the machine of each run.

SCREENS.run = {
  tab: "Run",
  place: 7,
  isShown: () => true,
  head: () => h("h1", "Run"),
  body: () => DATA.runs.map((run) => [code(run.command), facts(run.facts)]),
};
