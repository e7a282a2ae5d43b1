"use strict";
// What every part of the page uses: the data, elements, figures, canvases and the tooltip.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/**
 * Strings become text nodes, so no name from the program is ever read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {string} label
 * @param {() => void} action
 */
function button(className, label, action) {
  const element = make("button", className, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let power = 0;
  for (; value >= step && power < units.length - 1; power++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[power]}`;
}

/** @param {number} value */
const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
/** @param {number} nanoseconds */
const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
const count = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }).format;

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  const value = whole > 0 ? (100 * part) / whole : 0;
  if (value > 0 && value < 1) return "<1%";
  return value > 99 && value < 100 ? ">99%" : `${Math.round(value)}%`;
}

/** In the order of `Figures`. */
const METRICS = [
  { title: "Allocations", show: count },
  { title: "Bytes", show: bytes },
  { title: "At peak", show: bytes },
  { title: "At exit", show: bytes },
  { title: "Temporary", show: count },
];

/** @param {string} name */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Clears a canvas, and scales it so that drawing in CSS pixels is sharp.
 * @param {HTMLCanvasElement} canvas
 */
function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

/**
 * Draws now, and again whenever the window's size or colours change.
 * @param {() => void} draw
 */
function keepDrawn(draw) {
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
}

/**
 * @param {HTMLElement} target
 * @param {(x: number, y: number) => string[] | undefined} describe
 */
function addTooltip(target, describe) {
  const tooltip = byId("tooltip");
  target.addEventListener("mouseleave", () => (tooltip.hidden = true));
  target.addEventListener("mousemove", (event) => {
    const lines = describe(event.offsetX, event.offsetY);
    tooltip.hidden = !lines;
    tooltip.replaceChildren(
      ...(lines ?? []).map((line, at) => make("div", at ? "" : "code", line)),
    );
    tooltip.style.left = "0";
    const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
    const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -8 - tooltip.offsetHeight)}px`;
  });
}
