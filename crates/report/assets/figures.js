// What every figure shares: its place on the page, its keys, its controls, and saving it.
"use strict";

// For each kind of figure, a function of its element and its data.
const FIGURES = {};
// Okabe and Ito's, which stay apart in every common colour blindness.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"];
const FONT = "system-ui, sans-serif";

function fill(element, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const drawing = (width, height, ...children) =>
  svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 13 }, ...children);

const ruler = html("canvas").getContext("2d");
ruler.font = `13px ${FONT}`;
const textWidth = (...texts) => Math.ceil(Math.max(...texts.map((text) => ruler.measureText(text).width)));

const plot = (options) =>
  Plot.plot({ figure: false, style: { fontSize: "13px" }, marginTop: 30, marginBottom: 42, ...options });

// Drawings one above another, as one.
function stack(...parts) {
  const size = (part, name) => Number(part.getAttribute(name));
  let height = 0;
  const placed = parts.filter(Boolean).map((part) => {
    const group = svg("g", { transform: `translate(0 ${height})` }, part);
    height += size(part, "height");
    return group;
  });
  return drawing(Math.max(...placed.map((group) => size(group.firstChild, "width"))), height, ...placed);
}

// Each entry is a label and the drawing, 22 by 14, that stands for it.
function key(width, entries) {
  let [x, y] = [0, 4];
  const items = entries.map(([label, sign]) => {
    const own = textWidth(label) + 44;
    if (x > 0 && x + own - 16 > width) [x, y] = [0, y + 20];
    const item = svg("g", { transform: `translate(${x} ${y})` }, sign, svg("text", { x: 27, y: 12 }, label));
    x += own;
    return item;
  });
  return drawing(width, y + 20, ...items);
}
const swatch = (fill, stroke = "none") => svg("rect", { x: 1, y: 1, width: 20, height: 13, rx: 2, fill, stroke });

const ramp = (width, color) =>
  Plot.legend({
    color,
    width: Math.min(width, 360),
    height: 56,
    marginLeft: 8,
    marginRight: 16,
    ticks: 5,
    style: { fontSize: "13px" },
  });

// A colour scale as a function from a value to red, green and blue, from 0 to 255.
function palette(color) {
  const [scale, [low, high]] = [Plot.scale({ color }), color.domain];
  const pen = html("canvas", { width: 256, height: 1 }).getContext("2d");
  for (let step = 0; step < 256; step++) {
    pen.fillStyle = scale.apply(low + ((high - low) * step) / 255);
    pen.fillRect(step, 0, 1, 1);
  }
  const { data } = pen.getImageData(0, 0, 256, 1);
  return (value) => {
    const step = Math.round(255 * Math.min(1, Math.max(0, (value - low) / (high - low) || 0)));
    return data.subarray(4 * step, 4 * step + 3);
  };
}

// A part of a figure that `draw` makes for a width, in units that grow with the page's text.
// Returns a function that draws it again.
function panel(parent, name, draw) {
  const holder = html("div", { class: "scrolls" });
  const width = () => Math.max(280, Math.floor(holder.clientWidth / zoom()));
  const zoom = () => Math.max(1, parseFloat(getComputedStyle(document.documentElement).fontSize) / 16);
  let drawn;
  const again = () => {
    const made = fill(draw((drawn = width())), { role: "img", "aria-label": name }, []);
    const own = Number(made.getAttribute("width"));
    // One that is too wide shrinks a little, and then scrolls.
    made.style.cssText += `width: ${own * zoom()}px; max-width: 100%; min-width: ${own > drawn ? 0.7 * own : 0}px; height: auto`;
    holder.replaceChildren(made);
  };
  const saves = [
    button("SVG", () => save(`${name}.svg`, svgFile(draw(drawn)))),
    button("PNG", () => savePng(name, draw(drawn))),
  ];
  parent.append(html("div", { class: "panel" }, holder, html("div", { class: "tools" }, ...saves)));
  // Its neighbours have their share of the width by then.
  queueMicrotask(again);
  addEventListener("resize", () => width() !== drawn && again());
  return again;
}

function button(label, action, title = `Save as ${label}`) {
  const made = html("button", { type: "button", title }, label);
  made.addEventListener("click", action);
  return made;
}

// `moved` is told each new value, and returns its label.
function slider(parent, name, attributes, moved) {
  const [input, output] = [html("input", { type: "range", ...attributes }), html("output")];
  const update = () => (output.value = moved(input.valueAsNumber));
  input.addEventListener("input", update);
  parent.append(html("label", {}, name, input, output));
  return Object.assign(input, { update });
}

// With a white ground, and the warning that the page would otherwise have carried.
function svgFile(made) {
  const warning = svg(
    "text",
    { x: 4, y: 14, fill: "#505862", "font-size": 11 },
    document.querySelector("header .warning").textContent,
  );
  const whole = stack(made, drawing(260, 20, warning));
  whole.prepend(svg("rect", { width: "100%", height: "100%", fill: "white" }));
  return new Blob([new XMLSerializer().serializeToString(whole)], { type: "image/svg+xml" });
}

async function savePng(name, made) {
  const image = html("img", { src: URL.createObjectURL(svgFile(made)) });
  await image.decode();
  const canvas = html("canvas", { width: 3 * image.width, height: 3 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((file) => save(`${name}.png`, file));
}

function save(name, file) {
  html("a", { href: URL.createObjectURL(file), download: name.toLowerCase().replace(/[^\w.]+/g, "-") }).click();
}

addEventListener("DOMContentLoaded", () => {
  for (const figure of document.querySelectorAll("figure")) {
    try {
      FIGURES[figure.dataset.kind](
        figure,
        JSON.parse(figure.querySelector("script").textContent),
        figure.querySelector("h3").textContent,
      );
    } catch (error) {
      // The other figures are still worth drawing.
      reportError(error);
    }
  }
});
