// What is shown is written in the URL's fragment, which can be shared and is never sent to a server.
//
// A node's number holds in one version only, so a cluster is named as the one `around` a vertex that is nearest
// to a `size`. In its own version that is exact, and in any other it is the closest match.

const TEXT = /./s;
const NUMBER = /^\d{1,15}$/;
const POSITIVE = /^[1-9]\d{0,14}$/;
const PAGE = /^[1-9]\d{0,8}$/;

const FIELDS = {
  version: POSITIVE, // without one, the page follows the newest
  vertex: TEXT,
  community: NUMBER,
  group: TEXT, // the tight group that holds this vertex
  around: TEXT,
  size: /^([1-9]\d{0,14}|all)$/,
  page: PAGE, // of members
  list: /^(tightest|changes)$/,
  listpage: PAGE,
  min: POSITIVE,
  max: POSITIVE,
  since: POSITIVE,
};

export const NO_SELECTION = { vertex: null, community: null, group: null, page: null };

/** Each field as a string, or null. Ids are never parsed, so those beyond 2^53 keep their digits. */
export function current() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = ([name, pattern]) => [name, pattern.test(given.get(name) ?? "") ? given.get(name) : null];
  return Object.fromEntries(Object.entries(FIELDS).map(read));
}

/** As a query string, without the fields that are null or undefined. */
export function encode(fields) {
  return String(new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? null) !== null)));
}

/** The link to what is shown now, but for these changes. */
export const link = (changes) => `#${encode({ ...current(), ...changes })}`;

export function go(changes) {
  location.hash = link(changes);
}

/** The changes that select a vertex, community or group, and let the chart go to it. */
export const select = (choice) => ({ ...NO_SELECTION, around: null, size: null, ...choice });

export const zoomTo = (cluster) => ({ around: cluster.label[0], size: cluster.size });
