// Draws vertices {key, label, title, colour, classes} and edges {from, to, title, colour, classes} with a force layout.

import { fill, h } from "./dom.js";

const LENGTH = 80; // of an edge at rest
const LABELLED = 70; // vertices: with more, only the square ones are labelled

export class Drawing {
  element = h("svg.graph", { role: "group", "aria-label": "Graph" });
  #vertices = new Map();
  #edges = new Map();

  constructor(onVertex, onEdge) {
    Object.assign(this, { onVertex, onEdge });
    new ResizeObserver(() => this.#fit()).observe(this.element);
  }

  // New vertices start around the vertex `near`, or the middle.
  add(vertices, edges, near) {
    const { x = 0, y = 0 } = this.#vertices.get(near) ?? {};
    vertices.filter(({ key }) => !this.#vertices.has(key)).forEach((vertex, at) => {
      const radius = 24 * Math.sqrt(at + 1);
      this.#vertices.set(vertex.key, { ...vertex, x: x + radius * Math.cos(at * 2.4), y: y + radius * Math.sin(at * 2.4) });
    });
    for (const edge of edges) {
      const ends = [edge.from, edge.to].map((key) => this.#vertices.get(key));
      if (ends.every(Boolean)) this.#edges.set(JSON.stringify([edge.from, edge.to, edge.kind]), { ...edge, ends });
    }
    this.#settle();
    this.#draw();
    this.#fit();
  }

  #settle() {
    const all = [...this.#vertices.values()];
    const rounds = all.length > 250 ? 100 : 300;
    for (let round = 0; round < rounds; round++) {
      for (const a of all) [a.dx, a.dy] = [-0.35 * a.x, -0.6 * a.y];
      const push = (a, b, force) => {
        const [x, y] = [a.x - b.x, a.y - b.y];
        const scale = force(Math.max(Math.hypot(x, y), 1));
        a.dx += x * scale, a.dy += y * scale, b.dx -= x * scale, b.dy -= y * scale;
      };
      all.forEach((a, at) => { for (let other = 0; other < at; other++) push(a, all[other], (gap) => (LENGTH / gap) ** 2); });
      for (const { ends } of this.#edges.values()) push(...ends, (gap) => -gap / LENGTH);
      for (const a of all) {
        const step = Math.min(1, (30 * (1 - round / rounds)) / (Math.hypot(a.dx, a.dy) || 1));
        a.x += a.dx * step, a.y += a.dy * step;
      }
    }
  }

  #draw() {
    const bends = new Map();
    for (const edge of this.#edges.values()) {
      const pair = JSON.stringify([edge.from, edge.to].sort());
      bends.set(pair, (edge.bend = (bends.get(pair) ?? -1) + 1));
      edge.node = this.#choosable(`g.edge.${edge.colour}.${edge.classes ?? ""}`, edge, this.onEdge, h("path.drawn"), h("path.reach"));
    }
    for (const vertex of this.#vertices.values()) {
      const shape = vertex.square ? h("rect.shape", { x: -10, y: -10, width: 20, height: 20, rx: 5 }) : h("circle.shape", { r: 8 });
      const letters = [...vertex.label];
      const text = letters.length > 22 ? `${letters.slice(0, 20).join("")}…` : vertex.label;
      const label = (vertex.square || this.#vertices.size <= LABELLED) && h("text", { y: 23 }, text);
      vertex.node = this.#choosable(`g.vertex.${vertex.colour}.${vertex.classes ?? ""}`, vertex, this.onVertex, shape, label);
      vertex.node.onpointerdown = ({ pointerId }) => vertex.node.setPointerCapture(pointerId);
      vertex.node.onpointermove = ({ pointerId, movementX, movementY }) => {
        if (!vertex.node.hasPointerCapture(pointerId)) return;
        vertex.x += movementX / this.scale[0], vertex.y += movementY / this.scale[1];
        this.#place();
      };
    }
    fill(this.element, [...this.#edges.values(), ...this.#vertices.values()].map(({ node }) => node));
  }

  #choosable(selector, item, then, ...shapes) {
    const choose = () => {
      this.element.querySelector(".chosen")?.classList.remove("chosen");
      item.node.classList.add("chosen");
      then(item.data);
    };
    const onkeydown = ({ key }) => key === "Enter" && choose();
    return h(selector, { role: "button", tabindex: 0, "aria-label": item.title, onclick: choose, onkeydown }, h("title", item.title), shapes);
  }

  // The layout is stretched to the box, while shapes and labels keep their size.
  #fit() {
    const all = [...this.#vertices.values()];
    const box = [this.element.clientWidth || 600, Math.min(640, 220 + 11 * all.length)];
    this.element.setAttribute("height", box[1]);
    const ranges = ["x", "y"].map((axis) => [Math.min, Math.max].map((pick) => pick(...all.map((vertex) => vertex[axis]))));
    this.scale = ranges.map(([low, high], axis) => Math.min(2, (box[axis] - [130, 70][axis]) / (high - low || 1)));
    this.origin = ranges.map(([low, high], axis) => box[axis] / 2 - (this.scale[axis] * (low + high)) / 2 - 6 * axis);
    this.#place();
  }

  #place() {
    const at = ({ x, y }) => [x, y].map((place, axis) => this.origin[axis] + place * this.scale[axis]);
    for (const vertex of this.#vertices.values()) vertex.node.setAttribute("transform", `translate(${at(vertex)})`);
    for (const { ends, bend, node } of this.#edges.values()) {
      const [[x1, y1], [x2, y2]] = ends.map(at);
      const control = [(x1 + x2) / 2 + (y2 - y1) * 0.3 * bend, (y1 + y2) / 2 - (x2 - x1) * 0.3 * bend];
      for (const path of node.querySelectorAll("path")) path.setAttribute("d", `M${x1},${y1} Q${control} ${x2},${y2}`);
    }
  }
}
