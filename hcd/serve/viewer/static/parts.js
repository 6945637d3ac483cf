// Small pieces that several panels show.

import { element } from "./dom.js";
import { visible, whole } from "./format.js";
import { link, select } from "./state.js";

const GOLDEN_ANGLE = 137.508; // ids are given in order, and this keeps the hues of close ids far apart

/** The style that gives an element its community's colour. It depends on the lasting id alone. */
export function colour(community) {
  if (community === null) return "--tint: 0";
  return `--tint: 1; --hue: ${((115 + community * GOLDEN_ANGLE) % 360).toFixed(1)}`;
}

export const swatch = (community) => element("i.swatch", { style: colour(community) });
export const idText = (id) => element("bdi.id", {}, visible(id));
export const idList = (ids) => ids.map((id, index) => [index > 0 && ", ", idText(id)]);
export const titleOf = ({ label, size }) => [idList(label), size > label.length && ",\u00a0…"];
export const note = (...children) => element("p.note", {}, children);

export function communityChip(community) {
  const href = link(select({ community }));
  const attributes = { href, style: colour(community), "aria-label": `Community ${community}` };
  return element("a.chip", attributes, `#${community}`);
}

export function vertexLink(id) {
  return element("a.vertex", { href: link(select({ vertex: id })), title: visible(id) }, idText(id));
}

/** Links to the pages before and after, which the URL keeps in `field`. */
export function pager(field, offset, limit, total) {
  if (total <= limit && offset === 0) return null;
  const [page, last] = [offset / limit + 1, Math.max(Math.ceil(total / limit), 1)];
  const turn = (to, label, sign) => {
    const href = link({ [field]: to > 1 ? Math.min(to, last) : null });
    const isEnd = to < 1 || (to > last && to > page);
    return element("a.button", { href, "aria-label": label, "aria-disabled": isEnd && "true" }, sign);
  };
  const shown = offset < total ? `${whole(offset + 1)}–${whole(Math.min(offset + limit, total))}` : "None";
  return element(
    "div.pager",
    {},
    element("span", {}, `${shown} of ${whole(total)}`),
    element("div.joined", {}, turn(page - 1, "Previous page", "‹"), turn(page + 1, "Next page", "›")),
  );
}

/** Why balance, and not the graph, made this node; or null. */
export function forcedReason(cluster) {
  if (cluster.forced_split) return "Split only for balance: one community here is too large for either half.";
  if (!cluster.forced_join) return null;
  const why = cluster.cut ? "one half is a shard of a torn community" : "no edge links its halves";
  return `Joined only for balance: ${why}.`;
}
