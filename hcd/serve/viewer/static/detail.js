// The panel about what is selected, or else about the cluster that fills the chart.

import { changeRows } from "./changes.js";
import { byId, element, fill } from "./dom.js";
import { counted, percent, short, vertices, visible, weight, whole } from "./format.js";
import { colour, communityChip, forcedReason, idText, note, pager, swatch, titleOf, vertexLink } from "./parts.js";
import { MEMBERS_PER_PAGE } from "./scene.js";
import { NO_SELECTION, link, select, zoomTo } from "./state.js";

const SHOWN_PARTS = 6;
const GROUP_KINDS = { core: "A dense core, at", community: "All of" };

export function showDetail(scene) {
  fill(byId("detail"), PANELS[scene.selection.kind](scene, scene.selection));
}

const PANELS = {
  cluster(scene) {
    const [cluster] = scene.nodes;
    const isRoot = cluster.parent === null;
    const home =
      cluster.community === null ? "Several communities" : ["Mostly community ", communityChip(cluster.community)];
    return [
      heading(scene, isRoot ? "Whole tree" : `Cluster at depth ${cluster.depth}`, titleOf(cluster), home),
      forcedReason(cluster) && element("p.callout", {}, element("i.key.forced"), forcedReason(cluster)),
      figures(scene, cluster, isRoot),
      members(scene, "Heaviest members"),
    ];
  },

  vertex: (scene, { vertex, community, diff }) => [
    heading(scene, "Vertex", idText(vertex.id), [
      `Weight ${weight(vertex.weight, scene.exact)}, in community `,
      communityChip(vertex.community),
    ]),
    figures(scene, community, false, "Its community"),
    members(scene, "Its heaviest members"),
    history(diff),
  ],

  community: (scene, { community, clusters, diff }) => [
    heading(scene, "Community", [swatch(community.community), `#${community.community}`], titleOf(community)),
    figures(scene, community),
    members(scene, "Heaviest members"),
    history(diff),
    clusters.length > 1 && section("Its largest parts in the tree", element("p.parts", {}, parts(clusters))),
  ],

  group: (scene, { group, rank }) => [
    heading(scene, `Tight group, ranked ${rank}`, titleOf(group), [
      `${GROUP_KINDS[group.kind]} community `,
      communityChip(group.community),
    ]),
    figures(scene, group),
    members(scene, "Heaviest members"),
  ],

  "no vertex": (scene, { id, alike }) => [
    heading(scene, "Not found", idText(id), `Version ${scene.version} has no vertex with this id.`),
    alike.length > 0
      ? section("Ids that start so", memberRows(scene, alike))
      : section("Why", note("Ids match exactly. A new vertex appears in the first tree built after its first edge.")),
  ],

  "no community": (scene, { id, diff }) => [
    heading(scene, "Not found", `Community #${id}`, `Version ${scene.version} has no such community.`),
    diff.total_events > 0 && history(diff),
  ],

  "no group": (scene, { id }) => [
    heading(scene, "Not found", idText(id), `It is in none of the tightest groups of version ${scene.version}.`),
    element("section", {}, element("a.button", { href: link(select({ vertex: id })) }, "Find the vertex")),
  ],
};

const section = (title, ...children) => element("section", {}, title && element("h3", {}, title), children);

function heading({ selection, trail, nodes }, kind, title, subtitle) {
  const stay = trail.steps.length > 1 ? zoomTo(nodes[0]) : { around: null, size: null };
  const close = { href: link({ ...NO_SELECTION, ...stay }), "aria-label": "Clear the selection" };
  return element(
    "div.heading",
    {},
    element("p.kind", {}, kind),
    element("h2", {}, title),
    element("p", {}, subtitle),
    selection.kind !== "cluster" && element("a.close", close, "×"),
  );
}

function figures({ exact }, group, isRoot = false, title = null) {
  const figure = (name, value, meaning) =>
    element("div", { title: meaning }, element("dt", {}, name), element("dd", {}, value));
  return section(
    title,
    element(
      "dl.figures",
      {},
      figure("Members", whole(group.size), "Always exact"),
      figure("Weight inside", weight(group.inside, exact), "Of the edges with both ends here"),
      !isRoot && [
        figure("Density", weight(group.density, exact), "Weight inside for each pair of members"),
        figure("Conductance", weight(group.conductance, exact, percent), "The share of its weight that is external"),
        figure("Weight leaving", weight(group.leaving, exact), "Of the edges with one end here"),
      ],
      "cut" in group && figure("Cut", weight(group.cut, exact), "Weight between its two halves"),
    ),
    !exact && note("≈ marks an estimate: the sketch holds a sample of the edges."),
  );
}

function members(scene, title) {
  const { members: page, offset, total } = scene.members;
  return section(title, memberRows(scene, page), pager("page", offset, MEMBERS_PER_PAGE, total));
}

function memberRows({ exact, selection }, page) {
  const heaviest = Math.max(...page.map((member) => member.weight)) || 1;
  const row = (member) =>
    element(
      "li",
      {
        style: `${colour(member.community)}; --share: ${member.weight / heaviest}`,
        "aria-current": member.id === selection.vertex?.id && "true",
      },
      element("i.swatch"),
      vertexLink(member.id),
      element("i.bar"),
      element("span.number", {}, weight(member.weight, exact)),
    );
  return element("ol.members", {}, page.map(row));
}

function history(diff) {
  if (diff.since === null) return null;
  const more = diff.total_moves - diff.moves.length;
  return section(
    `Since version ${diff.since}`,
    diff.total_events + diff.total_moves ? changeRows(diff) : note("The same members."),
    more > 0 && note(`And ${counted(more, "more move")}.`),
  );
}

function parts(clusters) {
  return clusters.slice(0, SHOWN_PARTS).map((cluster) => {
    const title = `${vertices(cluster.size)} around ${visible(cluster.label[0])}`;
    return element("a.button", { href: link(zoomTo(cluster)), title }, short(cluster.size));
  });
}
