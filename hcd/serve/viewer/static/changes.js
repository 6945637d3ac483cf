// What changed between two versions, in words.

import { element } from "./dom.js";
import { counted, vertices, whole } from "./format.js";
import { communityChip, vertexLink } from "./parts.js";

const SHOWN_PARTS = 6;

/** Such as "1 birth, 12 moved", or "" if nothing changed. */
export function summary(changes) {
  const events = ["birth", "death", "split", "merge"].map((kind) => [changes[`${kind}s`], (n) => counted(n, kind)]);
  const moves = ["moved", "added", "removed"].map((kind) => [changes[kind], (n) => `${whole(n)} ${kind}`]);
  return [...events, ...moves].flatMap(([count, say]) => (count ? say(count) : [])).join(", ");
}

export function changeRows({ events, moves }) {
  return element("ul.changes", {}, events.map(eventRow), moves.map(moveRow));
}

function eventRow({ kind, community, size, parts }) {
  const chips = [parts.slice(0, SHOWN_PARTS).map(communityChip), parts.length > SHOWN_PARTS && "…"];
  const words = {
    birth: `was born with ${vertices(size)}`,
    death: `ended, with ${vertices(size)}`,
    split: ["split into", chips],
    merge: ["merged from", chips],
  };
  return element("li.event", {}, communityChip(community), words[kind]);
}

function moveRow({ id, before, after }) {
  const end = (community, otherwise) => (community === null ? element("em", {}, otherwise) : communityChip(community));
  return element("li", {}, vertexLink(id), end(before, "new"), "→", end(after, "gone"));
}
