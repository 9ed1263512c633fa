// The graph of a run's stages.
"use strict";

FIGURES.graph = (figure, stages, title) => {
  const graph = new Dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 8,
    edgesep: 4,
    ranksep: 44,
    marginx: 2,
    marginy: 2,
  });
  for (const stage of stages) {
    graph.setNode(stage.name, { stage, width: 1.1 * textWidth(stage.name, stage.counts) + 14, height: 38 });
    stage.reads.forEach(([from, rows]) => graph.setEdge(from, stage.name, { rows }));
  }
  Dagre.layout(graph);
  // The layout's own size leaves out the edges.
  const levels = graph.edges().flatMap((ends) => graph.edge(ends).points.flatMap(({ y }) => [y - 3, y + 3]));
  const [top, bottom] = extent([0, graph.graph().height, ...levels]);
  const edge = (ends) => {
    const [{ points, rows }, from, to] = [graph.edge(ends), graph.node(ends.v), graph.node(ends.w)];
    // It leaves and arrives level, and passes other stages where the layout left room.
    const passes = points.slice(1, -1).filter((_, index) => index % 2);
    const all = [{ x: from.x + from.width / 2, y: from.y }, ...passes, { x: to.x - to.width / 2, y: to.y }];
    const legs = all
      .slice(1)
      .map(({ x, y }, index) => `C${(all[index].x + x) / 2} ${all[index].y} ${(all[index].x + x) / 2} ${y} ${x} ${y}`);
    const d = `M${all[0].x} ${all[0].y}${legs.join("")}`;
    return svg("path", {
      d,
      fill: "none",
      stroke: "#98a0aa",
      "stroke-dasharray": rows ? "4 3" : "none",
      "marker-end": "url(#arrow)",
    });
  };
  const node = ({ stage, x, y, width, height }) => {
    const [fill, stroke] = STATES[stage.state];
    return svg(
      "g",
      { transform: `translate(${x} ${y})`, "text-anchor": "middle", "data-state": stage.state },
      svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 5, fill, stroke }),
      svg("text", { y: -3, "font-weight": 600 }, stage.name),
      svg("text", { y: 12, "font-size": 12 }, stage.counts),
    );
  };
  panel(figure, title, (width) => {
    const tip = svg("path", { d: "M0 0L7 3L0 6z", fill: "#6b737d" });
    const states = Object.entries(STATES).filter(([state]) => stages.some((stage) => stage.state === state));
    return stack(
      key(
        Math.min(width, 520),
        states.map(([state, colours]) => [state, swatch(...colours)]),
      ),
      drawing(
        Math.ceil(graph.graph().width),
        Math.ceil(bottom - top),
        svg("marker", { id: "arrow", markerWidth: 7, markerHeight: 6, refX: 7, refY: 3, orient: 0 }, tip),
        svg(
          "g",
          { transform: `translate(0 ${-top})` },
          ...graph.edges().map(edge),
          ...graph.nodes().map((name) => node(graph.node(name))),
        ),
      ),
    );
  });
};
