// The vocal folds through one cycle, beside the flow between them.
"use strict";

FIGURES.fold = (figure, { sides, rest, faces, moves, flows, wav }) => {
  const count = sides.length;
  const frames = moves.length / 3 / count;
  const middle = [1, 2].map((axis) =>
    extent(rest.filter((_, index) => index % 3 === axis)).reduce((low, high) => (low + high) / 2),
  );
  // One fold stands for both.
  const copies = sides.includes(1) ? [(side) => (side ? 1 : -1)] : [() => -1, () => 1];
  const moved = (frame, vertex) => moves.slice(3 * (frame * count + vertex), 3 * (frame * count + vertex) + 3);
  const points = (frame, sign) =>
    sides.flatMap((side, vertex) => {
      const [x, y, z] = moved(frame, vertex).map((move, axis) => rest[3 * vertex + axis] + move);
      return [sign(side) * x, y - middle[0], z - middle[1]].map((microns) => microns / 1000);
    });
  const sizes = Array.from({ length: frames }, (_, frame) =>
    sides.map((_, vertex) => Math.hypot(...moved(frame, vertex)) / 1000),
  );
  const color = { type: "linear", scheme: "viridis", domain: [0, extent(sizes.flat())[1]], label: "Displacement (mm)" };
  const [colour, cycle] = [palette(color), flows[0][1]];
  let time = 0;
  const control = slider(figure, "Time", { min: 0, max: frames - 1, value: 0 }, (frame) => {
    const colours = sizes[frame].flatMap((size) => [...colour(size)]);
    [time] = cycle[Math.floor((frame * cycle.length) / frames)];
    paint(...copies.map((sign) => ({ colours, points: points(frame, sign) })));
    again();
    return `${time.toFixed(2)} ms`;
  });
  const [pair, beside] = [html("div", { class: "pair" }), html("div")];
  figure.append(pair);
  const bodies = copies.map((sign) => ({ points: points(0, sign), faces }));
  const radius = 1.3 * extent(bodies.flatMap(({ points }) => points.map(Math.abs)))[1];
  const paint = scene(pair, "Vocal folds", bodies, radius, (width) => ramp(width, color), [0, 0.7]);
  pair.append(beside);
  const series = flows.map(([name, points]) => ({ name, points, joined: true }));
  const again = panel(beside, "Glottal flow", (width) =>
    chart(width, { x: "Time (ms)", y: "Glottal flow (mL/s)", series, rules: [] }, Plot.ruleX([time])),
  );
  let timer;
  const play = button(
    "Play",
    () => {
      timer = timer
        ? clearInterval(timer)
        : setInterval(() => ((control.value = (control.valueAsNumber + 1) % frames), control.update()), 60);
      play.textContent = timer ? "Pause" : "Play";
    },
    "Animate the cycle",
  );
  control.parentNode.after(html("div", { class: "tools" }, play));
  const sound = new Blob([Uint8Array.from(atob(wav), (byte) => byte.charCodeAt(0))], { type: "audio/wav" });
  beside.append(
    html(
      "p",
      { class: "screen" },
      html("audio", { controls: "", src: URL.createObjectURL(sound), "aria-label": "The voice's sound" }),
    ),
  );
  control.update();
};
