// The search field. Enter opens the very id that was typed, unless a match was chosen.

import { Refusal } from "./api.js";
import { byId, element, fill, shortcut } from "./dom.js";
import { whole } from "./format.js";
import { idText, swatch } from "./parts.js";
import { go, select } from "./state.js";

const SHOWN = 8;
const PAUSE_MS = 150;

const [field, list] = [byId("search"), byId("matches")];
let ask, timer;
let found = null; // the answer that is on show
let active = -1;

/** Null while there is no tree to search. */
export function searchIn(asker) {
  ask = asker;
  field.disabled = !asker;
}

async function suggest() {
  const prefix = field.value;
  try {
    const answer = prefix && ask ? await ask("search", { prefix, limit: SHOWN }) : null;
    if (prefix === field.value && document.activeElement === field) show(answer, -1);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    close();
  }
}

function show(answer, index) {
  [found, active] = [answer, index];
  list.hidden = !answer;
  field.ariaExpanded = String(Boolean(answer));
  if (index < 0) field.removeAttribute("aria-activedescendant");
  else field.setAttribute("aria-activedescendant", `match-${index}`);
  if (!answer) return;
  const option = ({ id, community }, at) => {
    const attributes = { id: `match-${at}`, role: "option", "aria-selected": String(at === index) };
    return element("li", attributes, swatch(community), idText(id), element("span.number", {}, `#${community}`));
  };
  const more = answer.total - answer.members.length;
  const remark = answer.total ? more > 0 && `${whole(more)} more` : `No id in version ${answer.version} starts so`;
  fill(list, answer.members.map(option), remark && element("li.note", { role: "presentation" }, remark));
}

function close() {
  clearTimeout(timer);
  show(null, -1);
}

function open(id) {
  field.value = "";
  close();
  go(select({ vertex: id }));
}

function step(direction) {
  const count = found?.members.length;
  if (count) show(found, active < 0 && direction < 0 ? count - 1 : (active + direction + count) % count);
  else suggest();
}

const KEYS = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  Enter: () => field.value && open(found?.members[active]?.id ?? field.value),
  Escape: () => (found ? close() : byId("icicle").focus()),
};

field.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.isComposing) return;
  event.preventDefault();
  KEYS[event.key]();
});
field.addEventListener("input", () => {
  clearTimeout(timer);
  show(found, -1);
  timer = setTimeout(suggest, PAUSE_MS);
});
field.addEventListener("blur", close);
list.addEventListener("mousedown", (event) => event.preventDefault()); // or the list would close before the click
list.addEventListener("click", ({ target }) => {
  const match = found.members[[...list.children].indexOf(target.closest("li"))];
  if (match) open(match.id);
});
shortcut("/", () => field.focus());
