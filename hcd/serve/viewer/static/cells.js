// What a cell of the icicle looks like and says.

import { element, fill } from "./dom.js";
import { percent, short, vertices, visible, weight } from "./format.js";
import { LINE } from "./geometry.js";
import { colour, forcedReason, idText, note, swatch, titleOf } from "./parts.js";

const NARROWEST_TEXT = 72;
const PADDING = 7;
const NEARLY_ALL = 0.85;

/** For each node: whether it is `mixed` below its own colour, and whether it is `lit` as part of the selection. */
export function moods({ nodes, selection }) {
  const byNumber = new Map(nodes.map((node) => [node.node, node]));
  const ends = nodes.filter((node) => !byNumber.has(node.children[0]));
  const isSelected = selector(selection);
  const found = new Map(nodes.map((node) => [node, { strangers: 0, lit: isSelected(node) }]));
  for (const end of ends) {
    for (let node = end; node; node = byNumber.get(node.parent)) {
      if (end.community !== node.community) found.get(node).strangers += end.size;
    }
  }
  return (node) => ({ lit: found.get(node).lit, mixed: found.get(node).strangers > (1 - NEARLY_ALL) * node.size });
}

function selector({ community, group }) {
  if (community) return (node) => node.community === community.community;
  const members = new Set(group?.members);
  return (node) => !group || node.label.every((id) => members.has(id));
}

export function place(cell, { left, top, width, height }) {
  Object.assign(cell.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
}

export function paint(cell, node, box, { lit, mixed, chosen }) {
  const isLeaf = !node.children.length;
  const slim = box.height < 8 || box.width < NARROWEST_TEXT;
  const marks = { cell: true, leaf: isLeaf, dim: !lit, mixed, chosen, slim, forced: forcedReason(node) };
  cell.className = Object.keys(marks)
    .filter((name) => marks[name])
    .join(" ");
  cell.style.cssText = `${colour(node.community)}; --across: ${box.across}`;
  place(cell, box);
  cell.ariaLabel = [node.label.map(visible).join(", "), !isLeaf && vertices(node.size), homeOf(node)]
    .filter(Boolean)
    .join("; ");
  cell.ariaSelected = String(chosen);

  fill(cell, box.width >= NARROWEST_TEXT && box.height >= LINE && labelOf(node, box.height));
}

function labelOf({ label, size }, height) {
  const lines = Math.floor((height - PADDING) / LINE);
  if (lines < 2 || size === 1) {
    return element("div.label.single", {}, element("span", {}, idText(label[0]), size > 1 && element("i", {}, " …")));
  }
  const count = element("small", {}, `${short(size)} vertices`);
  return element("div.label", {}, label.slice(0, lines - 1).map(idText), count);
}

function homeOf({ community, children }) {
  if (community === null) return "several communities";
  return `${children.length ? "mostly " : ""}community #${community}`;
}

export function tipFor(node, exact) {
  const figures = node.children.length
    ? `${vertices(node.size)} · conductance ${weight(node.conductance, exact, percent)}`
    : `weight ${weight(node.leaving, exact)}`;
  return [
    element("strong", {}, titleOf(node)),
    element("p", {}, figures),
    element("p", {}, swatch(node.community), homeOf(node)),
    forcedReason(node) && note(forcedReason(node)),
  ];
}
