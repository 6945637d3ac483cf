// Where the icicle's cells go. Depth runs from left to right, so that labels lie flat, and height is size.

export const LINE = 16; // pixels that a line of a label needs
const SPINE = 24; // the first column, which the detail panel and the trail describe
const NARROWEST_LABEL = 104;
const THIN = 14; // columns whose cells are too low for labels
const MOST_THIN_SHARE = 0.1;

/** `nodes[0]` is the spine. `box` also places nodes out of view, for cells to slide from and to. */
export function geometry(nodes, width, height) {
  const [focus, ...below] = nodes;
  const scale = height / focus.size;
  const largest = []; // by column after the spine
  for (const { depth, size } of below) {
    largest[depth - focus.depth - 1] = Math.max(largest[depth - focus.depth - 1] ?? 0, size);
  }

  const labelled = largest.filter((size) => size * scale >= LINE).length;
  const wide = Math.max(Math.min(labelled, Math.floor((width - SPINE) / NARROWEST_LABEL)), 1);
  const spare = Math.max(width - SPINE - wide * NARROWEST_LABEL, 0);
  const thin = Math.max(
    Math.min(largest.length - wide, Math.floor(Math.min(spare, width * MOST_THIN_SHARE) / THIN)),
    0,
  );
  const column = (width - SPINE - thin * THIN) / wide;
  const x = (level) => level && SPINE + Math.min(level - 1, wide) * column + Math.max(level - 1 - wide, 0) * THIN;
  const y = (position) => Math.min(Math.max((position - focus.start) * scale, -height), 2 * height);

  const shown = nodes.filter(({ depth }) => depth - focus.depth <= wide + thin);
  const opened = new Set(shown.map(({ parent }) => parent));

  function box({ node, depth, start, size }) {
    const level = depth - focus.depth;
    const [left, top] = [Math.round(x(level)), Math.round(y(start))];
    const right = level < 0 || opened.has(node) ? Math.round(x(level + 1)) : Math.max(width, left);
    return { left, top, width: right - left, height: Math.round(y(start + size)) - top, across: left / width };
  }

  return { box, y, shown, isOpen: ({ node }) => opened.has(node) };
}
