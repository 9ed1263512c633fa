// An assessed aorta: its stress, and the choice of its segment.
"use strict";

const triples = (flat) => Array.from({ length: flat.length / 3 }, (_, index) => flat.slice(3 * index, 3 * index + 3));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
const furthest = (points) => extent(points.map((point) => Math.hypot(...point)))[1];

FIGURES.wall = (figure, { around, points, length, loads, pressure }) => {
  // One scale for every pressure, so that colours can be compared.
  const color = stressScale(0, extent(loads.flatMap(({ stress }) => stress))[1]);
  const [colour, first] = [palette(color), loads.findIndex((load) => load.pressure === pressure)];
  let load = loads[first];
  const control = slider(figure, "Pressure", { min: 0, max: loads.length - 1, value: first }, (index) => {
    load = loads[index];
    paint({ colours: load.stress.flatMap((value) => [...colour(value)]) });
    redraws.forEach((again) => again());
    return `${load.pressure} mmHg: peak ${Math.round(Math.max(...load.zones.map(([, , peak]) => peak)))} kPa`;
  });
  const [pair, beside] = [html("div", { class: "pair" }), html("div")];
  figure.append(pair);
  const legend = (width) => ramp(width, { ...color, label: `${color.label} at ${load.pressure} mmHg` });
  const wall = { points, faces: lattice(points.length / 3 / around, around, true) };
  const paint = scene(pair, "Stress map", [wall], furthest(triples(points)), legend, [-0.5, 0.25]);
  pair.append(beside);
  const map = (width) => {
    // Its own scale shows what the common one flattens.
    const own = stressScale(...extent(load.stress));
    return stack(
      ramp(width, { ...own, label: `${own.label} at ${load.pressure} mmHg` }),
      plot({
        width,
        height: 210,
        x: { ...AROUND, ticks: [-180, -120, -60, 0, 60, 120, 180] },
        y: axis("Along the segment (mm)", { domain: [0, length], ticks: 5 }),
        marks: [filling([{ src: unrolled(load.stress, around, palette(own)) }])],
      }),
    );
  };
  const zones = (width) =>
    stack(
      key(width, [
        [`Mean at ${load.pressure} mmHg`, swatch(COLOURS[0])],
        ["Peak", swatch("#a9d3ee")],
      ]),
      plot({
        width,
        height: 220,
        marginTop: 4,
        marginLeft: textWidth(...load.zones.map(([name]) => name)) + 12,
        marginRight: 34,
        x: along("Von Mises stress (kPa)", { domain: color.domain, grid: true, ticks: 4 }),
        y: { domain: load.zones.map(([name]) => name), label: null, tickSize: 0 },
        marks: [
          Plot.barX(load.zones, { y: "0", x: "2", fill: "#a9d3ee" }),
          Plot.barX(load.zones, { y: "0", x: "1", fill: COLOURS[0] }),
          Plot.text(load.zones, { y: "0", x: "2", text: ([, , peak]) => peak.toFixed(0), textAnchor: "start", dx: 4 }),
        ],
      }),
    );
  const redraws = [panel(beside, "Unrolled stress", map), panel(beside, "Zones", zones)];
  control.update();
};

FIGURES.segment = (figure, { corners, faces, stations, ends, threshold }) => {
  const length = stations.at(-1)[0];
  const chosen = [ends[0] ?? 0, ends[1] ?? length].map((end) => Math.max(0, Math.round(end)));
  // Past its arch an aorta is only context.
  const shown = Math.min(Math.round(length), ends[1] === null ? Infinity : Math.max(160, chosen[1] + 80));
  const surface = triples(corners);
  const nearest = (point) =>
    stations.reduce((best, station) => (distance(point, station[2]) < distance(point, best[2]) ? station : best));
  const places = surface
    .map(nearest)
    .map(([along, diameter, centre], index) =>
      distance(surface[index], centre) < 0.8 * (diameter ?? 30) ? along : NaN,
    );
  const offsets = [
    [1, 1, 1],
    [1, -1, -1],
    [-1, 1, -1],
    [-1, -1, 1],
  ];
  const line = stations.flatMap(([, , centre]) =>
    offsets.flatMap((offset) => centre.map((x, axis) => x + 0.5 * offset[axis])),
  );
  const pair = html("div", { class: "pair" });
  figure.append(pair);
  const legend = (width) =>
    key(width, [
      ["Segment", swatch(COLOURS[4])],
      ["The rest", swatch("#b9c0c9")],
      ["Centreline", swatch("black")],
    ]);
  const bodies = [
    { points: line, faces: lattice(stations.length, 4, true) },
    { points: corners, faces, opacity: 0.6 },
  ];
  const paint = scene(pair, "Segment", bodies, furthest(surface.filter((_, index) => places[index] <= shown)), legend);
  const profile = stations.filter(([along]) => along <= shown);
  const top = 1.1 * Math.max(threshold ?? 0, ...profile.map(([, diameter]) => diameter));
  const beside = html("div");
  pair.append(beside);
  const again = panel(beside, "Diameter", (width) =>
    plot({
      width,
      height: 320,
      x: along("Along the centreline, from the heart's end (mm)", { domain: [0, shown], ticks: width / 90 }),
      y: axis("Diameter (mm)", { domain: [0, top], grid: true }),
      marks: [
        Plot.rect([chosen], { x1: "0", x2: "1", y1: 0, y2: top, fill: COLOURS[4], fillOpacity: 0.25 }),
        Plot.line(profile, { x: "0", y: "1", stroke: COLOURS[0], strokeWidth: 2 }),
        threshold && Plot.ruleY([threshold], { strokeDasharray: "4 3" }),
        threshold && Plot.text([`threshold: ${threshold} mm`], { y: threshold, frameAnchor: "right", dy: -8 }),
      ].filter(Boolean),
    }),
  );
  const [controls, options] = [html("div", { class: "screen" }), html("code")];
  beside.append(controls);
  const sliders = ["Start", "End"].map((name, end) =>
    slider(controls, name, { min: 0, max: shown, value: chosen[end] }, (along) => {
      chosen[end] = along;
      paint(
        {},
        {
          colours: places.flatMap((place) =>
            place >= chosen[0] && place <= chosen[1] ? [230, 159, 0] : [185, 192, 201],
          ),
        },
      );
      again();
      options.textContent = `--start ${chosen[0]} --end ${chosen[1]}`;
      return `${along} mm`;
    }),
  );
  controls.append(
    html(
      "p",
      { class: "note" },
      "The results on this page stay as they are. To use these ends, assess it again with ",
      options,
      ".",
    ),
  );
  sliders.forEach((input) => input.update());
};
