// Sortable tables. Only the first rows become elements, so a long table costs no more than a short one.

const MORE_ROWS = 100;

/**
 * Adds a table to `section` and shows that, unless there are no rows. Returns a function that filters it.
 * @template T
 * @param {HTMLElement} section
 * @param {T[]} rows
 * @param {Column<T>[]} columns
 * @param {{ limit?: number, sortedBy?: number, select?: (row: T) => void }} options
 */
function addTable(section, rows, columns, { limit = 10, sortedBy = -1, select } = {}) {
  let shown = [...rows];
  let descending = true;
  const isText = columns.map(
    (column) => rows.length > 0 && typeof column.value(rows[0]) === "string" && !!column.show,
  );
  const textWidth = `${100 / isText.filter(Boolean).length}%`;
  const body = make("tbody", "");
  const more = button("more", "", () => {
    limit += MORE_ROWS;
    draw();
  });
  const headings = columns.map((column, at) => {
    const heading = make(
      "th",
      isText[at] ? "text" : "",
      button("", column.title, () => sortBy(at)),
    );
    if (isText[at]) heading.style.width = textWidth;
    return heading;
  });

  /** @param {number} at */
  function sortBy(at) {
    descending = at === sortedBy ? !descending : !isText[at];
    sortedBy = at;
    sort();
  }

  function sort() {
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    if (sortedBy >= 0) {
      headings[sortedBy].setAttribute("aria-sort", descending ? "descending" : "ascending");
      const keyed = shown.map((row) => ({ row, key: columns[sortedBy].value(row) }));
      keyed.sort((a, b) => (Number(a.key > b.key) - Number(a.key < b.key)) * (descending ? -1 : 1));
      shown = keyed.map(({ row }) => row);
    }
    draw();
  }

  /** @param {T} row */
  function drawRow(row) {
    const cells = columns.map((column, at) => {
      const value = column.value(row);
      const cell = make("td", isText[at] ? "text" : "", column.show?.(row) ?? String(value));
      if (isText[at]) cell.title = cell.textContent ?? "";
      if (column.whole) {
        cell.className = "share";
        cell.style.setProperty("--share", `${(100 * Number(value)) / column.whole}%`);
      }
      return cell;
    });
    const element = make("tr", "", ...cells);
    if (select) {
      element.tabIndex = 0;
      element.addEventListener("keydown", (event) => event.key === "Enter" && element.click());
      element.addEventListener("click", () => {
        select(row);
        element.classList.add("selected");
      });
    }
    return element;
  }

  function draw() {
    body.replaceChildren(...shown.slice(0, limit).map(drawRow));
    more.hidden = shown.length <= limit;
    more.textContent = `Show more of ${count(shown.length)}`;
  }

  if (rows.length > 0) {
    section.hidden = false;
    section.append(
      make("div", "table", make("table", "", make("thead", "", make("tr", "", ...headings)), body)),
      more,
    );
    sort();
  }
  return (/** @type {(row: T) => boolean} */ keep) => {
    shown = rows.filter(keep);
    sort();
  };
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => number} value
 * @param {(value: number) => string} show
 * @param {number} [whole]
 * @returns {Column<T>}
 */
function numberColumn(title, value, show, whole) {
  return { title, value, show: (row) => show(value(row)), whole };
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => string} value
 * @returns {Column<T>}
 */
function textColumn(title, value) {
  return { title, value, show: value };
}
