// Requested and resident memory over time, above the rate of allocation, divided into phases.

const MARGIN = { left: 62, right: 8, top: 22, bottom: 20 };
const RATE_HEIGHT = 34;

/**
 * Round values from 0 to `top`, at most `most` steps apart.
 * @param {number} top
 * @param {number} most
 * @param {number} base 2 for bytes, 10 for time
 */
function ticks(top, most, base) {
  const power = base ** Math.floor(Math.log(Math.max(top / most, 1)) / Math.log(base));
  const step =
    [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => top / candidate <= most) ??
    power;
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, at) => at * step);
}

function showTimeline() {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  const points = data.timeline;
  const end = Math.max(1, ...points.map((point) => point[1]));
  const top = 1.06 * Math.max(1, ...points.map((point) => Math.max(point[3], point[5])));
  const plotWidth = () => canvas.clientWidth - MARGIN.left - MARGIN.right;
  const floor = () => canvas.clientHeight - MARGIN.bottom - RATE_HEIGHT;
  const x = (/** @type {number} */ time) => MARGIN.left + Math.min(time / end, 1) * plotWidth();
  const y = (/** @type {number} */ level) => floor() - (level / top) * (floor() - MARGIN.top);
  // A slot with a single event has no length, so none counts as shorter than a pixel or two.
  const rate = (/** @type {Point} */ point) =>
    (1e9 * point[2]) / Math.max(point[1] - point[0], end / 600);

  /** @param {CanvasRenderingContext2D} context */
  function drawGrid(context) {
    data.phases.forEach((phase, at) => {
      const [left, width] = [x(phase.start), x(phase.end) - x(phase.start)];
      context.fillStyle = themeColor(at % 2 ? "page" : "card");
      context.fillRect(left, 0, width, floor() + RATE_HEIGHT);
      context.fillStyle = themeColor("muted");
      context.textAlign = "center";
      if (data.phases.length > 1 && width > 9)
        context.fillText(`${width > 56 ? "phase " : ""}${at + 1}`, left + width / 2, 10);
    });
    context.textAlign = "right";
    for (const level of ticks(top, 5, 2)) {
      context.fillStyle = themeColor("rule");
      context.fillRect(MARGIN.left, Math.round(y(level)), plotWidth(), 1);
      context.fillStyle = themeColor("muted");
      context.fillText(bytes(level), MARGIN.left - 8, y(level));
    }
    context.textAlign = "center";
    for (const time of ticks(end, plotWidth() / 110, 10)) {
      if (x(time) < canvas.clientWidth - 24)
        context.fillText(time ? duration(time) : "0", x(time), canvas.clientHeight - 8);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  function drawLevels(context) {
    const requested = new Path2D();
    const resident = new Path2D();
    requested.moveTo(x(points[0][0]), floor());
    points.forEach(([start, stop, , highest, live, residentBytes], at) => {
      requested.lineTo(x((start + stop) / 2), y(highest));
      // Where nothing happens for a while, the level stays as the slot left it.
      const next = points[at + 1]?.[0] ?? stop;
      if (x(next) - x(stop) > 2) [stop, next].forEach((time) => requested.lineTo(x(time), y(live)));
      if (residentBytes > 0)
        [start, next].forEach((time) => resident.lineTo(x(time), y(residentBytes)));
    });
    context.lineWidth = 1.5;
    context.lineJoin = "round";
    context.strokeStyle = context.fillStyle = themeColor("accent");
    context.stroke(requested);
    requested.lineTo(x(end), floor());
    context.globalAlpha = 0.2;
    context.fill(requested);
    context.globalAlpha = 1;
    context.strokeStyle = themeColor("resident");
    context.stroke(resident);
  }

  /** @param {CanvasRenderingContext2D} context */
  function drawRates(context) {
    const fastest = Math.max(1, ...points.map(rate));
    context.fillStyle = themeColor("rate");
    for (const point of points) {
      const height = (rate(point) / fastest) * (RATE_HEIGHT - 5);
      const [left, right] = [Math.floor(x(point[0])), Math.floor(x(point[1]))];
      context.fillRect(left, floor() + RATE_HEIGHT - height, right - left + 1, height);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  function drawPeak(context) {
    const [process] = data.processes;
    if (data.run.process_count !== 1 || !process) return;
    context.fillStyle = themeColor("accent");
    context.beginPath();
    context.arc(x(process.peak_ns), y(process.peak_bytes), 4, 0, 2 * Math.PI);
    context.fill();
  }

  keepDrawn(() => {
    const context = freshContext(canvas);
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    if (points.length > 0)
      [drawGrid, drawLevels, drawRates, drawPeak].forEach((draw) => draw(context));
  });
  addTooltip(canvas, (offset) => {
    const time = ((offset - MARGIN.left) / plotWidth()) * end;
    const point = points.findLast(([start]) => start <= time);
    if (!point) return undefined;
    const isBusy = x(time) - x(point[1]) < 2;
    const phase = data.phases.findLastIndex(({ start }) => start <= time) + 1;
    return [
      `${duration(time)}, phase ${phase}`,
      `${bytes(isBusy ? point[3] : point[4])} requested, ${bytes(point[5])} resident`,
      `${count(isBusy ? rate(point) : 0)} allocations per second`,
    ];
  });
}
