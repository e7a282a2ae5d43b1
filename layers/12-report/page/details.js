// The panel that describes the selected site or type, and at first the whole program.

const STACKS_SHOWN = 20;

/**
 * @param {string} title
 * @param {number[]} counts
 * @param {string[]} labels
 */
function histogram(title, counts, labels) {
  const first = counts.findIndex((value) => value > 0);
  if (first < 0) return [];
  const most = Math.max(...counts);
  const cells = counts.slice(first).flatMap((value, at) => {
    const bar = make("i", "");
    bar.style.width = value > 0 ? `max(2px, ${(100 * value) / most}%)` : "0";
    return [
      make("span", "", labels[first + at]),
      bar,
      make("span", "", value > 0 ? count(value) : ""),
    ];
  });
  return [make("h3", "", title), make("div", "histogram", ...cells)];
}

/**
 * @param {number} site
 * @param {number} position
 */
function stackOf(site, position) {
  const [innermost, figures, order] = data.sites[site];
  const summary = `${count(figures[0])} blocks, ${bytes(figures[1])}${order === "-" ? "" : `, ${order}`}`;
  const stack = make("details", "", make("summary", "", summary));
  stack.open = position === 0;
  for (let node = innermost; node >= 0; node = data.nodes[node][0]) {
    for (const [name, location, isRuntime] of data.calls[data.nodes[node][1]].map(
      (frame) => data.frames[frame],
    )) {
      const line = make(
        "div",
        `code clip${isRuntime ? " runtime" : ""}`,
        `${location.split("/").pop()} ${name ?? ""}`,
      );
      line.title = `${name ?? ""}\n${location}`.trim();
      stack.append(line);
    }
  }
  return stack;
}

/** @param {Row} row */
function showDetails(row) {
  document.querySelector("tr.selected")?.classList.remove("selected");
  const [allocations, allocated, atPeak, atExit, temporary] = row.figures;
  const ofFrees = (/** @type {number} */ part) => `${count(part)} (${percent(part, row.frees)})`;
  const facts = [
    ["Type", row.type],
    ["Allocated", `${count(allocations)} blocks, ${bytes(allocated)}`],
    [
      "Size",
      row.smallest === row.largest
        ? `${count(row.largest)} B`
        : `${bytes(row.smallest)} to ${bytes(row.largest)}`,
    ],
    ["At the peak", bytes(atPeak)],
    ["Live at exit", `${count(Math.max(0, allocations - row.frees))} blocks, ${bytes(atExit)}`],
    ["Order of release", row.order === "-" ? "too little freed to tell" : row.order],
    ["Temporary", `${count(temporary)} (${percent(temporary, allocations)})`],
    ["Replaced by a larger block", ofFrees(row.outgrown)],
    ["Freed by another thread", ofFrees(row.remote)],
  ];
  const stacks = row.sites.slice(0, STACKS_SHOWN).map(stackOf);
  const stacksTitle =
    stacks.length < row.sites.length
      ? `The busiest ${stacks.length} of ${count(row.sites.length)} stacks`
      : "Stacks";
  const back =
    row === data.total
      ? []
      : [
          make(
            "span",
            "controls",
            button("", "Whole program", () => showDetails(data.total)),
          ),
        ];
  byId("details").replaceChildren(
    make("h2", "", row.name, ...back),
    make("div", "code", row.function ?? ""),
    make(
      "dl",
      "",
      ...facts.flatMap(([term, fact]) =>
        term && fact ? [make("dt", "", term), make("dd", "", fact)] : [],
      ),
    ),
    ...histogram("Sizes", row.sizes, data.sizeLabels),
    ...histogram("Lifetimes of freed blocks", row.lifetimes, data.lifetimeLabels),
    ...(stacks.length > 0 ? [make("h3", "", stacksTitle), ...stacks] : []),
  );
}

/**
 * A line's name, which leads to its details.
 * @param {number} position
 */
function lineLink(position) {
  const line = data.lines[position];
  const link = button("link", line.name, () => {
    showDetails(line);
    byId("details").scrollIntoView({ block: "nearest" });
  });
  link.title = line.function ?? "";
  return link;
}
