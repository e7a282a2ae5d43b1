// The flame graph, outermost calls on top. Boxes narrower than a pixel are never visited.

const BOX_HEIGHT = 19;
const LETTER_WIDTH = 6.7;

/** Merges the stacks by function. Box 0 is the whole program, and a box comes after its parent. */
function buildCallTree() {
  /** @type {Map<string, number>} */
  const firstFrames = new Map();
  const functionOf = data.frames.map(([name, location], at) => {
    if (!firstFrames.has(name ?? location)) firstFrames.set(name ?? location, at);
    return firstFrames.get(name ?? location) ?? at;
  });
  const parents = [-1];
  const frames = [-1];
  /** @type {Map<number, number>} */
  const boxes = new Map();
  const boxOfNode = new Int32Array(data.nodes.length);
  data.nodes.forEach(([caller, call], node) => {
    boxOfNode[node] = data.calls[call].reduceRight(
      (parent, frame) => {
        const key = parent * data.frames.length + functionOf[frame];
        let box = boxes.get(key);
        if (box === undefined) {
          box = parents.push(parent) - 1;
          frames.push(frame);
          boxes.set(key, box);
        }
        return box;
      },
      caller < 0 ? 0 : boxOfNode[caller],
    );
  });
  const firstChild = new Int32Array(parents.length);
  const nextSibling = new Int32Array(parents.length);
  for (let box = parents.length - 1; box > 0; box--) {
    nextSibling[box] = firstChild[parents[box]];
    firstChild[parents[box]] = box;
  }
  return { parents, frames, firstChild, nextSibling, boxOfNode };
}

/** @param {string} name */
function warmColor(name) {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  return `hsl(${18 + (hash % 30)} 88% ${70 + (hash % 11)}%)`;
}

function showFlameGraph() {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
  const search = /** @type {HTMLInputElement} */ (byId("flame-search"));
  const reset = /** @type {HTMLButtonElement} */ (byId("flame-reset"));
  const tree = buildCallTree();
  const values = new Float64Array(tree.parents.length);
  let metric = 0;
  let zoomed = 0;
  let matches = data.frames.map(() => false);
  /** @type {{ box: number, left: number, width: number, depth: number }[]} */
  let laidOut = [];

  /** @param {number} box */
  const frameOf = (box) => data.frames[tree.frames[box]] ?? ["the whole program", "", true];
  /** @param {number} value */
  const amount = (value) => `${METRICS[metric].show(value)} (${percent(value, values[0])})`;

  function weigh() {
    values.fill(0);
    for (const [node, figures] of data.sites)
      values[node < 0 ? 0 : tree.boxOfNode[node]] += figures[metric];
    for (let box = values.length - 1; box > 0; box--) values[tree.parents[box]] += values[box];
    if (values[zoomed] === 0) zoomed = 0;
  }

  function highlight() {
    const text = search.value.trim().toLowerCase();
    matches = data.frames.map(
      ([name, location]) => text !== "" && `${name ?? ""} ${location}`.toLowerCase().includes(text),
    );
    const isCovered = new Uint8Array(values.length);
    let matched = 0;
    for (let box = 1; box < values.length; box++) {
      isCovered[box] = isCovered[tree.parents[box]] || Number(matches[tree.frames[box]]);
      if (isCovered[box] && !isCovered[tree.parents[box]]) matched += values[box];
    }
    const hint = `${count(data.sites.length)} stacks. Click a function to zoom in, and one above it to zoom out. Grey is the standard library.`;
    byId("flame-status").textContent = text ? `Stacks that match: ${amount(matched)}` : hint;
  }

  function layOut() {
    const scale = canvas.clientWidth / values[zoomed];
    const path = [];
    for (let box = zoomed; box >= 0; box = tree.parents[box]) path.unshift(box);
    laidOut = path.map((box, depth) => ({ box, left: 0, width: canvas.clientWidth, depth }));
    for (let at = path.length - 1; at < laidOut.length; at++) {
      let { left } = laidOut[at];
      const children = [];
      for (
        let child = tree.firstChild[laidOut[at].box];
        child > 0;
        child = tree.nextSibling[child]
      ) {
        if (values[child] * scale >= 1) children.push(child);
      }
      for (const box of children.sort((a, b) => values[b] - values[a])) {
        laidOut.push({ box, left, width: values[box] * scale, depth: laidOut[at].depth + 1 });
        left += values[box] * scale;
      }
    }
    return path.length - 1;
  }

  function draw() {
    const zoomedDepth = layOut();
    canvas.style.height = `${Math.min(laidOut[laidOut.length - 1].depth + 1, 800) * BOX_HEIGHT}px`;
    const context = freshContext(canvas);
    const matchColor = themeColor("match");
    context.font = `11px ${themeColor("mono")}`;
    for (const { box, left, width, depth } of laidOut) {
      const [name, location, isRuntime] = frameOf(box);
      const label = name ?? location;
      context.globalAlpha = depth < zoomedDepth ? 0.55 : 1;
      context.fillStyle = matches[tree.frames[box]]
        ? matchColor
        : isRuntime
          ? "#cfd6e0"
          : warmColor(label);
      context.fillRect(left, depth * BOX_HEIGHT, Math.max(width - 1, 0.7), BOX_HEIGHT - 1);
      const room = Math.floor((width - 7) / LETTER_WIDTH);
      context.fillStyle = "#1c2330";
      if (room >= 3)
        context.fillText(
          label.length > room ? `${label.slice(0, room - 1)}…` : label,
          left + 4,
          (depth + 0.5) * BOX_HEIGHT,
        );
    }
    reset.disabled = zoomed === 0;
  }

  /** @param {number} chosen */
  function choose(chosen) {
    metric = chosen;
    [...byId("metrics").children].forEach((choice, at) =>
      choice.setAttribute("aria-pressed", String(at === metric)),
    );
    weigh();
    highlight();
  }

  /** @param {number | undefined} box */
  function zoom(box) {
    zoomed = box ?? zoomed;
    draw();
  }

  /** @type {(x: number, y: number) => number | undefined} */
  const boxAt = (x, y) =>
    laidOut.find(
      ({ left, width, depth }) =>
        depth === Math.floor(y / BOX_HEIGHT) && x >= left && x < left + width,
    )?.box;

  const choices = METRICS.map(({ title }, at) =>
    button("", title, () => {
      choose(at);
      draw();
    }),
  );
  byId("metrics").append(...choices);
  search.addEventListener("input", () => {
    highlight();
    draw();
  });
  reset.addEventListener("click", () => zoom(0));
  canvas.addEventListener("click", (event) => zoom(boxAt(event.offsetX, event.offsetY)));
  addTooltip(canvas, (x, y) => {
    const box = boxAt(x, y);
    if (box === undefined) return undefined;
    const [name, location] = frameOf(box);
    // A box stands for all lines of its function.
    return [
      name ?? location,
      name ? location.replace(/(:\d+|\+0x\w+)$/, "") : "",
      `${METRICS[metric].title}: ${amount(values[box])}`,
    ];
  });
  choose(0);
  keepDrawn(draw);
  // The calls that nearly every stack shares would otherwise fill the view.
  const trunk = laidOut.filter(({ width }) => width > 0.9 * canvas.clientWidth).length;
  byId("flame-view").scrollTop = Math.max(0, trunk - 5) * BOX_HEIGHT;
}
