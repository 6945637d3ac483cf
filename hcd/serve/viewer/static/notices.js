// What the page says when it has no tree to show.

import { hasToken } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { counted } from "./format.js";
import { link } from "./state.js";

const action = (href, text) => element("a.button.primary", { href }, text);
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function notice(title, text, button = null, asksToken = false) {
  const wasAsking = !byId("sign-in").hidden;
  fill(byId("message"), element("h2", {}, title), element("p", {}, text), button);
  showPanels(false);
  byId("sign-in").hidden = !asksToken;
  if (asksToken && !wasAsking) byId("token").focus();
}

export function showPanels(shown = true) {
  byId("panels").hidden = !shown;
  byId("notice").hidden = shown;
  byId("sign-in").hidden = true;
}

export function noTreeYet({ edges }) {
  const progress = edges ? `${counted(edges, "edge")} arrived so far.` : "No edge has arrived yet.";
  notice(
    "Waiting for the first tree",
    `${progress} The tree is built after the first checkpoint, and will appear here.`,
  );
}

export function emptyTree(version) {
  notice("This tree is empty", `Version ${version} has no vertices. Clusters will appear in a version that has edges.`);
}

/** A server that is gone leaves the last tree on show, under a banner. */
export function refused(refusal, version) {
  if (refusal.status === 401) {
    const kept = "It stays in this tab, and is never part of a link.";
    if (hasToken()) notice("That token was refused", `Enter the one that hcd was started with. ${kept}`, null, true);
    else notice("This server needs a token", `Enter the value of --token or HCD_TOKEN. ${kept}`, null, true);
  } else if (refusal.status === 403) {
    notice("This server does not share its ids", sentence(refusal.message));
  } else if (refusal.status === 404 && version) {
    const text = "Retention has removed it, or this store never had it.";
    notice(`Version ${version} is not kept`, text, action(link({ version: null }), "Show this in the newest version"));
  } else if (!isPassing(refusal)) {
    notice("This link cannot be shown", sentence(refusal.message), action("#", "Show the whole tree"));
  } else if (byId("panels").hidden) {
    notice("No answer from hcd", `${sentence(refusal.message)} The page keeps trying.`);
  } else {
    showBanner(`${sentence(refusal.message)} This is the last that it sent, and the page keeps trying.`);
  }
}

/** Whether asking again may help. */
export const isPassing = ({ status }) => status === 0 || status === 429 || status >= 500;

export function showBanner(text) {
  fill(byId("banner"), text);
  byId("banner").hidden = !text;
}
