// The lists beside the chart: communities, the tightest groups, and what changed.

import { changeRows, summary } from "./changes.js";
import { byId, element, fill } from "./dom.js";
import { counted, percent, short, weight } from "./format.js";
import { idList, note, pager, swatch } from "./parts.js";
import { askTightest, offsetOf } from "./scene.js";
import { go, link, select } from "./state.js";

const ROWS = 30;
const range = byId("range");

const LISTS = {
  communities: {
    title: "Communities",
    load: (state, ask) => ask("communities", offsetOf(state.listpage, ROWS)),
    show: communities,
  },
  tightest: { title: "Tightest", load: (state, ask) => askTightest(ask, state), show: tightest },
  changes: {
    title: "Changes",
    load: (state, ask) => ask("diff", { since: state.since, ...offsetOf(state.listpage, ROWS) }),
    show: changes,
  },
};

const chosen = (state) => LISTS[state.list ?? "communities"];

/** A range or a version to compare with that the server refuses spoils the list only. */
export function loadList(state, ask) {
  const refused = (error) => ([400, 404].includes(error.status) ? { refusal: error.message } : Promise.reject(error));
  return chosen(state).load(state, ask).catch(refused);
}

let shownPage;

export function showList(state, answer, { selection }) {
  const tab = ([name, list]) => {
    const href = link({ list: list === LISTS.communities ? null : name, listpage: null });
    return element("a", { href, "aria-current": list === chosen(state) && "true" }, list.title);
  };
  fill(byId("tabs"), Object.entries(LISTS).map(tab));
  range.hidden = chosen(state) !== LISTS.tightest;
  for (const field of range.elements) {
    if (field !== document.activeElement) field.value = state[field.name] ?? "";
  }
  const reset = state.since && state.list === "changes" && link({ since: null, listpage: null });
  fill(
    byId("list"),
    reset && element("a.button", { href: reset }, "Compare with the version before"),
    answer.refusal ? note(`No list: ${answer.refusal}.`) : chosen(state).show(answer, selection),
  );
  const page = `${state.list} ${state.listpage}`;
  if (page !== shownPage) byId("list").scrollTop = 0;
  shownPage = page;
}

function groupRow(group, choice, isSelected, facts) {
  const attributes = { href: link(select(choice)), "aria-current": isSelected && "true" };
  const row = [
    swatch(group.community),
    element("span.names", {}, idList(group.label)),
    element("span.number", { title: "Members" }, short(group.size)),
    element("small", {}, facts),
  ];
  return element("li", {}, element("a", attributes, row));
}

const external = (group, exact) => `${weight(group.conductance, exact, percent)} external`;

function communities({ communities: page, total, offset, exact }, selection) {
  const row = (group) => {
    const { community } = group;
    const isSelected = community === selection.community?.community;
    return groupRow(group, { community }, isSelected, `#${community} · ${external(group, exact)}`);
  };
  return [
    note(`${counted(total, "community", "communities")}, the largest first`),
    element("ol.groups", {}, page.map(row)),
    pager("listpage", offset, ROWS, total),
  ];
}

function tightest({ groups, exact }, selection) {
  const row = (group, index) => {
    const facts = `tightness ${weight(group.tightness, exact)} · ${external(group, exact)}`;
    return groupRow(group, { group: group.label[0] }, index + 1 === selection.rank, facts);
  };
  return [
    note(groups.length ? "Dense and closed, like fraud rings" : "No group has a size in this range."),
    element("ol.groups", {}, groups.map(row)),
  ];
}

function changes(diff) {
  if (diff.since === null) return note("This is the first version.");
  return [
    note(`Since version ${diff.since}: ${summary(diff.changes) || "every community has the same members"}.`),
    changeRows(diff),
    pager("listpage", diff.offset, ROWS, Math.max(diff.total_events, diff.total_moves)),
  ];
}

range.addEventListener("change", ({ target }) => {
  if (target.reportValidity()) go({ [target.name]: target.value ? target.valueAsNumber : null, group: null });
});
// On a narrow screen the lists lie below the chart, where a choice would seem to do nothing.
byId("list").addEventListener("click", ({ target }) => {
  if (target.closest("li a")) byId("chart").scrollIntoView({ block: "nearest" });
});
