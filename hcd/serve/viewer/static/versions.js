// Choosing a version. A store can keep hundreds, so they are listed only on request.

import { Refusal, ask } from "./api.js";
import { summary } from "./changes.js";
import { byId, element, fill, shortcut } from "./dom.js";
import { moment, vertices } from "./format.js";
import { note } from "./parts.js";
import { current, go, link } from "./state.js";

const [button, menu, follow] = [byId("version"), byId("versions"), byId("follow")];
let shown = null;

/** `created` is undefined for a version that could not be shown. */
export function showVersion(version, created) {
  shown = version;
  const time = created && element("time", { datetime: created }, moment(created));
  fill(button, version === null ? "No version" : [element("b", {}, `Version ${version}`), time]);
  follow.ariaChecked = String(current().version === null);
  for (const control of byId("time").querySelectorAll("button")) control.disabled = version === null;
}

export function showNewest(newest) {
  byId("newer").ariaDisabled = String(shown >= newest);
}

/** The newest first, or none if the server does not say: the banner then tells why. */
async function kept() {
  try {
    return (await ask("versions")).versions;
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

async function step(direction) {
  const numbers = (await kept()).map(({ version }) => version);
  const from = Number(current().version ?? shown);
  const version = direction < 0 ? numbers.find((each) => each < from) : numbers.findLast((each) => each > from);
  if (version) go({ version });
}

function row({ version, created, vertices: count, changes }) {
  const attributes = { href: link({ version }), "aria-current": version === shown && "true" };
  const what = changes ? summary(changes) || "no changes" : "the first";
  const compare = {
    href: link({ list: "changes", since: version, listpage: null }),
    "aria-label": `Changes since version ${version}`,
  };
  return element(
    "li",
    {},
    element(
      "a.choice",
      attributes,
      element("b", {}, `Version ${version}`),
      element("time", { datetime: created }, moment(created)),
      element("small", {}, `${vertices(count)} · ${what}`),
    ),
    version < shown && element("a.button", compare, "Compare"),
  );
}

menu.addEventListener("beforetoggle", async ({ newState }) => {
  if (newState !== "open") return;
  const { bottom, left } = byId("time").getBoundingClientRect();
  menu.style.cssText = `--top: ${bottom}px; --left: ${left}px`;
  fill(menu, note("Loading…"));
  const versions = await kept();
  fill(menu, versions.length ? element("ol", {}, versions.map(row)) : note("The server lists no versions."));
  menu.querySelector("[aria-current]")?.focus();
});
menu.addEventListener("click", ({ target }) => target.closest("a") && menu.hidePopover());
follow.addEventListener("click", () => go({ version: current().version === null ? shown : null }));
for (const [id, key, direction] of [
  ["older", "[", -1],
  ["newer", "]", 1],
]) {
  byId(id).addEventListener("click", () => step(direction));
  shortcut(key, () => step(direction));
}
