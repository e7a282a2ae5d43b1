// The parts of the page that are text and tables.

const ADVICE_SHOWN = 5;
const LINES_PER_ADVICE = 4;

function showHeader() {
  const { command, duration_ns, process_count, sample_interval, notes } = data.run;
  document.title = `${command[0] ?? ""} - opnew profile`;
  byId("command").textContent = byId("command").title = command.join(" ");
  const method = sample_interval
    ? `estimated from one sample in ${bytes(sample_interval)}`
    : "every allocation counted";
  byId("run").textContent =
    `${duration(duration_ns)} · ${count(process_count)} process${process_count === 1 ? "" : "es"} · ${method}`;
  byId("notes").append(...notes.map((note) => make("div", "note", note)));
}

function showTiles() {
  const [allocations, allocated, , atExit, temporary] = data.total.figures;
  const { peak_bytes = 0, peak_ns = 0, peak_resident_bytes = 0 } = data.processes[0] ?? {};
  const tiles = [
    ["Allocations", count(allocations), `from ${count(data.lines.length)} sites`],
    ["Allocated", bytes(allocated), `${bytes(allocated / Math.max(allocations, 1))} on average`],
    [
      "Peak",
      bytes(peak_bytes),
      `at ${duration(peak_ns)}${peak_resident_bytes ? `; at most ${bytes(peak_resident_bytes)} resident` : ""}`,
    ],
    [
      "Live at exit",
      bytes(atExit),
      `in ${count(Math.max(0, allocations - data.total.frees))} blocks`,
    ],
    ["Temporary", percent(temporary, allocations), "freed before the next allocation"],
  ];
  const tile = (/** @type {string[]} */ [label, value, remark]) =>
    make(
      "div",
      "tile",
      make("span", "muted", label),
      make("b", "", value),
      make("span", "muted", remark),
    );
  byId("tiles").append(...tiles.map(tile));
}

function showPhases() {
  /** @param {Phase} phase */
  const leaders = (phase) =>
    phase.leaders.flatMap((line) => [
      lineLink(line),
      make("span", "muted", ` ${data.lines[line].function ?? ""}  `),
    ]);
  addTable(byId("over-time"), data.phases.length > 1 ? data.phases : [], [
    numberColumn("Phase", (phase) => data.phases.indexOf(phase) + 1, count),
    numberColumn("From", (phase) => phase.start, duration),
    numberColumn("Lasts", (phase) => phase.end - phase.start, duration),
    numberColumn("Allocations", (phase) => phase.allocations, count, data.total.figures[0]),
    numberColumn("Bytes", (phase) => phase.bytes, bytes, data.total.figures[1]),
    numberColumn(
      "Median size",
      (phase) => data.sizeLabels.indexOf(phase.size ?? ""),
      (bucket) => data.sizeLabels[bucket] ?? "-",
    ),
    numberColumn("Highest heap", (phase) => phase.highest, bytes),
    {
      title: "Led by",
      value: (phase) => data.lines[phase.leaders[0]]?.name ?? "",
      show: (phase) =>
        phase.leaders.length
          ? make("span", "", ...leaders(phase))
          : make("span", "muted", "many lines"),
    },
  ]);
}

function showAdvice() {
  const items = data.advice.map(({ kind, weight, lines, action, evidence }, at) => {
    const others =
      lines.length > LINES_PER_ADVICE ? `and ${lines.length - LINES_PER_ADVICE} more: ` : "";
    const text = make(
      "div",
      "",
      ...lines.slice(0, LINES_PER_ADVICE).map(lineLink),
      others + action,
      make("div", "muted", evidence),
    );
    const item = make(
      "div",
      "advice",
      make("b", "", percent(weight, 1)),
      make("span", "kind", kind),
      text,
    );
    item.hidden = at >= ADVICE_SHOWN;
    return item;
  });
  const more = button("more", `Show all ${items.length}`, () =>
    [...items, more].forEach((item) => (item.hidden = item === more)),
  );
  more.hidden = items.length <= ADVICE_SHOWN;
  byId("advice").hidden = items.length === 0;
  byId("advice").append(...items, more);
}

function showSitesAndTypes() {
  /** @type {Column<Row>[]} */
  const figures = [
    ...METRICS.map(({ title, show }, at) =>
      numberColumn(
        title,
        (/** @type {Row} */ row) => row.figures[at],
        show,
        data.total.figures[at],
      ),
    ),
    { title: "Order", value: (row) => row.order },
  ];
  const text = (/** @type {Row} */ row) => `${row.name} ${row.function ?? ""} ${row.type ?? ""}`;
  const show = (/** @type {Row} */ row) =>
    make("span", "", row.name, make("span", "muted", ` ${row.function ?? ""}`));
  const filter = addTable(
    byId("sites"),
    data.lines,
    [{ title: "Line", value: text, show }, ...figures],
    { limit: 20, sortedBy: 1, select: showDetails },
  );
  addTable(byId("types"), data.types, [textColumn("Type", (row) => row.name), ...figures], {
    sortedBy: 2,
    select: showDetails,
  });
  const search = /** @type {HTMLInputElement} */ (byId("site-search"));
  search.addEventListener("input", () => {
    const wanted = search.value.trim().toLowerCase();
    filter((row) => text(row).toLowerCase().includes(wanted));
  });
}

function showThrows() {
  addTable(
    byId("throws"),
    data.throws,
    [
      numberColumn("Count", (row) => row.count, count),
      textColumn("Type", (row) => row.type),
      textColumn("Thrown at", (row) => row.thrown),
      textColumn("Caught at", (row) => row.caught.join("; ") || "not caught"),
    ],
    { sortedBy: 0 },
  );
}

function showProcesses() {
  addTable(
    byId("processes"),
    data.processes.length > 1 ? data.processes : [],
    [
      numberColumn("Process", (process) => process.pid, String),
      textColumn("Command", (process) => process.command.join(" ")),
      numberColumn("Allocations", (process) => process.allocations, count, data.total.figures[0]),
      numberColumn("Peak", (process) => process.peak_bytes, bytes),
      numberColumn("Resident", (process) => process.peak_resident_bytes, bytes),
    ],
    { sortedBy: 3 },
  );
}

function showBaseline() {
  if (!data.baseline) return;
  /** @type {(keyof Compared)[]} */
  const keys = ["allocations", "bytes_allocated", "bytes_at_peak", "live_bytes_at_exit"];
  const columns = keys.map((key, at) => {
    const signed = (/** @type {number} */ change) =>
      change ? (change > 0 ? "+" : "−") + METRICS[at].show(Math.abs(change)) : "0";
    return numberColumn(
      METRICS[at].title,
      (/** @type {Change} */ { before, after }) => after[key] - before[key],
      signed,
    );
  });
  const rows = [{ ...data.baseline, place: "the whole program" }, ...data.baseline.changes];
  addTable(byId("baseline"), rows, [
    textColumn("Function", (/** @type {Change} */ change) => change.place),
    ...columns,
  ]);
}
