// Figures on two axes.
"use strict";

const DASHES = ["none", "7 3", "2 2", "9 3 2 3"];
const SYMBOLS = ["circle", "square", "triangle", "diamond"];
const STATES = {
  ran: ["#cfe6f5", COLOURS[0]],
  cached: ["#f1f2f4", "#6b737d"],
  failed: ["#f8d3bb", COLOURS[1]],
  blocked: ["#fbeab9", "#b27a00"],
  "not started": ["#ffffff", "#aab1bb"],
};
const axis = (label, options) => ({ label, labelArrow: "none", ...options });
const along = (label, options) => axis(label, { labelAnchor: "center", labelOffset: 36, ...options });

function chart(width, { x, y, log_x, log_y, series, rules }, ...marks) {
  const style = (index) => ({ stroke: COLOURS[index % 8], strokeDasharray: DASHES[(index + (index >> 3)) % 4] });
  const mark = ({ joined, points }, index) =>
    joined && points.length > 1
      ? Plot.line(points, { ...style(index), strokeWidth: 1.8 })
      : Plot.dot(points, { fill: COLOURS[index % 8], symbol: SYMBOLS[index % 4], r: 3.2, fillOpacity: 0.75 });
  const sign = ({ joined }, index) =>
    joined
      ? svg("path", {
          d: "M0 7H22",
          stroke: style(index).stroke,
          "stroke-dasharray": style(index).strokeDasharray,
          "stroke-width": 2,
        })
      : svg("rect", { x: 7, y: 3, width: 8, height: 8, rx: index % 2 ? 0 : 4, fill: style(index).stroke });
  const scale = (log) => ({ type: log ? "log" : "linear", grid: true, nice: true, tickFormat: log ? "~g" : undefined });
  const halo = { fill: "currentColor", stroke: "white", frameAnchor: "right", dy: -8 };
  return stack(
    series.length > 1 &&
      key(
        width,
        series.map((one, index) => [one.name, sign(one, index)]),
      ),
    plot({
      width,
      height: Math.min(340, 0.8 * width),
      marginLeft: 62,
      marginRight: 24,
      x: along(x, { ...scale(log_x), ticks: width / 110, tickFormat: log_x ? "~s" : undefined }),
      y: axis(y, { ...scale(log_y), ticks: 6 }),
      marks: [
        series.map(mark),
        Plot.ruleY(rules, { y: ([level]) => level, strokeDasharray: "4 3" }),
        Plot.text(rules, { y: ([level]) => level, text: ([, label]) => label, ...halo }),
        marks,
      ],
    }),
  );
}

FIGURES.chart = (figure, data, title) => panel(figure, title, (width) => chart(width, data));

FIGURES.timeline = (figure, lanes, title) =>
  panel(figure, title, (width) => {
    const names = lanes.map(({ name }) => name);
    const spans = lanes.flatMap(({ name, state, busy }) =>
      busy.map(([start, end]) => ({ name, start, end, colour: STATES[state][1] })),
    );
    return plot({
      width,
      height: 20 * lanes.length + 56,
      marginTop: 10,
      marginLeft: Math.min(textWidth(...names) + 14, width / 2),
      x: along("Time since the run started (s)", { zero: true, grid: true, ticks: width / 110 }),
      y: { domain: names, label: null, tickSize: 0 },
      color: { type: "identity" },
      marks: [Plot.barX(spans, { y: "name", x1: "start", x2: "end", fill: "colour", stroke: "colour" })],
    });
  });

// Values on the reference grid as an image, with the outer curve in the middle and the flow upwards.
function unrolled(values, around, colour) {
  const canvas = html("canvas", { width: around + 1, height: values.length / around });
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(canvas.width, canvas.height);
  for (let pixel = 0; pixel < canvas.width * canvas.height; pixel++) {
    const [row, column] = [
      canvas.height - 1 - Math.floor(pixel / canvas.width),
      ((pixel % canvas.width) + around / 2) % around,
    ];
    image.data.set([...colour(values[row * around + column]), 255], 4 * pixel);
  }
  pen.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

// A mark that fills each facet with the image whose `src` it has.
const filling = (images, options) =>
  Plot.dot(images, {
    ...options,
    frameAnchor: "middle",
    render: ([index], _scales, _values, { width, height, marginLeft: x, marginTop: y, marginRight, marginBottom }) =>
      svg(
        "g",
        {},
        svg("image", {
          class: "map",
          x,
          y,
          width: width - x - marginRight,
          height: height - y - marginBottom,
          preserveAspectRatio: "none",
          href: images[index].src,
        }),
      ),
  });
const AROUND = along("Angle from the outer curve (degrees)", { domain: [-180, 180], ticks: [-90, 0, 90] });
const stressScale = (low, high) => ({
  type: "linear",
  scheme: "viridis",
  domain: [low, high],
  label: "Von Mises stress (kPa)",
});
const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

FIGURES.maps = (figure, { around, maps, compared }, title) => {
  const unique = (name) => [...new Set(maps.map((map) => map[name]))];
  const of = (own, method) => maps.find((map) => map.case === own && map.method === method).stress;
  const errors = unique("case").map((own) => {
    const [reference, found] = compared.map((method) => of(own, method));
    return { case: own, method: "error", stress: reference.map((value, index) => Math.abs(value - found[index])) };
  });
  const references = unique("case").flatMap((own) => of(own, compared[0]));
  // A few points at the clamps would otherwise take the whole scale.
  const most = errors
    .flatMap(({ stress }) => stress)
    .sort((a, b) => a - b)
    .at(-Math.ceil(references.length / 200));
  const blocks = [
    [maps, stressScale(...extent(references))],
    [
      errors,
      { type: "linear", scheme: "magma", domain: [0, most], label: "Absolute error (kPa)" },
    ],
  ].map(([maps, color]) => {
    const colour = palette(color);
    return [maps.map((map) => ({ ...map, src: unrolled(map.stress, around, colour) })), color];
  });
  panel(figure, title, (width) => {
    const block = ([images, color]) => {
      const methods = [...new Set(images.map(({ method }) => method))];
      return [
        ramp(width, color),
        plot({
          width,
          height: methods.length * Math.max(96, width / 9) + 80,
          marginTop: 38,
          marginLeft: 48,
          marginRight: 26,
          x: AROUND,
          y: axis("Along the wall (%)", { domain: [0, 100], ticks: [10, 50, 90], labelAnchor: "center" }),
          fx: {
            domain: unique("case"),
            label: null,
            padding: 0.04,
            tickFormat: (name) => (width < 500 ? name.split(", ").at(-1) : name),
          },
          fy: { domain: methods, label: null, padding: 0.06, axis: null },
          marks: [
            filling(images, { fx: "case", fy: "method" }),
            Plot.text(methods, {
              fy: (name) => name,
              fx: () => unique("case").at(-1),
              frameAnchor: "right",
              textAnchor: "middle",
              rotate: 90,
              dx: 12,
            }),
          ],
        }),
      ];
    };
    return stack(...blocks.flatMap(block));
  });
};

FIGURES.confusion = (figure, { rows, labels, recommendations }, title) =>
  panel(figure, title, (width) => {
    const methods = [...new Set(rows.map(([method]) => method))];
    const across = Math.min(methods.length, Math.max(1, Math.floor((width - 90) / 310)));
    const sum = (keep) => rows.filter(keep).reduce((total, row) => total + row[3], 0);
    const places = methods.map((method, index) => ({ method, fx: index % across, fy: Math.floor(index / across) }));
    const cells = places.flatMap((place) =>
      labels.flatMap((y) => {
        const all = sum(([method, label]) => method === place.method && label === y);
        return recommendations.map((x) => {
          const count = sum(([method, label, found]) => method === place.method && label === y && found === x);
          return { ...place, x, y, count, share: (100 * count) / all || 0 };
        });
      }),
    );
    const color = { type: "linear", scheme: "blues", domain: [0, 100], label: "Share of the label's cases (%)" };
    const [facets, down] = [{ fx: "fx", fy: "fy" }, Math.ceil(methods.length / across)];
    return stack(
      ramp(width, color),
      plot({
        width: Math.min(width, 90 + 380 * across),
        height: 190 * down + 60,
        marginLeft: 84,
        marginBottom: 62,
        color,
        x: along("Recommended", {
          labelOffset: 56,
          domain: recommendations,
          tickRotate: -25,
          tickSize: 0,
          padding: 0.03,
        }),
        y: axis("Label", { domain: labels, tickSize: 0, labelAnchor: "center", padding: 0.03 }),
        fx: { axis: null, padding: 0.06 },
        fy: { axis: null, padding: 0.2 },
        marks: [
          Plot.cell(cells, { ...facets, x: "x", y: "y", fill: "share" }),
          [false, true].map((dark) =>
            Plot.text(
              cells.filter(({ share }) => share > 55 === dark),
              { ...facets, x: "x", y: "y", text: "count", fill: dark ? "white" : "black" },
            ),
          ),
          Plot.text(places, { ...facets, text: "method", frameAnchor: "top", dy: -18, fontWeight: 600 }),
        ],
      }),
    );
  });
