// Coloured surfaces in three dimensions, which a pointer or the arrow keys turn.
"use strict";

const SHADERS = {
  vertex: `#version 300 es
    in vec3 position, colour;
    uniform mat4 modelViewMatrix, projectionMatrix;
    out vec3 seen, paint;
    void main() {
      seen = (modelViewMatrix * vec4(position, 1.0)).xyz;
      paint = colour / 255.0;
      gl_Position = projectionMatrix * vec4(seen, 1.0);
    }`,
  fragment: `#version 300 es
    precision highp float;
    in vec3 seen, paint;
    uniform float opacity;
    out vec4 result;
    void main() {
      float facing = abs(normalize(cross(dFdx(seen), dFdy(seen))).z);
      result = vec4(paint * (0.62 + 0.38 * facing), opacity);
    }`,
};

// The triangles of rows of `around` points. With `closed`, each row is a ring.
function lattice(rows, around, closed) {
  const faces = [];
  for (let at = 0; at < (rows - 1) * around; at++) {
    const next = at - (at % around) + ((at + 1) % around);
    if (closed || next > at) faces.push(at, next, next + around, at, next + around, at + around);
  }
  return faces;
}

// Each body has `points`, `faces` and perhaps an `opacity`. `radius` around the origin fits the view at first.
// `legend` draws its key for a width. Returns a function that takes each body's new `colours`, or `points`, and draws.
function scene(parent, name, bodies, radius, legend, turn = [0, 0]) {
  const canvas = html("canvas", { tabindex: 0, role: "img", "aria-label": `${name}; the arrow keys turn it` });
  const settings = { antialias: true, alpha: false, preserveDrawingBuffer: true };
  if (!canvas.getContext("webgl2", settings)) {
    parent.append(
      html("p", { class: "note" }, "This browser has no WebGL 2, so the view in three dimensions is left out."),
    );
    return () => {};
  }
  const renderer = new OGL.Renderer({ canvas, ...settings });
  const { gl } = renderer;
  const [camera, root] = [new OGL.Camera(gl, { fov: 20, near: radius / 10, far: 200 * radius }), new OGL.Transform()];
  camera.position.z = radius / Math.sin(Math.PI / 18);
  const meshes = bodies.map(({ points, faces, opacity = 1 }) => {
    const geometry = new OGL.Geometry(gl, {
      position: { size: 3, data: new Float32Array(points) },
      colour: { size: 3, data: new Float32Array(points.length) },
      index: { data: new Uint32Array(faces) },
    });
    const clear = opacity < 1;
    const program = new OGL.Program(gl, {
      ...SHADERS,
      uniforms: { opacity: { value: opacity } },
      cullFace: false,
      transparent: clear,
      depthWrite: !clear,
    });
    const mesh = new OGL.Mesh(gl, { geometry, program, frustumCulled: false });
    mesh.setParent(root);
    return geometry;
  });
  const render = () => {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(2 * size));
    if (renderer.width !== width) renderer.setSize(width, height);
    canvas.removeAttribute("style");
    camera.perspective({ aspect: 1.15 });
    gl.clearColor(1, 1, 1, 1);
    renderer.render({ scene: root, camera });
  };
  const rotate = (right, down) => {
    const by = new OGL.Quat().fromEuler({ 0: down, 1: right, 2: 0, order: "XYZ" });
    root.quaternion.multiply(by, new OGL.Quat().copy(root.quaternion));
    render();
  };
  const zoom = (by) => {
    camera.position.z = Math.min(100 * radius, Math.max(radius, camera.position.z * by));
    render();
  };
  let last;
  canvas.onpointerdown = ({ pointerId, clientX, clientY }) => {
    canvas.setPointerCapture(pointerId);
    last = [clientX, clientY];
  };
  canvas.onlostpointercapture = () => (last = undefined);
  canvas.onpointermove = ({ clientX, clientY }) => {
    if (!last) return;
    rotate((clientX - last[0]) / 120, (clientY - last[1]) / 120);
    last = [clientX, clientY];
  };
  canvas.onkeydown = (event) => {
    const by = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
    if (!by) return;
    event.preventDefault();
    rotate(...by);
  };
  const picture = () =>
    stack(legend(560), drawing(560, 487, svg("image", { width: 560, height: 487, href: canvas.toDataURL() })));
  const tools = [
    button("+", () => zoom(0.8), "Zoom in"),
    button("−", () => zoom(1.25), "Zoom out"),
    button("PNG", () => savePng(name, picture())),
  ];
  const holder = html("div");
  parent.append(html("div", { class: "panel" }, holder, canvas, html("div", { class: "tools" }, ...tools)));
  canvas.removeAttribute("style");
  queueMicrotask(() => rotate(...turn));
  addEventListener("resize", render);
  return (...changes) => {
    changes.forEach(({ colours, points }, body) => {
      for (const [attribute, values] of [
        [meshes[body].attributes.colour, colours],
        [meshes[body].attributes.position, points],
      ]) {
        if (!values) continue;
        attribute.data.set(values);
        attribute.needsUpdate = true;
      }
    });
    holder.replaceChildren(legend(Math.max(280, canvas.clientWidth)));
    render();
  };
}
